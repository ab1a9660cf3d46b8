import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { column, InvalidJobError, NoRecordsError, RetryExhaustedError, RunError, RunStoppedError } from '#fanmill';
import { runCli } from './support/cli.ts';
import {
  bench,
  caught,
  check,
  custom,
  filesIn,
  GATE,
  judging,
  llm,
  models,
  PAINTERS,
  painting,
  pluck,
  REFUSED,
  seedOf,
  sorted,
  uuid,
} from './support/policies.ts';

const RESUME = { resume: 'always' };
const seed = seedOf(6);
const asking = (name: string, fields = {}, parameters = {}) => ({
  name,
  config: { model_configs: models(parameters), columns: [llm(name, `${name} {{ n }}`)] },
  ...fields,
});
const gate = (policy: object, fields = {}) => ({
  name: 'gate',
  config: { model_configs: models(), columns: GATE },
  retry_until: { predicate_column: 'ok', on_exhausted: 'return_partial', ...policy },
  ...fields,
});
const flow = (...stages: object[]) => ({
  stages,
  seed_id_column: 'id',
  random_seed: 5,
  run_config: { buffer_size: 4 },
});
const plugin = (name: string) => ({ name, processor_type: 'custom', processor_function: name });
const byThirds = judging((n, attempt) => attempt > n % 3);
const refusing =
  (...prompts: string[]) =>
  ({ prompt }) =>
    prompts.includes(prompt) ? REFUSED : undefined;

async function all(rows: AsyncIterable<object>) {
  const list = [];
  for await (const row of rows) list.push(row);
  return list;
}
const PLUGINS = {
  processors: { even: { process: (rows) => rows.filter(({ n }) => n % 2 === 0) }, none: { process: () => [] } },
  callbacks: {
    reverse: { select: async (rows) => (await all(rows)).reverse().slice(1) },
    nothing: { select: () => [] },
  },
};

describe('stages', () => {
  test('each is seeded by the one before, and the last is the data set', async () => {
    const { fanmill, out, json } = await bench();
    const ignored = { source: { seed_type: 'df', df: [{ other: 1 }] } };
    const run = await fanmill
      .workflow()
      .addStage('a', asking('a').config, { num_records: 2 })
      .addStage(
        'b',
        { columns: [column.expression('b', { expr: '{{ a }}!' })], seed_config: ignored },
        { num_records: 3 },
      )
      .addStage('c', { columns: [uuid('c')] })
      .create({ seed, out });
    expect(pluck(await run.rows(), 'b')).toEqual(['Reply to: a 0!', 'Reply to: a 1!', 'Reply to: a 0!']);
    expect(pluck(await run.fields('a'), 'name')).toEqual(['id', 'n', 'a']);
    expect(run.result.stages.map(({ name, status, counts }) => [name, status, counts.produced])).toEqual([
      ['a', 'succeeded', 2],
      ['b', 'succeeded', 3],
      ['c', 'succeeded', 3],
    ]);
    expect(filesIn(out, /\.parquet$/)).toEqual(
      ['', 'stages/a/', 'stages/b/', 'stages/c/'].map((folder) => `${folder}parquet-files/batch_00000.parquet`),
    );
    expect(json('metadata.json').actual_num_records).toBe(3);
  });

  test.each([
    ['a repeated name', [asking('a'), { ...asking('b'), name: 'A' }], /stages\[1\]\.name/],
    ['a name that is no folder', [{ ...asking('a'), name: '..' }], /stages\[0\]\.name/],
    [
      'a column that no stage before has',
      [asking('a'), { name: 'b', config: { columns: [check('b', 'aa')] } }],
      /stages\[1\].*no column "aa"/,
    ],
    ['an unknown output', [asking('a', { output: 'processor:chat' })], /stages\[0\]\.output/],
    ['an unknown callback', [asking('a'), asking('b', { on_success: 'revers' })], /stages\[1\]\.on_success/],
    ['a strategy on the first stage', [asking('a', { sampling_strategy: 'shuffle' })], /the first has none/],
    [
      'a selection past the stage before',
      [asking('a', { num_records: 3 }), asking('b', { selection_strategy: { start: 0, end: 3 } })],
      /stages\[1\]\.selection_strategy.*at most 2/,
    ],
    [
      'a selection past the seed',
      [asking('a'), asking('b', { selection_strategy: { start: 0, end: 6 } })],
      /stages\[1\]\.selection_strategy.*at most 5/,
    ],
  ])('%s is refused before any call', async (_, stages, message) => {
    const { create, server, out } = await bench(undefined, PLUGINS);
    const error = await caught(create(flow(...stages), { seed }));
    expect([error instanceof InvalidJobError, error.message]).toEqual([true, expect.stringMatching(message)]);
    expect([server.requests, existsSync(join(out, 'result.json'))]).toEqual([[], false]);
  });

  test("a stage that its input turns out not to fit fails with the run's account, and can be mended", async () => {
    const { create, asked } = await bench(refusing('a 0'));
    const job = (end: number) => flow(asking('a'), asking('b', { selection_strategy: { start: 4, end } }));
    const error = await caught(create(job(5), { seed }));
    expect([error instanceof RunError, error.message]).toEqual([true, expect.stringMatching(/only 5 rows/)]);
    expect(error.result.usage.mock.requests).toBe(5);
    asked();
    await create(job(4), { seed, ...RESUME });
    expect(asked()).toEqual(['b 5']);
  });

  test("output processors may filter, and a processor's table may be the output", async () => {
    const { create } = await bench(refusing('b 4'), PLUGINS);
    const chat = { name: 'chat', processor_type: 'schema_transform', template: { n: '{{ n }}', text: '{{ a }}' } };
    const first = asking('a', { output_processors: [plugin('even'), chat], output: 'processor:chat' });
    const run = await create(flow(first, asking('b')), { seed });
    expect(run.result.stages[0].counts).toMatchObject({ produced: 3, filtered: 3 });
    expect(await run.rows()).toEqual(
      [0, 2].map((n) => ({ n: `${n}`, text: `Reply to: a ${n}`, b: `Reply to: b ${n}` })),
    );
    expect(run.result.terminal_failures).toMatchObject([
      { stage: 'b', seed_row_index: 2, source_row_index: 4, seed_record_id: 'r4' },
    ]);
  });

  test('a failure carries the original id through shuffles, selections, filters, callbacks and dropped ids', async () => {
    const { create } = await bench(
      (request) => (request.prompt.startsWith('last') && request.prompt !== 'last 30' ? REFUSED : byThirds(request)),
      PLUGINS,
    );
    const first = asking('a');
    Object.assign(first.config, {
      seed_config: {
        source: { seed_type: 'df', df: seedOf(40) },
        sampling_strategy: 'shuffle',
        selection_strategy: { start: 10, end: 39 },
      },
      processors: [plugin('even'), { name: 'anonymous', processor_type: 'drop_columns', column_names: ['id'] }],
    });
    const stages = [
      first,
      gate({ max_attempts: 2 }, { sampling_strategy: 'shuffle', on_success: 'reverse' }),
      asking('b', { selection_strategy: { start: 1, end: 7 }, num_records: 9 }),
      asking('last'),
    ];
    const run = await create(flow(...stages));
    const lost = pluck(await run.rows('b'), 'n').map((n, at) => ({
      stage: 'last',
      seed_row_index: at,
      source_row_index: n,
      seed_record_id: `r${n}`,
    }));
    expect(await run.failures()).toMatchObject(lost.filter(({ source_row_index }) => source_row_index !== 30));
    expect(sorted(pluck(await run.unresolved(), 'seed_record_id'))).toEqual(['r14', 'r20', 'r26', 'r32', 'r38']);
    expect(run.result.stages.map(({ counts }) => counts.filtered)).toEqual([15, 1, 0, 0]);
  });

  test('a generated image reaches the data set from any depth of any column that still names it', async () => {
    const { create, out } = await bench(painting, {
      columns: {
        post: { type: 'json', required_columns: ['art'], cell: ({ art }) => ({ pages: [{ cover: art[0] }] }) },
      },
    });
    const columns = [column.image('art', { model_alias: 'm', prompt: 'art {{ n }}', drop: true }), custom('post')];
    const stages = [
      { name: 'paint', config: { model_configs: PAINTERS, columns } },
      { name: 'tag', config: { columns: [uuid('tag')] }, num_records: 1 },
    ];
    const [post] = pluck(await (await create(flow(...stages), { seed: seedOf(2) })).rows(), 'post');
    expect(filesIn(out, /^images/)).toEqual([post.pages[0].cover]);
  });

  test('output processors get the accepted rows of a partial result', async () => {
    const { create } = await bench(byThirds, PLUGINS);
    const run = await create(flow(gate({ max_attempts: 2 }, { output_processors: [plugin('even')] })), { seed });
    expect(pluck(await run.rows(), 'n')).toEqual([0, 4]);
    expect(run.result.counts).toMatchObject({ rejected: 2, filtered: 2 });
  });

  test('a loss in an earlier stage makes the run partial, and a stage that loses every row fails it', async () => {
    const { create, folder } = await bench(refusing('a 1', 'b 0'));
    const { result } = await create(flow(asking('a'), asking('c')), { seed });
    expect(result).toMatchObject({
      status: 'partial',
      counts: { requested: 5, produced: 5 },
      losses: [{ stage: 'a', count: 1 }],
    });
    const error = await caught(
      create(flow(asking('a'), asking('b'), asking('c')), { seed: seedOf(2), out: join(folder, 'other') }),
    );
    expect([error instanceof NoRecordsError, error.message]).toEqual([true, expect.stringMatching(/in stage "b"/)]);
    expect(pluck(error.result.stages, 'status')).toEqual(['partial', 'failed', 'pending']);
  });

  test('a preview runs every stage on a few rows and writes nothing', async () => {
    const { fanmill, asked } = await bench(byThirds, PLUGINS);
    const job = flow(
      gate({ max_attempts: 2 }, { on_success: 'reverse' }),
      asking('b', { selection_strategy: { start: 20, end: 29 } }),
    );
    const { records, location } = await fanmill.preview(job, { seed: seedOf(100), num_records: 5 });
    expect([pluck(records, 'n'), location, asked().length]).toEqual([[3, 1, 0], null, 11]);
  });
});

describe('callbacks and empty outputs', () => {
  test("a callback gets the stage's published folder, and its rows are the output", async () => {
    const { fanmill, out } = await bench(byThirds);
    const seen = [];
    const on_success = async (rows, { stage, location }) => {
      seen.push(stage, location, filesIn(location, /^parquet-files/).length);
      return (await all(rows)).slice(-1);
    };
    const run = await fanmill
      .workflow()
      .addStage(gate({ max_attempts: 2 }, { on_success }))
      .create({ seed, out });
    expect(seen).toEqual(['gate', join(out, 'stages/gate'), 1]);
    expect(pluck(await run.rows(), 'n')).toEqual([4]);
    expect(run.result.counts).toMatchObject({ produced: 1, filtered: 3, rejected: 2 });
  });

  test('a callback that throws fails the run, and a mended version goes on without a call', async () => {
    let select = () => expect.unreachable();
    const { create, asked } = await bench(undefined, { callbacks: { pick: { select: (rows) => select(rows) } } });
    const job = (on_success_version: string) =>
      flow(asking('a', { on_success: 'pick', on_success_version }), asking('b'));
    expect(await caught(create(job('1'), { seed: seedOf(2) }))).toMatchObject({ code: 'processor_failed' });
    [select] = [(rows) => rows, asked()];
    await create(job('2'), { seed: seedOf(2), ...RESUME });
    expect(asked()).toEqual(['b 0', 'b 1']);
    await expect(create(job('3'), { seed: seedOf(2), ...RESUME })).rejects.toThrow(/on_success_version: has changed/);
  });

  test("a last stage's rows are not the data set until its callback has passed them", async () => {
    const { create, fanmill, out, json } = await bench(undefined, {
      callbacks: { broken: { select: () => expect.unreachable() } },
    });
    const error = await caught(create(flow(asking('a', { on_success: 'broken' })), { seed }));
    expect(error.result.counts).toMatchObject({ produced: 0, cancelled: 6 });
    expect([await (await fanmill.open(out)).rows(), json('metadata.json').actual_num_records]).toEqual([[], 0]);
    expect(filesIn(out, /^stages\/a\/parquet-files/)).toHaveLength(2);
  });

  test.each([{ on_success: 'nothing' }, { output_processors: [plugin('none')] }])(
    'emptying a full result by %j needs allow_empty',
    async (fields) => {
      const { create } = await bench(byThirds, PLUGINS);
      const job = (allow_empty: boolean) => flow(gate({ max_attempts: 3 }, { ...fields, allow_empty }), asking('b'));
      expect(await caught(create(job(false), { seed }))).toMatchObject({ code: 'empty_output' });
      const run = await create(job(true), { seed, ...RESUME });
      expect([run.result.status, ...pluck(run.result.stages, 'status')]).toEqual([
        'succeeded',
        'completed_empty',
        'skipped_empty_upstream',
      ]);
      expect([await run.rows(), pluck(await run.fields(), 'name')]).toEqual([[], ['id', 'n', 'answer', 'ok', 'b']]);
    },
  );

  test('a gate that passes nothing needs no allow_empty, and runs its callback but no output processor', async () => {
    const ran = [];
    const { create } = await bench(
      judging((_, attempt) => attempt === 2),
      {
        processors: { spy: { process: (rows) => (ran.push('processor'), rows) } },
        callbacks: { spy: { select: (rows) => (ran.push('callback'), rows) } },
      },
    );
    const job = (max_attempts: number) =>
      flow(gate({ max_attempts }, { output_processors: [plugin('spy')], on_success: 'spy' }), asking('b'));
    for (const resume of ['never', 'always']) {
      const { result } = await create(job(1), { seed: seedOf(2), resume });
      expect([result.status, ...pluck(result.stages, 'status')]).toEqual([
        'partial',
        'completed_empty',
        'skipped_empty_upstream',
      ]);
    }
    expect(await (await create(job(2), { seed: seedOf(2), ...RESUME })).rows()).toHaveLength(2);
    expect(ran).toEqual(['callback', 'processor', 'callback']);
  });
});

describe('resume', () => {
  test('skips finished stages, and usage adds up over all of them', async () => {
    const stop = new AbortController();
    const { create, asked, fanmill, out } = await bench(
      (request) => (request.prompt === 'b 1' && stop.abort(), byThirds(request)),
    );
    const job = flow(gate({ max_attempts: 3 }), asking('b', {}, { max_parallel_requests: 1 }), asking('c'));
    const error = await caught(create(job, { seed, signal: stop.signal }));
    expect(error).toBeInstanceOf(RunStoppedError);
    expect([error.result.counts.cancelled, ...pluck(error.result.stages, 'status')]).toEqual([
      6,
      'succeeded',
      'stopped',
      'pending',
    ]);
    const run = await fanmill.resume(out);
    expect(await run.rows()).toMatchObject(seed);
    expect([asked().length, ...[run.result, ...run.result.stages].map(({ usage }) => usage.mock.requests)]).toEqual([
      24, 24, 12, 6, 6,
    ]);
    expect([(await fanmill.resume(out)).result.usage, asked()]).toEqual([run.result.usage, []]);
  });

  test('after exhaustion runs later stages in slot order, once the bound is raised', async () => {
    const { create } = await bench(byThirds);
    const job = (max_attempts: number) => flow(gate({ max_attempts, on_exhausted: 'raise' }), asking('b'));
    const error = await caught(create(job(2), { seed }));
    expect([error instanceof RetryExhaustedError, error.message]).toEqual([
      true,
      expect.stringMatching(/in stage "gate"/),
    ]);
    expect(await (await create(job(3), { seed, ...RESUME })).rows()).toMatchObject(seed);
  });

  test('hands the rows that a raised bound gains to later stages, at their end', async () => {
    const { create, asked } = await bench(byThirds);
    await create(flow(gate({ max_attempts: 2 }), asking('b')), { seed });
    asked();
    const run = await create(flow(gate({ max_attempts: 3 }), asking('b')), { seed, ...RESUME });
    expect(asked()).toEqual(['b 2', 'b 5', 'try 2 3', 'try 5 3']);
    expect([pluck(await run.rows('gate'), 'n'), pluck(await run.rows(), 'n')]).toEqual([
      [0, 1, 2, 3, 4, 5],
      [0, 1, 3, 4, 2, 5],
    ]);
  });

  test('extends a workflow by rows and by stages, but lets no begun stage change', async () => {
    const { create, asked, out } = await bench(byThirds);
    await create(flow(asking('a'), gate({ max_attempts: 3 })), { seed, num_records: 3 });
    asked();
    const run = await create(flow(asking('a'), gate({ max_attempts: 3 }), asking('b')), {
      seed,
      num_records: 4,
      ...RESUME,
    });
    expect(asked()).toEqual(['a 3', 'b 0', 'b 1', 'b 2', 'b 3', 'try 3 1']);
    expect(pluck(await run.rows(), 'b')).toHaveLength(4);
    const changed = flow(asking('a', {}, { temperature: 0.1 }), gate({ max_attempts: 3 }), asking('b'));
    await expect(create(changed, { seed, ...RESUME })).rejects.toThrow(/stages\[0\].*temperature/);
    expect((await create(changed, { seed, resume: 'if_possible' })).location).toBe(`${out}-2`);
  });

  test.each([
    ['shuffles', {}, { sampling_strategy: 'shuffle' }],
    ['selects', {}, { selection_strategy: { start: 0, end: 1 } }],
    ['repeats its input', {}, { num_records: 9 }],
  ])('refuses more rows for a begun stage that %s', async (_, first, second) => {
    const { create, asked } = await bench(byThirds, PLUGINS);
    const job = (max_attempts: number) => flow(gate({ max_attempts }, first), asking('b', second));
    const rows = await (await create(job(2), { seed })).rows();
    asked();
    await expect(create(job(3), { seed, ...RESUME })).rejects.toThrow(/would make more rows, but the stage "b"/);
    expect([await (await create(job(2), { seed, ...RESUME })).rows(), asked()]).toEqual([rows, []]);
  });

  test('a bound is raised before a callback, and the stage after it adds the new rows', async () => {
    const { create, asked } = await bench(byThirds, { callbacks: { same: { select: (rows) => rows } } });
    const job = (max_attempts: number, num_records = 6) =>
      flow(gate({ max_attempts }, { on_success: 'same', num_records }), asking('b'));
    await create(job(2), { seed });
    asked();
    await expect(create(job(2, 7), { seed, ...RESUME })).rejects.toThrow(/would make more rows, but the stage "b"/);
    const run = await create(job(3), { seed, ...RESUME });
    expect([pluck(await run.rows(), 'n'), asked()]).toEqual([
      [0, 1, 3, 4, 2, 5],
      ['b 2', 'b 5', 'try 2 3', 'try 5 3'],
    ]);
    expect(run.result.warnings).toMatchObject([{ code: 'callback_rerun', stage: 'gate' }]);
  });

  test.each([
    ['has the callback itself', (policy) => [asking('a'), gate(policy, { on_success: 'same' })]],
    ['follows the callback', (policy) => [asking('a', { on_success: 'same' }), gate(policy)]],
    [
      'had raised before its callback',
      (policy) => [gate({ ...policy, on_exhausted: 'raise' }, { on_success: 'same' }), asking('b')],
    ],
  ])('a bound is raised on a stage that %s', async (_, stages) => {
    const { create } = await bench(byThirds, { callbacks: { same: { select: (rows) => rows } } });
    await create(flow(...stages({ max_attempts: 2 })), { seed }).catch((error) =>
      expect(error).toBeInstanceOf(RetryExhaustedError),
    );
    const run = await create(flow(...stages({ max_attempts: 3 })), { seed, ...RESUME });
    expect([run.result.status, pluck(await run.rows(), 'n')]).toEqual(['succeeded', [0, 1, 2, 3, 4, 5]]);
  });

  test('with retry_failed mends every stage, and may raise max_tokens', async () => {
    const { create, asked } = await bench((request) =>
      request.body.max_tokens < 50 ? refusing('a 1', 'b 4')(request) : undefined,
    );
    const job = (max_tokens: number) => flow(asking('a', {}, { max_tokens }), asking('b', {}, { max_tokens }));
    expect(await (await create(job(5), { seed })).failures()).toHaveLength(2);
    asked();
    const run = await create(job(50), { seed, retry_failed: true });
    expect([asked(), run.result.status]).toEqual([['a 1', 'b 1', 'b 4'], 'succeeded']);
    expect(pluck(await run.rows(), 'n')).toEqual([0, 2, 3, 4, 5, 1]);
  });

  test("with retry_failed says which stage's rows it can't run again", async () => {
    const { create, server, asked } = await bench(refusing('a 1', 'b 4'));
    const job = flow(asking('a'), asking('b', { sampling_strategy: 'shuffle' }));
    await create(job, { seed });
    [server.handler] = [() => {}, asked()];
    const { result } = await create(job, { seed, retry_failed: true });
    expect([asked(), result.warnings]).toMatchObject([['b 4'], [{ code: 'not_retried', stage: 'a' }]]);
  });

  test("restores a finished stage's lost part before it seeds the next", async () => {
    const { create, out, asked } = await bench();
    await create(flow(asking('a')), { seed });
    rmSync(join(out, filesIn(out, /rows\/parts/)[0]));
    asked();
    const { result } = await create(flow(asking('a'), asking('b')), { seed, ...RESUME });
    expect([result.counts.produced, asked()]).toEqual([6, seed.map(({ n }) => `b ${n}`)]);
  });
});

test('the CLI runs a workflow with a named callback, and retries its failed rows', async () => {
  const { folder, server, asked } = await bench(refusing('b 2'));
  const files = {
    'job.json': JSON.stringify(flow(asking('a', { on_success: 'same' }), asking('b'))),
    'seed.json': JSON.stringify(seed),
    'plugins.mjs': 'export default { callbacks: { same: { select: (rows) => rows } } };',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const cli = (line: string) => runCli(`${line} --json`.split(' '), { cwd: folder });
  const setup = '--providers providers.json --plugin plugins.mjs';
  const first = await cli(`create job.json --seed seed.json --out run --strict ${setup}`);
  expect([first.code, first.json.terminal_failures]).toMatchObject([1, [{ stage: 'b', seed_record_id: 'r2' }]]);
  [server.handler] = [() => {}, asked()];
  const second = await cli(`resume run --retry-failed ${setup}`);
  expect([second.code, second.json.status, asked()]).toEqual([0, 'succeeded', ['b 2']]);
});
