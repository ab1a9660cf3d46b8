import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { root } from '../../scripts/bundle.mjs';
import { folderWith, runCli } from '../support/cli.ts';
import { readPage } from '../support/manual.ts';
import { jobOf, textColumn } from '../support/virtual-run.ts';
import { type LiveServer, startLlamaCpp } from './servers.ts';

const model = 'llama.cpp/smollm2';
let server: LiveServer;
beforeAll(async () => {
  // So small a model repeats itself without end unless it is held back.
  server = await startLlamaCpp('--ctx-size', '4096', '--parallel', '4', '--seed', '1', '--repeat-penalty', '1.15');
});
afterAll(() => server.stop());

/** A cell that was not valid at its first call cost a second one, or lost its row. */
function expectValidAtFirstCall(name: string, cells: number, calls: number, lost: number) {
  const share = (cells - (calls - cells) - lost) / cells;
  console.log(`${name}: ${cells} structured cells, ${calls} calls, ${lost} lost`);
  expect(share).toBeGreaterThanOrEqual(0.95);
}

test('the airports example runs with no file edited', async () => {
  const out = join(folderWith(), 'run');
  const job = join(root, 'examples/airports/job.yaml');
  const flags = ['--model', model, '-n', '20', '--out', out, '--capture-terminal-failures', '--json'];
  const { stdout, stderr } = await runCli(['create', job, ...flags], { env: server.env });
  const { counts, usage, terminal_failures } = JSON.parse(stdout);
  expect(counts.produced + counts.failed, stderr).toBe(20);
  const unjudged = terminal_failures.filter(({ column }) => column === 'guide').length;
  expectValidAtFirstCall('airports', 40 - unjudged, usage.smollm2.requests, counts.failed);
  for (const { guide, review } of await (await new Fanmill().open(out)).rows()) {
    expect(['urban', 'suburban', 'rural', 'remote']).toContain(guide.setting);
    expect(['1', '2', '3']).toContain(review.useful.score);
  }
});

test('structured, judge and retry_until columns, with references, patterns and optional fields', async () => {
  const output_format = {
    type: 'object',
    properties: {
      name: { type: 'string', maxLength: 30 },
      code: { type: 'string', pattern: '^[A-Z]{2}-\\d{3}$' },
      legs: { type: 'integer', minimum: 0, maximum: 8 },
      home: { $ref: '#/$defs/Home' },
      nickname: { type: 'string', maxLength: 20 },
    },
    required: ['name', 'code', 'legs', 'home'],
    $defs: { Home: { type: 'object', properties: { kind: { enum: ['land', 'sea'] } }, required: ['kind'] } },
  };
  const scores = [{ name: 'real', description: 'Is it a real animal?', options: { 0: 'No', 1: 'Yes' } }];
  const columns = [
    {
      ...textColumn('animal', 'Describe animal number {{ n }} of a zoo.'),
      column_type: 'llm-structured',
      output_format,
    },
    { ...textColumn('review', 'Judge in one sentence: {{ animal.name }}'), column_type: 'llm-judge', scores },
    { name: 'ok', column_type: 'expression', dtype: 'bool', expr: '{{ review.real.score == "1" }}' },
  ];
  const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
  const job = jobOf({ rows: 6, columns, retry_until, parameters: { max_tokens: 500 } });
  const run = await new Fanmill({ env: server.env }).create(job, { model, out: folderWith() });
  const attempts = run.result.retry!.attempts;
  const sum = (field: 'candidates' | 'failed') => attempts.reduce((total, attempt) => total + attempt[field], 0);
  const { requests, failed_requests } = run.result.usage.smollm2;
  expectValidAtFirstCall('retry_until', 2 * sum('candidates'), requests, sum('failed'));
  expect(failed_requests).toBe(0);
  const rows = await run.rows();
  expect(rows.length).toBeGreaterThan(0);
  for (const row of rows)
    expect(row).toMatchObject({ ok: true, animal: { code: expect.stringMatching(/^\w\w-\d+$/) } });
});

test('a schema that the server refuses is found out once', async () => {
  const output_format = { type: 'object', additionalProperties: { type: 'string', pattern: 'unanchored' } };
  const columns = [{ ...textColumn('map'), column_type: 'llm-structured', output_format }];
  const run_config = { max_conversation_restarts: 0, disable_early_shutdown: true };
  const job = jobOf({ rows: 6, columns, run_config, parameters: { max_tokens: 8 } });
  const { result } = await new Fanmill({ env: server.env }).preview(job, { model }).catch((error) => error);
  expect(result.usage.smollm2).toMatchObject({ failed_requests: 1, requests: 6 });
});

test('a prompt beyond the context window loses its row by name', async () => {
  const columns = [textColumn('text', '{% if n == 0 %}{{ "tide " * 3000 }}{% endif %}Hi')];
  const job = jobOf({ rows: 2, columns, parameters: { max_tokens: 4 }, capture_terminal_failures: true });
  const { result } = await new Fanmill({ env: server.env }).preview(job, { model });
  expect(result.terminal_failures).toMatchObject([{ seed_record_id: 'r0', failure_kind: 'context_too_long' }]);
});

test('the job of the how-to page runs', async () => {
  const { code } = readPage('docs/how-to/local-model.md').blocks.find(({ file }) => file === 'animals.yaml');
  const job = join(folderWith({ 'animals.yaml': code }), 'animals.yaml');
  const { result } = await new Fanmill({ env: server.env }).preview(job, { model, num_records: 4 });
  expect(result.counts.produced).toBe(4);
});

test('embeddings go many to a request, and a text that is too long loses only its row', async () => {
  const embedder = await startLlamaCpp('--embeddings', '--pooling', 'mean', '--ctx-size', '1024');
  onTestFinished(embedder.stop);
  const df = Array.from({ length: 32 }, (_, n) => ({ n, text: n === 7 ? 'tide '.repeat(3000) : `word ${n}` }));
  const config = {
    seed_config: { source: { seed_type: 'df', df } },
    model_configs: [
      { alias: 'e', provider: 'llama.cpp', model: 'smollm2', inference_parameters: { generation_type: 'embedding' } },
    ],
    columns: [{ name: 'vector', column_type: 'embedding', model_alias: 'e', target_column: 'text' }],
  };
  const run = await new Fanmill({ env: embedder.env }).create({ config, seed_id_column: 'n' }, { out: folderWith() });
  expect(await run.failures()).toMatchObject([{ seed_record_id: 7, failure_kind: 'context_too_long' }]);
  expect(run.result.usage.smollm2.requests).toBeLessThan(10);
  expect((await run.rows()).map(({ vector }) => vector.dimension)).toEqual(Array(31).fill(576));
});
