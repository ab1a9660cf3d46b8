import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Fanmill } from '#fanmill';
import { STORED_RUNS } from './stored-runs/jobs.ts';
import { folderWith, runCli } from './support/cli.ts';
import { type Handler, startModelServer } from './support/model-server.ts';
import { numbered, runtimeWith, startServing } from './support/serving.ts';
import { startValidatorServer } from './support/validator-server.ts';

const SECRET = 'planted-secret';
const KEY = 'key-0123456789';

const seed_config = numbered(4);
const model_configs = [{ alias: 'writer', model: 'small', provider: 'local' }];
const expression = (name, expr, dtype = 'str') => ({ name, column_type: 'expression', expr, dtype });
const custom = { name: 'made', column_type: 'custom', generator_function: 'make' };
const recipe = {
  name: 'recipe',
  column_type: 'llm-structured',
  model_alias: 'writer',
  system_prompt: 'Be brief.',
  prompt: '{{ dish }}',
  output_format: { type: 'object', properties: { minutes: { type: 'integer' } }, required: ['minutes'] },
};
const JOB = {
  seed_id_column: 'id',
  run_config: { max_conversation_restarts: 1 },
  config: { seed_config, model_configs, columns: [expression('dish', 'Dish {{ n }}'), recipe] },
};

/** The provider rejects row 2, and row 3 never follows the schema. */
const troubled: Handler = ({ prompt, repeat }) => {
  if (prompt.startsWith('Dish 2')) return { status: 400, text: `No: ${SECRET}, with ${KEY}.` };
  return prompt.startsWith('Dish 3') ? `{"minutes": "${SECRET} ${repeat} \u001b[2J"}` : '{"minutes": 5}';
};

async function operatorFor(handler: Handler) {
  const server = await startModelServer(handler);
  onTestFinished(() => server.close());
  return { providers: [{ name: 'local', endpoint: server.url, api_key: KEY }] };
}

async function create(job, options = {}) {
  const fanmill = new Fanmill({ providers: { providers: [] }, ...options });
  const out = join(folderWith(), 'run');
  await fanmill.create(job, { out }).catch((error) => expect(error.result, error.message).toBeDefined());
  return fanmill.open(out);
}

const onlyRow = async (explaining) => (await explaining).stages.at(-1).rows[0];

function filesHolding(folder: string, text: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
    (name) => statSync(join(folder, name)).isFile() && readFileSync(join(folder, name)).includes(text),
  );
}

describe('a lost row', () => {
  it("shows its secrets in explain and a preview, and nowhere else, and never the provider's key", async () => {
    const cwd = folderWith({ 'job.json': JOB, 'providers.json': await operatorFor(troubled) });
    const fanmill = (...args) => runCli(args, { cwd });
    const providers = ['--providers', 'providers.json'];
    const created = await fanmill('create', 'job.json', '--out', 'run', '--json', ...providers);
    const [listed, reported, rejected, refused, previewed] = await Promise.all([
      fanmill('failures', 'run'),
      fanmill('report', 'run'),
      fanmill('explain', 'run', '2E0'),
      fanmill('explain', 'run', '--row', '2'),
      fanmill('preview', 'job.json', ...providers),
    ]);
    expect(created.json.counts).toMatchObject({ produced: 2, failed: 2 });
    expect([listed.stdout, reported.code]).toEqual([expect.stringMatching(/2E0.*3E0/s), 0]);
    expect(JSON.stringify([created, listed, previewed.stderr])).not.toContain(SECRET);
    expect(filesHolding(join(cwd, 'run'), SECRET)).toEqual([expect.stringMatching(/^_work.*details\.jsonl$/)]);
    expect(filesHolding(join(cwd, 'run'), KEY)).toEqual([]);

    expect(rejected.stdout).toMatch(/Record 2E0.*failed in recipe \(provider_rejected\).*│ Dish 2/s);
    expect(refused.stdout).toMatch(
      /dish +Dish 3.*Reply 1: the reply did not match the schema: minutes must be integer/s,
    );
    expect(refused.stdout).toContain(`${SECRET} 1 \\u001b[2J`);
    for (const { stdout } of [rejected, previewed]) expect(stdout).toContain(`No: ${SECRET}, with [masked].`);
    expect(previewed.stdout).toContain('Reply 2: ');
  });

  it('has its cells, its prompts and each reply, here and over HTTP', async () => {
    const operator = await operatorFor(troubled);
    const served = await startServing({ runtime: runtimeWith(operator) });
    const remote = Fanmill.remote(served.url, { token: served.token });
    const local = new Fanmill({ providers: operator });
    const runs = [
      await create(JOB, { providers: operator }),
      await local.preview(JOB),
      await remote.create(JOB),
      await remote.preview(JOB),
    ];
    const refusal = {
      text: expect.stringContaining(SECRET),
      refused: expect.stringMatching(/minutes must be integer/),
    };
    for (const run of runs) {
      expect(await run.explain('3E0')).toEqual(await run.explain({ row: 2 }));
      expect(await run.explain('3E0')).toMatchObject({
        seed_record_id: '3E0',
        source_row_index: 2,
        stages: [{ counts: { failed: 1 }, rows: [{ seed_row_index: 2, state: 'failed' }] }],
      });
      expect(await onlyRow(run.explain('3E0'))).toMatchObject({
        cells: { id: '3E0', n: 3, dish: 'Dish 3' },
        failure: { column: 'recipe', failure_kind: 'invalid_output' },
        detail: { system_prompt: 'Be brief.', prompt: expect.stringMatching(/^Dish 3\n/), replies: [refusal, refusal] },
      });
      await expect(run.explain('3')).rejects.toMatchObject({ code: 'invalid_job' });
    }
    const path = `/runs/${runs[2].result.run_id}/explanation`;
    for (const query of ['', '?row=', '?row=-1', '?row=4', '?row=0&id=1E0', '?row=0&stage=x']) {
      expect((await served.get(path + query)).status, query).toBe(400);
    }
  });

  it("names a plugin's error by type and line, and keeps its message for explain", async () => {
    const cwd = folderWith({
      'plugins.mjs': `export default { columns: { make: { type: 'int', cell: ({ n }) => {
        throw new RangeError('${SECRET} ${KEY}\\n    at ${SECRET}.js:9:9');
      } } } };`,
    });
    const fanmill = new Fanmill({ plugins: join(cwd, 'plugins.mjs'), env: { SHOP_API_KEY: KEY } });
    const error = await fanmill.preview({ config: { seed_config, columns: [custom] } }).catch((error) => error);
    expect(error.result.losses[0].reason).toBe('the plugin "make" threw an error (RangeError at plugins.mjs:2)');
    expect(inspect(error, { depth: null })).not.toContain(SECRET);
    expect((await onlyRow(error.explain({ row: 0 }))).detail.error).toEqual({
      type: 'RangeError',
      message: expect.stringContaining(`${SECRET} [masked]`),
      stack: expect.stringContaining('plugins.mjs:2:'),
    });
  });

  it("has an expression's text that did not fit its type", async () => {
    const run = await create({ config: { seed_config, columns: [expression('size', '{{ n }} kg', 'int')] } });
    expect((await onlyRow(run.explain({ row: 1 }))).detail).toEqual({ rendered: '2 kg' });
  });

  it("has a remote validator's own message", async () => {
    const validator = await startValidatorServer(() => ({ status: 422, body: SECRET }));
    onTestFinished(() => validator.close());
    const validator_params = { endpoint_url: validator.url };
    const check = {
      name: 'check',
      column_type: 'validation',
      target_columns: ['n'],
      validator_type: 'remote',
      validator_params,
    };
    const run = await create({ config: { seed_config, columns: [check] } });
    expect((await onlyRow(run.explain({ row: 3 }))).detail.provider_message).toContain(SECRET);
  });

  it('keeps a bounded detail, with the start and end of a long reply', async () => {
    const providers = await operatorFor(({ repeat }) => `First ${'😀'.repeat(100_000)} last ${repeat}`);
    const job = { ...JOB, num_records: 1, run_config: { max_conversation_restarts: 5 } };
    const { detail } = await onlyRow((await create(job, { providers })).explain('1E0'));
    expect(JSON.stringify(detail).length).toBeLessThan(64_000);
    expect(detail.replies).toHaveLength(6);
    expect(detail.replies[5].text).toMatch(/^First 😀+ \[… [\d,]+ characters left out …\] 😀+ last 5$/u);
  });

  it('shows its latest failure, also in a later batch, and none once it is mended', async () => {
    let broken = 'first';
    const cell = ({ n }) => {
      if (n % 10 === 0 && (broken === 'first' || n === 30)) throw new Error(`${broken} ${n}`);
      return n;
    };
    const plugins = { columns: { make: { type: 'int', cell } } };
    const job = {
      seed_id_column: 'id',
      run_config: { buffer_size: 7 },
      config: { seed_config: numbered(40), columns: [custom] },
    };
    const run = await create(job, { plugins });
    const told = () =>
      Promise.all([10, 20, 30, 40].map(async (n) => (await onlyRow(run.explain(`${n}E0`))).detail?.error.message));
    expect(await told()).toEqual(['first 10', 'first 20', 'first 30', 'first 40']);
    broken = 'second';
    await new Fanmill({ plugins }).resume(run.location, { retry_failed: true });
    expect(await told()).toEqual([undefined, undefined, 'second 30', undefined]);
  });

  it('of the first stored format is explained without detail', async () => {
    const folder = folderWith();
    cpSync(join(STORED_RUNS, 'v1'), folder, { recursive: true });
    const explained = [];
    for (const name of readdirSync(folder).filter((name) => statSync(join(folder, name)).isDirectory())) {
      const run = await new Fanmill().open(join(folder, name));
      expect((await run.explain({ row: 0 })).stages[0].rows).toHaveLength(1);
      for (const { seed_row_index: row, stage, reason } of await run.failures()) {
        const { stages } = await run.explain({ row, stage });
        expect(stages.flatMap(({ rows }) => rows)).toContainEqual(
          expect.objectContaining({ failure: expect.objectContaining({ reason }), detail: null }),
        );
        explained.push(name);
      }
    }
    expect(explained).toContain('stopped');
  });
});

describe('the states of all rows are those that the ledger counts', () => {
  const failing = expression('whole', '{{ n if n % 7 else "x" }}', 'int');
  const passes = expression('ok', '{{ n % 3 > 0 }}', 'bool');
  const config = { seed_config: { ...numbered(20), sampling_strategy: 'shuffle' }, columns: [failing, passes] };
  const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
  const plugins = {
    processors: { even: { process: (rows) => rows.filter(({ n }) => n % 2 === 0) } },
    callbacks: {
      best: {
        async *select(rows) {
          const all = [];
          for await (const row of rows) all.push(row);
          yield* all.sort((a, b) => b.n - a.n).slice(0, 8);
        },
      },
    },
  };
  const processors = [{ processor_type: 'custom', name: 'even', processor_function: 'even' }];
  const later = { name: 'later', config: { columns: [expression('late', '{{ n if n % 5 else "x" }}', 'int')] } };
  const record_selection = { predicate_column: 'ok', max_candidate_records: 20 };

  // biome-ignore format: one case a line
  it.each([
    ['with a filter', { config: { ...config, processors } }, 'filtered'],
    ['under retry_until', { config, retry_until }, 'rejected'],
    ['under record_selection', { config: { ...config, record_selection }, num_records: 5 }, 'rejected'],
    ['after an early shutdown', { config, run_config: { buffer_size: 3, max_concurrent_row_groups: 1, shutdown_error_rate: 0.01, shutdown_error_window: 1 } }, 'cancelled'],
    ['after a callback that sorts', { stages: [{ name: 'first', config, on_success: 'best' }, later] }, 'filtered'],
    ['when a stage goes round its input', { stages: [{ name: 'first', config, retry_until }, { ...later, num_records: 30 }] }, 'rejected'],
  ])('%s', async (_, job, expected) => {
    const run = await create({ seed_id_column: 'id', random_seed: 3, run_config: { buffer_size: 3 }, ...job }, { plugins });
    const ledgers = (run.result.stages.length > 0 ? run.result.stages : [run.result]).map(({ counts }) => counts);
    const sums = ledgers.map(({ requested }) => ({ requested, produced: 0, failed: 0, rejected: 0, filtered: 0, cancelled: 0 }));
    for (let n = 1; n <= 20; n++) {
      for (const [index, { rows }] of (await run.explain(`${n}E0`)).stages.entries()) {
        for (const { state, cells, failure, detail } of rows) {
          sums[index][state]++;
          expect([cells.n, failure !== null, detail !== null]).toEqual([n, state === 'failed', state === 'failed']);
        }
      }
    }
    expect(sums).toEqual(ledgers);
    expect(ledgers[0][expected]).toBeGreaterThan(0);
  });

  it('and a row with no record is followed through the stages', async () => {
    const draw = { name: 'n', column_type: 'sampler', sampler_type: 'uuid', params: {} };
    const shuffled = {
      name: 'later',
      sampling_strategy: 'shuffle',
      num_records: 12,
      config: { columns: [expression('again', '{{ n }}')] },
    };
    const run = await create({ stages: [{ name: 'first', num_records: 6, config: { columns: [draw] } }, shuffled] });
    const { n } = (await run.rows())[9];
    const cellsOf = ({ stages }) => stages.map(({ rows }) => rows.map(({ cells }) => cells.n));
    const backward = await run.explain({ row: 9, stage: 'later' });
    expect(cellsOf(backward)).toEqual([[n], [n]]);
    expect(cellsOf(await run.explain({ row: backward.stages[0].rows[0].seed_row_index }))).toEqual([[n], [n, n]]);
    await expect(run.explain('x')).rejects.toThrow('no seed_id_column');
  });
});
