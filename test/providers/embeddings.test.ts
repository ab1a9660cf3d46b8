import { expect, test } from 'vitest';
import { range, sleep } from '#base';
import type { Transport } from '#models';
import { Interrupted } from '#schema';
import { folderWith } from '../support/cli.ts';
import { modelConfig, provider, testGateway } from '../support/gateway.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { textColumn } from '../support/virtual-run.ts';
import { onServer } from './support.ts';

/** A text is a number, and its vector holds that number. `mishap` may give a fault's kind, or `short`. */
function embedder(mishap: (input: string[]) => string | false = () => false, settings: object = {}) {
  const clock = new VirtualClock();
  const sent: string[][] = [];
  const transport: Transport = async (_, { input }) => {
    if (input[0] !== 'Hello!') sent.push(input);
    await sleep(clock, 50);
    const kind = mishap(input);
    if (kind && kind !== 'short') return { ok: false, fault: { kind, detail: 'HTTP' } };
    const embeddings = input.slice(kind ? 1 : 0).map((text) => [Number(text)]);
    return { ok: true, reply: { embeddings }, tokens: { input: input.length, output: 0 } };
  };
  const models = [modelConfig({ dimensions: 1 })];
  const { call, usage } = testGateway({ models, providers: [provider(settings)], clock, transport });
  /** The rows that did not get their own vector. */
  async function embed(rows: number, optionsOf: (row: number) => object = () => ({})) {
    const calls = Array.from(range(0, rows), (row) => call({ kind: 'embedding', input: [`${row}`] }, optionsOf(row)));
    const outcomes = await clock.run(Promise.allSettled(calls));
    return outcomes.flatMap(({ value }, row) => (value?.embeddings[0]?.[0] === row ? [] : row));
  }
  return { embed, sent, usage };
}

test('texts share requests, and each request is counted once', async () => {
  const { embed, usage } = embedder();
  expect(await embed(1_000)).toEqual([]);
  expect(usage.m).toMatchObject({ requests: 16, input_tokens: 1_000 });
});

test.each(['rejected', 'context_too_long', 'unavailable', 'short'])(
  'a text that is %s loses only its row',
  async (kind) => {
    const { embed, sent } = embedder((input) => input.includes('77') && kind);
    expect(await embed(1_000)).toEqual([77]);
    expect(sent.length).toBeLessThan(70);
    expect(sent.at(-1).length + sent.filter(({ length }) => length === 64).length).toBeGreaterThan(14);
  },
);

test("a server's own limit is learnt, or can be set", async () => {
  const learning = embedder((input) => input.length > 10 && 'rejected');
  expect(await learning.embed(2_000)).toEqual([]);
  expect(learning.usage.m.failed_requests).toBeLessThanOrEqual(4 * 7 + 8);
  const told = embedder(undefined, { models: { m: { max_embedding_inputs: 10 } } });
  await told.embed(100);
  expect(told.sent.map(({ length }) => length)).toEqual(Array(10).fill(10));
});

test('the text of a row that has ended meanwhile is not sent', async () => {
  const { embed, sent } = embedder();
  const beforeSend = () => Promise.reject(new Interrupted());
  expect(await embed(4, (row) => (row === 0 ? { beforeSend } : {}))).toEqual([0]);
  expect(sent).toEqual([['1', '2', '3']]);
});

test('a run that stops keeps each vector with its own row, and does not pay for it again', async () => {
  let hasCredit = false;
  const { fanmill, job, server } = await onServer(({ path, body }) => {
    if (path.endsWith('/embeddings')) return body.input.includes('r7') ? { status: 400 } : undefined;
    return hasCredit ? undefined : { status: 402 };
  });
  const vector = { name: 'vector', column_type: 'embedding', model_alias: 'e', target_column: 'id' };
  const embedding = job({ rows: 40, columns: [vector, textColumn('text', '{{ vector.dimension }}')] });
  embedding.config.model_configs.push({
    alias: 'e',
    model: 'e',
    provider: 'local',
    inference_parameters: { dimensions: 1 },
  });
  const out = folderWith();
  await fanmill.create(embedding, { out }).catch(() => {});
  hasCredit = true;
  const run = await fanmill.resume(out);
  expect(await run.failures()).toMatchObject([{ seed_record_id: 'r7', failure_kind: 'provider_rejected' }]);
  const rows = await run.rows();
  expect(rows).toHaveLength(39);
  for (const { id, vector } of rows) expect(vector.embeddings).toEqual([[id.length]]);
  const paid = server.calls.flatMap(({ body: { input = [] } }) => (input.includes('r7') ? [] : input));
  expect([paid.length, new Set(paid).size]).toEqual([39, 39]);
});
