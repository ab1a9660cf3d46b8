import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { collect } from '#base';
import { Fanmill } from '#fanmill';
import { openRun } from '#run';
import { folderWith, runCli } from './support/cli.ts';
import { pluck } from './support/policies.ts';
import { startServing } from './support/serving.ts';
import { REJECTED, type Script, textColumn, VirtualRun } from './support/virtual-run.ts';

const DOCS = [
  { id: 'tides', shelf: 'sea', text: 'Tides rise.\n\nTides fall.\n\nMoons pull.' },
  { id: 'bees', shelf: 'land', text: 'Bees dance.' },
  { id: 'blank', shelf: 'land', text: ' ' },
  { id: 'reefs', shelf: 'sea', text: 'Reefs grow.\n\nTides rise.' },
];
const model_configs = [{ alias: 'a', model: 'm', provider: 'local' }];
const CHUNK = { type: 'chunk', column: 'text', as: 'passage', max_chars: 12 };
const GROUP = { type: 'group', by: ['id'], columns: ['passage'], as: 'passages' };

const stage = (name: string, reshape: object | undefined, prompt: string, more = {}) => ({
  name,
  reshape,
  config: { model_configs, columns: [textColumn(name, `${name} #0 ${prompt}`)] },
  ...more,
});
const note = stage('note', CHUNK, '{{ passage }}');
const summary = (group: object = {}, more = {}) =>
  stage('summary', { ...GROUP, ...group }, "{{ passages | map(attribute='passage') | join(' ') }}", more);

function workflow([first, ...later]: { config?: object; [field: string]: unknown }[], more = {}, df: object[] = DOCS) {
  const config = { ...first.config, seed_config: { source: { seed_type: 'df', df } } };
  return { seed_id_column: 'id', random_seed: 1, stages: [{ ...first, config }, ...later], ...more };
}

const failing =
  (...prompts: string[]): Script =>
  ({ prompt }) =>
    prompts.includes(prompt) && { fault: REJECTED };
const filteredOf = async ({ store }: VirtualRun) => collect((await openRun(store)).filtered());
const explained = async ({ store }: VirtualRun, query) => (await (await openRun(store)).explain(query)).stages;

describe('a group that lacks a row', () => {
  test('is lost, also with no member left, and a retry completes it in order and pays for nothing twice', async () => {
    const run = new VirtualRun(failing('note #0 Tides fall.', 'note #0 Bees dance.'));
    const job = workflow([note, stage('polish', undefined, '{{ id }} {{ passage }}'), summary()]);
    const result = await run.local(job);
    expect(result.terminal_failures).toMatchObject([
      { stage: 'note', seed_record_id: 'tides', source_row_index: 0, path: [1] },
      { stage: 'note', seed_record_id: 'bees', source_row_index: 1, path: [0] },
      {
        stage: 'summary',
        seed_row_index: 1,
        seed_record_id: 'tides',
        path: [],
        column: 'passages',
        failure_kind: 'incomplete_group',
      },
      { stage: 'summary', seed_row_index: 2, seed_record_id: 'bees', path: [], failure_kind: 'incomplete_group' },
    ]);
    expect([result.status, result.counts]).toMatchObject(['partial', { requested: 3, produced: 1, failed: 2 }]);

    run.script = () => {};
    const paid = run.calls.length;
    expect(await run.local(job, { retryFailed: true })).toMatchObject({
      status: 'succeeded',
      counts: { requested: 3 },
    });
    expect(pluck(run.calls.slice(paid), 'prompt')).toEqual([
      'note #0 Tides fall.',
      'note #0 Bees dance.',
      'polish #0 tides Tides fall.',
      'polish #0 bees Bees dance.',
      'summary #0 Tides rise. Tides fall. Moons pull.',
      'summary #0 Bees dance.',
    ]);
    expect([pluck(await run.rows(), 'id'), await run.failures()]).toEqual([['reefs', 'tides', 'bees'], []]);
  });

  test('is completed by a recovered row that turns out to be a duplicate', async () => {
    const run = new VirtualRun(failing('note #0 reefs Tides rise.'));
    const distinct = { name: 'distinct', reshape: { type: 'dedup', columns: 'passage' } };
    const job = workflow([stage('note', CHUNK, '{{ id }} {{ passage }}'), distinct, summary()]);
    expect((await run.local(job)).counts).toMatchObject({ produced: 2, failed: 1 });
    run.script = () => {};
    await run.local(job, { retryFailed: true });
    expect((await run.rows()).at(-1)).toMatchObject({ id: 'reefs', passages: [{ passage: 'Reefs grow.' }] });
  });

  test('has no id but a key, if it spans records', async () => {
    const run = new VirtualRun(failing('note #0 Reefs grow.'));
    await run.local(workflow([note, summary({ by: 'shelf' })]));
    const lost = { seed_record_id: null, source_row_index: null, group_key: { shelf: 'sea' } };
    expect((await run.failures()).at(-1)).toMatchObject(lost);
    expect((await explained(run, { id: 'tides' })).at(-1)?.rows).toMatchObject([{ ...lost, state: 'failed' }]);
  });

  test('runs with a warning under keep, and is then not run a second time', async () => {
    const run = new VirtualRun(failing('note #0 Tides fall.'));
    const job = workflow([note, summary({ on_incomplete: 'keep' })]);
    expect((await run.local(job)).warnings).toMatchObject([{ code: 'incomplete_group', stage: 'summary', count: 1 }]);
    expect((await run.rows())[0].summary).toBe('<summary #0 Tides rise. Moons pull.>');
    expect(pluck((await run.local(job, { retryFailed: true })).warnings, 'code')).toContain('not_retried');
  });

  test('is lost for a row that was added, and failed, after the group had run', async () => {
    const run = new VirtualRun();
    run.script = failing('note #0 Reefs grow.');
    const df = [DOCS[1], { id: 'reefs', shelf: 'land', text: 'Reefs grow.' }];
    const job = (num_records: number) =>
      workflow([{ ...note, num_records }, summary({ by: ['shelf'] })], { resume: 'if_possible' }, df);
    await run.local(job(1));
    expect((await run.local(job(2))).stages[1].counts).toMatchObject({ produced: 1, failed: 1 });
    run.script = failing();
    const { stages, warnings } = await run.local(job(2), { retryFailed: true });
    expect([stages[1].counts, warnings]).toMatchObject([{ produced: 2, failed: 0 }, [{ code: 'divided_group' }]]);
  });

  test('is lost for a row that retry_until rejected', async () => {
    const run = new VirtualRun();
    const ok = { name: 'ok', column_type: 'expression', dtype: 'bool', expr: "{{ 'fall' not in note }}" };
    const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
    await run.local(
      workflow([{ ...note, retry_until, config: { model_configs, columns: [...note.config.columns, ok] } }, summary()]),
    );
    expect(await run.failures()).toMatchObject([{ seed_record_id: 'tides', failure_kind: 'incomplete_group' }]);
  });

  test('is told by a sampled key, also without a seed', async () => {
    const run = new VirtualRun(({ row }) => row !== null && run.calls.length === 1 && { fault: REJECTED });
    const topic = { name: 'topic', column_type: 'sampler', sampler_type: 'category', params: { values: ['a', 'b'] } };
    const first = {
      name: 'note',
      num_records: 8,
      config: { model_configs, columns: [topic, textColumn('note', '#0 {{ topic }}')] },
    };
    const job = {
      random_seed: 1,
      stages: [first, { name: 'all', reshape: { ...GROUP, by: 'topic', columns: 'note' } }],
    };
    expect((await run.local(job)).warnings).toEqual([]);
    const group_key = { topic: run.calls[0].prompt.at(-1) };
    expect((await run.failures()).at(-1)).toMatchObject({ failure_kind: 'incomplete_group', group_key });
    await run.local(job, { retryFailed: true });
    expect(pluck(await run.rows(), 'passages').flat()).toHaveLength(8);
  });

  test("can't be told if the key was never made, and the result says so both before and after a retry", async () => {
    const run = new VirtualRun(failing('note #0 reefs Tides rise.'));
    const short = { name: 'short', column_type: 'expression', expr: '{{ note[-6:] }}' };
    const first = stage('note', CHUNK, '{{ id }} {{ passage }}');
    const job = workflow([
      { ...first, config: { model_configs, columns: [...first.config.columns, short] } },
      summary({ by: 'short' }),
    ]);
    expect((await run.local(job)).warnings).toMatchObject([{ code: 'unknown_group', count: 1 }]);
    run.script = () => {};
    expect((await run.local(job, { retryFailed: true })).warnings).toMatchObject([{ code: 'divided_group', count: 1 }]);
  });
});

test('num_records counts records, and a larger one adds their rows without moving any', async () => {
  const run = new VirtualRun();
  const steps = [CHUNK, { type: 'dedup', columns: 'passage' }];
  const job = (num_records: number) =>
    workflow([stage('note', steps, '{{ passage }}', { num_records }), summary()], { resume: 'if_possible' });
  expect((await run.local(job(1))).stages[0].counts.requested).toBe(3);
  const { stages } = await run.local(job(4));
  expect(stages[0].reshape).toEqual([
    { type: 'chunk', rows_in: 4, rows_out: 6, filtered: 1 },
    { type: 'dedup', rows_in: 6, rows_out: 5, filtered: 1 },
  ]);
  expect([pluck(await run.rows(), 'id'), run.calls.length]).toEqual([['tides', 'bees', 'reefs'], 8]);
});

test("a list over the limit, or a row that a filter can't judge, is lost by name, and the others go on", async () => {
  const df = [
    { id: 'long', items: Array.from({ length: 100_001 }, () => 1) },
    { id: 'zero', items: [2, 0] },
  ];
  const reshape = [
    { type: 'explode', column: 'items', as: 'items' },
    { type: 'filter', when: '{{ 4 / items > 1 }}' },
  ];
  const run = new VirtualRun();
  expect((await run.local(workflow([{ name: 'only', reshape }], {}, df))).status).toBe('partial');
  expect(await run.rows()).toEqual([{ id: 'zero', items: 2, items_index: 0 }]);
  expect(await run.failures()).toMatchObject([
    { seed_record_id: 'long', failure_kind: 'too_large', reason: expect.stringContaining('100,000 items') },
    { seed_record_id: 'zero', path: [1], failure_kind: 'template_error' },
  ]);
});

test('a number matches its equal in `against`, whether each table holds it as an integer or a float', async () => {
  const reshape = { type: 'dedup', columns: 'n', against: { seed_type: 'df', df: [{ n: 1 }, { n: 2.5 }] } };
  const run = new VirtualRun();
  await run.local(workflow([{ name: 'only', reshape }], { seed_id_column: null }, [{ n: 1 }, { n: 2 }]));
  expect(pluck(await run.rows(), 'n')).toEqual([2]);
});

test('a reshape that leaves no row ends the run as any empty stage does', async () => {
  const none = (more: object) =>
    workflow([{ name: 'none', reshape: { type: 'filter', when: '{{ false }}' }, ...more }, note]);
  expect((await new VirtualRun().local(none({}))).error?.code).toBe('empty_output');
  const { stages } = await new VirtualRun().local(none({ allow_empty: true }));
  expect(pluck(stages, 'status')).toEqual(['completed_empty', 'skipped_empty_upstream']);
});

test('without a seed, the rows of one first row stay on one side of a split, and explain follows them', async () => {
  const text = { name: 'text', column_type: 'sampler', sampler_type: 'uuid', params: {} };
  const reshape = [
    { ...CHUNK, max_chars: 11 },
    { type: 'split', as: 'side', fractions: { a: 0.5, b: 0.5 } },
  ];
  const run = new VirtualRun();
  const copy = { name: 'copy', column_type: 'expression', expr: 'id {{ text }}' };
  await run.local({
    stages: [
      { name: 'draw', num_records: 6, config: { columns: [text, copy] } },
      { name: 'cut', reshape },
    ],
  });
  const rows = await run.rows();
  expect([rows.length, new Set(rows.map((row) => JSON.stringify([row.copy, row.side]))).size]).toEqual([18, 6]);
  const shown = async (query) => (await explained(run, query)).map((one) => pluck(one.rows, 'seed_row_index'));
  expect(await shown({ row: 1 })).toEqual([[1], [3, 4, 5]]);
  // The row that was asked for comes first.
  expect(await shown({ row: 4, stage: 'cut' })).toEqual([[1], [4, 3, 5]]);
});

test('filtered rows are listed with their causes, whatever removed them', async () => {
  const run = new VirtualRun();
  run.plugins = {
    processors: { noBees: { process: (rows) => rows.filter(({ id }) => id !== 'bees') } },
    callbacks: {
      noMoons: {
        async *select(rows) {
          for await (const row of rows) if (row.passage !== 'Moons pull.') yield row;
        },
      },
    },
  };
  const against = { seed_type: 'df', df: [{ passage: 'other' }, { passage: 'REEFS GROW' }] };
  const reshape = [
    CHUNK,
    { type: 'dedup', columns: 'passage' },
    { type: 'dedup', columns: 'passage', method: 'near', against },
    { type: 'filter', when: "{{ 'fall' not in passage }}" },
  ];
  const output_processors = [{ name: 'p', processor_type: 'custom', processor_function: 'noBees' }];
  await run.local(workflow([{ name: 'sift', reshape, output_processors, on_success: 'noMoons' }]));
  const of = (id: string, ...path: number[]) => ({
    source_row_index: DOCS.findIndex((doc) => doc.id === id),
    seed_record_id: id,
    path,
  });
  expect(await filteredOf(run)).toEqual(
    [
      { ...of('blank'), step: 0, cause: 'empty' },
      { ...of('reefs', 1), step: 1, cause: 'duplicate', duplicate_of: 'tides', kept: of('tides', 0), similarity: 1 },
      { ...of('reefs', 0), step: 2, cause: 'against', against_row_index: 1, similarity: 1 },
      { ...of('tides', 1), step: 3, cause: 'filter' },
      { ...of('tides', 2), cause: 'callback' },
      { ...of('bees', 0), cause: 'processor' },
    ].map((row) => ({ stage: 'sift', ...row })),
  );
  expect(await explained(run, { id: 'reefs' })).toMatchObject([
    { counts: { filtered: 2 }, rows: [], filtered: [{}, {}] },
  ]);
});

test('only the rows, and what the account needs, stay in the store', async () => {
  const run = new VirtualRun();
  await run.spread(workflow([{ name: 'cut', reshape: CHUNK }], { run_config: { buffer_size: 1 } }));
  const spilled = (await collect(run.store.list('_work/'))).filter(({ key }) => key.includes('/spill/'));
  expect(spilled).toHaveLength(1);
  expect(await filteredOf(run)).toMatchObject([{ seed_record_id: 'blank' }]);
});

describe('is refused before any call', () => {
  const ask = { ...textColumn('asked'), prompt: '{{ text }}', column_type: 'llm-structured' };
  const output_format = { type: 'object', properties: { items: { type: 'array', items: { type: 'string' } } } };
  const first = { name: 'first', config: { model_configs, columns: [{ ...ask, output_format }] } };
  const near = { type: 'dedup', columns: ['text'], method: 'near' };

  // biome-ignore format: one line for each case
  test.each([
    [{ ...CHUNK, column: 'txt' }, 'stages[1].reshape[0].column: there is no column "txt". Did you mean "text"?'],
    [{ ...CHUNK, column: 'asked.items' }, '"asked.items" holds a list, and text is needed.'],
    [{ ...CHUNK, as: 'shelf' }, 'there is a column "shelf" already'],
    [{ ...CHUNK, max_tokens: 5 }, 'needs one of max_chars and max_tokens'],
    [{ ...CHUNK, overlap: 12 }, 'overlap: must be smaller than a passage'],
    [{ ...CHUNK, maxchars: 12 }, 'Did you mean "max_chars"?'],
    [[CHUNK, near], 'reshape[1].columns: there is no column "text"'],
    [{ type: 'explode', column: 'asked', as: 'q' }, 'holds a struct, and a list is needed. Did you mean "asked.items"?'],
    [{ type: 'explode', column: 'asked.item', as: 'q' }, '"asked" has no field "item". Did you mean "items"?'],
    [{ type: 'explod' }, 'Did you mean "explode"?'],
    [{ ...GROUP, columns: 'text', by: 'doc' }, 'by: there is no column "doc"'],
    [{ ...near, method: 'embedding' }, 'Make an embedding column in an earlier stage'],
    [{ ...near, method: 'exact', threshold: 0.5 }, 'threshold: has no meaning for exact copies'],
    [{ ...near, against: { seed_type: 'df', df: [{ body: 'a' }] } }, /reshape\[0\]\.against: .*there is no column "text"/],
    [{ type: 'filter', when: 'shelf == 1' }, 'must stand inside braces'],
    [{ type: 'filter', when: '{{ shelv == 1 }}' }, 'Did you mean "shelf"?'],
    [{ type: 'filter', when: '{{ asked.itmes }}' }, 'Did you mean "items"?'],
    [{ type: 'split', as: 'side', fractions: { train: 80, test: 20 } }, 'must add up to 1'],
  ])('%j', async (reshape, message) => {
    const run = new VirtualRun();
    await expect(run.local(workflow([first, { name: 'second', reshape }]))).rejects.toThrow(message);
    expect(run.requests).toEqual([]);
  });

  test('with no seed to work on', async () => {
    await expect(new VirtualRun().local({ stages: [note] })).rejects.toThrow('has no rows to work on');
  });

  test('when a step, or the table that it is held against, has changed since its stage began', async () => {
    const run = new VirtualRun();
    const job = (max_chars: number, passage: string) => {
      const against = { type: 'dedup', columns: 'passage', against: { seed_type: 'df', df: [{ passage }] } };
      return workflow([stage('note', [{ ...CHUNK, max_chars }, against], '{{ passage }}')], { resume: 'if_possible' });
    };
    await run.local(job(12, 'a'));
    await expect(run.local({ ...job(13, 'a'), resume: 'always' })).rejects.toThrow(
      'reshape[0].max_chars: has changed from 12 to 13',
    );
    await expect(run.local({ ...job(12, 'b'), resume: 'always' })).rejects.toThrow(
      'have changed since the stage began',
    );
  });
});

test('the SDK builds a stage with no config, and dedups by an embedding column', async () => {
  const models = [
    {
      alias: 'e',
      provider: 'openai',
      model: 'text-embedding-3-small',
      inference_parameters: { generation_type: 'embedding' },
    },
  ];
  const vector = { name: 'vector', column_type: 'embedding', target_column: 'passage', model_alias: 'e' };
  const { records } = await new Fanmill()
    .workflow({ seed_id_column: 'id' })
    .addStage({ name: 'embed', reshape: CHUNK, config: { model_configs: models, columns: [vector] } })
    .addStage({ name: 'distinct', reshape: { type: 'dedup', columns: 'vector', method: 'embedding' } })
    .preview({ seed: DOCS, simulate: true });
  expect(pluck(records, 'passage')).toEqual([
    'Tides rise.',
    'Tides fall.',
    'Moons pull.',
    'Bees dance.',
    'Reefs grow.',
  ]);
});

test('the CLI finds `against` beside the job, and shows the flow, the filtered rows and their explanation', async () => {
  const against = { seed_type: 'local', path: 'benchmark.csv' };
  const reshape = [CHUNK, { type: 'dedup', columns: 'passage' }, { type: 'dedup', columns: 'passage', against }];
  const cwd = folderWith({
    'jobs/job.json': workflow([{ name: 'sift', reshape }]),
    'jobs/benchmark.csv': 'Passage\nBees dance.\n',
  });
  const created = await runCli('create jobs/job.json --out run'.split(' '), { cwd });
  expect(created.stdout + created.stderr).toMatch(/sift +chunk +4 +6 +1\n/);
  expect((await runCli('failures run --filtered'.split(' '), { cwd })).stdout).toMatch(
    /reefs \[1\] +duplicate +a duplicate of tides \[0\], similarity 1\.00\n.*bees \[0\] +against +.* at row 0/,
  );
  expect((await runCli('explain run reefs'.split(' '), { cwd })).stdout).toMatch(
    /sift \/ \[1\]: filtered \(a duplicate of tides/,
  );
  await (await new Fanmill().open(join(cwd, 'run'))).report(join(cwd, 'report.html'));
  expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toMatch(
    /<section id="flow">.*chunk.*>4<.*>6<.*dedup.*>6<.*>5</s,
  );
});

test('a service takes `against` as an upload, reads no path of its own for it, and lists the filtered rows', async () => {
  const api = await startServing();
  const path = join(folderWith({ 'benchmark.csv': 'id\nbees\n' }), 'benchmark.csv');
  const job = workflow([
    { name: 'sift', reshape: { type: 'dedup', columns: 'id', against: { seed_type: 'local', path } } },
  ]);
  const run = await Fanmill.remote(api.url, { token: api.token }).create(job);
  expect(await run.filtered()).toMatchObject([{ seed_record_id: 'bees', cause: 'against' }]);

  const headers = { authorization: `Bearer ${api.token}`, 'content-type': 'application/json' };
  const refused = await fetch(`${api.url}/runs`, { method: 'POST', headers, body: JSON.stringify(job) });
  expect([refused.status, await refused.text()]).toEqual([400, expect.stringContaining('reshape[0].against.path')]);
});
