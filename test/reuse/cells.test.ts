import { describe, expect, test } from 'vitest';
import { mapValues } from '#base';
import { PNG } from '../support/model-server.ts';
import { configOf, expression, MODEL, records, sampler, Shelf, text } from './shelf.ts';

const seed = records('a', 'b', 'c');
const first = text('first', '1 {{ note }}');
const second = text('second', '2 {{ first }}');
const jobOf = (columns: object[], more: object = {}, config: object = {}, rows: object[] = seed) => ({
  seed_id_column: 'id',
  config: configOf(rows, columns, config),
  ...more,
});
const toRun = ({ columns }: { columns: Record<string, { to_run: number }> }) =>
  mapValues(columns, ({ to_run }) => to_run);

/** Runs one job, and then the other with it to reuse. */
async function rerun(before: object, now: object, shelf = new Shelf()) {
  const a = await shelf.run('A', before);
  const job = { ...now, reuse_from: 'A' };
  const estimate = await shelf.estimate(job);
  return { a, b: await shelf.run('B', job), estimate, shelf };
}

describe("a column's definition", () => {
  test('leaves out its place, its alias, its limits and whether it is dropped', async () => {
    const model = { ...MODEL, alias: 'z', inference_parameters: { max_parallel_requests: 1, timeout: 5 } };
    const columns = [
      { ...second, model_alias: 'z' },
      { ...first, model_alias: 'z', drop: true },
    ];
    const { a, b, shelf } = await rerun(jobOf([first, second]), jobOf(columns, {}, { model_configs: [model] }));
    expect([b.asked, shelf.probes, b.usage]).toEqual([[], 0, {}]);
    expect(b.rows.map((row) => row.second)).toEqual(a.rows.map((row) => row.second));
    expect(b.reuse).toEqual({
      from: 'A',
      columns: { first: { reused: 3, computed: 0 }, second: { reused: 3, computed: 0 } },
      saved: { requests: 6, total_tokens: a.usage.m.total_tokens, cost_usd: a.usage.m.cost_usd },
    });
  });

  test.each([
    ['prompt', { prompt: '2: {{ first }}' }, {}],
    ['system_prompt', { system_prompt: 'Be brief.' }, {}],
    ['with_trace', { with_trace: 'last_message' }, {}],
    ['model', { model_alias: 'b' }, { model: 'other' }],
    ['model', { model_alias: 'b' }, { inference_parameters: { temperature: 0.1 } }],
    ['model', { model_alias: 'b' }, { inference_parameters: { extra_body: { seed: 1 } } }],
  ])('includes its %s', async (part, edit, model) => {
    const model_configs = [MODEL, { ...MODEL, alias: 'b', ...model }];
    const { b, estimate, shelf } = await rerun(
      jobOf([first, second]),
      jobOf([first, { ...second, ...edit }], {}, { model_configs }),
    );
    expect(b.reuse?.columns).toEqual({ first: { reused: 3, computed: 0 }, second: { reused: 0, computed: 3 } });
    expect(estimate.columns.second).toMatchObject({
      to_run: 3,
      why: { changed_column: 3 },
      note: `its ${part} changed`,
    });
    expect(shelf.probes).toBe(1);
  });

  test("includes the operator's default model", async () => {
    const shelf = new Shelf();
    const job = jobOf([first], {}, { model_configs: [] });
    shelf.operator = { model_configs: [MODEL] };
    expect((await rerun(job, job, shelf)).b.asked).toEqual([]);
    shelf.operator = { model_configs: [{ ...MODEL, model: 'other' }] };
    expect((await shelf.run('C', { ...job, reuse_from: 'B' })).asked).toHaveLength(3);
  });

  test("includes a plugin's version, without which it is run again", async () => {
    const shelf = new Shelf();
    let calls = 0;
    const use = (version?: string) => {
      calls = 0;
      const validator = Object.assign((rows: object[]) => rows.map(() => ({ is_valid: ++calls > 0 })), { version });
      shelf.plugins = {
        columns: { p: { type: 'string', version, cell: () => (calls++, 'same') } },
        validators: { validator },
      };
    };
    const check = {
      name: 'check',
      column_type: 'validation',
      target_columns: ['note'],
      validator_type: 'local_callable',
      validator_params: { validation_function: 'validator' },
    };
    const job = jobOf([
      { name: 'made', column_type: 'custom', generator_function: 'p' },
      check,
      text('last', '{{ made }}'),
    ]);
    const steps = [
      ['1', 6],
      ['1', 0],
      ['2', 6],
      [undefined, 6],
      [undefined, 6],
      ['2', 6],
    ] as const;
    for (const [at, [version, expected]] of steps.entries()) {
      use(version);
      const { asked } = await shelf.run(`${at}`, { ...job, reuse_from: at > 0 ? `${at - 1}` : null });
      expect([at, calls, asked.length]).toEqual([at, expected, at === 0 ? 3 : 0]);
    }
    use();
    expect((await shelf.estimate({ ...job, reuse_from: '0' })).columns.made?.note).toBe(
      'it has a plugin that declares no version',
    );
    expect(calls).toBe(0);
  });

  test('is unknown where a resume changed the plugin on the way', async () => {
    const shelf = new Shelf();
    const use = (version: number) =>
      (shelf.plugins = { columns: { p: { type: 'int', version, cell: () => version } } });
    const job = jobOf([{ name: 'made', column_type: 'custom', generator_function: 'p' }]);
    use(1);
    await shelf.run('A', { ...job, num_records: 2 });
    use(2);
    await shelf.run('A', { ...job, resume: 'always' });
    expect((await shelf.run('B', { ...job, reuse_from: 'A' })).rows.map(({ made }) => made)).toEqual([2, 2, 2]);
  });
});

describe("a cell's inputs", () => {
  test('are the values that it reads, and no others', async () => {
    const wide = seed.map((row) => ({ ...row, other: 1 }));
    const edited = [{ ...wide[0], other: 2 }, { ...wide[1], note: 'edited' }, wide[2]];
    const columns = [first, text('whole', '{{ row }}')];
    const { b, estimate } = await rerun(jobOf(columns, {}, {}, wide), jobOf(columns, {}, {}, edited));
    expect(b.reuse?.columns).toEqual({ first: { reused: 2, computed: 1 }, whole: { reused: 1, computed: 2 } });
    expect(estimate.columns.first?.why).toEqual({ new_row: 0, changed_input: 1, changed_column: 0, unfinished: 0 });
  });

  test('are unchanged below a cell that is refreshed and comes out the same', async () => {
    const shelf = new Shelf();
    await shelf.run('A', jobOf([first, second]));
    shelf.model = (prompt) => `${prompt.includes('on b') ? 'B' : 'A'}(${prompt})`;
    const job = jobOf([first, second], { reuse_from: 'A', refresh: ['first'] });
    expect(toRun(await shelf.estimate(job))).toEqual({ first: 3, second: 3 });
    expect((await shelf.run('B', job)).asked).toEqual(['1 on a', '1 on b', '1 on c', '2 B(1 on b)']);
  });

  test('count an image by its content, and not by its name', async () => {
    const shelf = new Shelf();
    const image = (last: number) => Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.from([last])]);
    const seen = text('seen', 'What is {{ id }}?', { multi_modal_context: [{ column_name: 'path' }] });
    const jobWith = (...paths: string[]) =>
      jobOf(
        [seen],
        {},
        {},
        paths.map((path, id) => ({ id, path })),
      );
    shelf.images = { 'x.png': image(1), 'y.png': image(2) };
    await shelf.run('A', jobWith('x.png', 'y.png'));
    shelf.images = { 'renamed.png': image(1), 'y.png': image(3) };
    const job = { ...jobWith('renamed.png', 'y.png'), reuse_from: 'A' };
    expect(toRun(await shelf.estimate(job))).toEqual({ seen: 1 });
    expect((await shelf.run('B', job)).asked).toEqual(['What is 1?']);
    expect((await shelf.diff('A', 'B')).columns.seen?.why).toEqual({ definition: 0, inputs: 1, neither: 0 });
  });

  test('bring their generated images along', async () => {
    const painter = { ...MODEL, inference_parameters: { generation_type: 'image' } };
    const job = jobOf(
      [{ name: 'art', column_type: 'image', model_alias: 'a', prompt: '{{ note }}' }],
      {},
      { model_configs: [painter] },
    );
    const { b, shelf } = await rerun(job, job);
    expect(b.asked).toEqual([]);
    expect((await shelf.store('B').get(`${b.rows[0]?.art as string}`))?.body.toString('base64')).toBe(PNG);
  });
});

test('a column whose replies were cut off goes on warning until it is run again', async () => {
  const shelf = new Shelf();
  shelf.model = () => 'and so…';
  await shelf.run('A', jobOf([first]));
  shelf.model = () => 'whole';
  const codesOf = async (name: string, settings: object) =>
    (await shelf.run(name, jobOf([first], settings))).warnings.map(({ code }) => code);
  expect(await codesOf('B', { reuse_from: 'A' })).toEqual(['reused_truncated_text']);
  expect(await codesOf('C', { reuse_from: 'B' })).toEqual(['reused_truncated_text']);
  expect(await codesOf('D', { reuse_from: 'C', refresh: ['first'] })).toEqual([]);
});

test('a reply that was cut off before a retry raised max_tokens does not pass for one under the new limit', async () => {
  const shelf = new Shelf();
  const job = (max_tokens: number, settings = {}) =>
    jobOf([first], settings, { model_configs: [{ ...MODEL, inference_parameters: { max_tokens } }] });
  shelf.model = (prompt) => (prompt === '1 on b' ? null : 'cut…');
  await shelf.run('A', job(10));
  shelf.model = () => 'whole';
  await shelf.run('A', job(900), { retryFailed: true });
  expect((await shelf.estimate(job(900, { reuse_from: 'A' }))).columns.first?.note).toMatch(/cut-off replies/);
  const { rows, warnings } = await shelf.run('B', job(900, { reuse_from: 'A' }));
  expect([rows.map((row) => row.first), warnings]).toEqual([['whole', 'whole', 'whole'], []]);
});

describe('a skipped cell', () => {
  const skipping = (id: string) => ({ skip: { when: `{{ id == '${id}' }}`, value: 'none' } });

  test('is run once it is no longer skipped, and so are those that it skipped', async () => {
    const shelf = new Shelf();
    shelf.model = (prompt) => (prompt === '1 on a' ? 'none' : `(${prompt})`);
    const { b, estimate } = await rerun(
      jobOf([{ ...first, ...skipping('a') }, second]),
      jobOf([{ ...first, ...skipping('b') }, second]),
      shelf,
    );
    expect(b.asked).toEqual(['1 on a', '2 none']);
    expect(b.rows.map((row) => row.second)).toEqual(['(2 none)', null, '(2 (1 on c))']);
    expect(toRun(estimate)).toEqual({ first: 1, second: 1 });
  });

  test("is not mistaken for a reply that equals the skip's value", async () => {
    const shelf = new Shelf();
    shelf.model = () => 'none';
    const job = jobOf([{ ...first, ...skipping('a') }, second]);
    expect((await rerun(job, job, shelf)).b.asked).toEqual([]);
  });
});

describe('a value that the earlier run does not hold as it was made', () => {
  test('is run again if it was dropped, and the estimate says so', async () => {
    const roll = { ...sampler('roll', 'uuid'), drop: true };
    const job = jobOf([roll, text('uses', '{{ roll }}'), { ...first, drop: true }], {
      run_config: { preserve_dropped_columns: false },
    });
    const { a, b, estimate } = await rerun(job, job);
    expect([b.asked, b.rows]).toEqual([['1 on a', '1 on b', '1 on c'], a.rows]);
    expect(estimate.columns.first).toMatchObject({
      why: { unfinished: 3 },
      note: 'the earlier run dropped it, and kept no copy',
    });
    expect(estimate.requests).toBe(3);
  });

  test('is run again if a processor changed it or removed its row', async () => {
    const shelf = new Shelf();
    const process = (rows) =>
      rows.filter(({ id }) => id !== 'c').map((row) => (row.id === 'a' ? { ...row, first: `${row.first}!` } : row));
    shelf.plugins = { processors: { shout: { process } } };
    const job = jobOf(
      [first, text('other', '3 {{ id }}')],
      {},
      { processors: [{ name: 'p', processor_type: 'custom', processor_function: 'shout' }] },
    );
    const { b, estimate } = await rerun(job, job, shelf);
    expect(b.asked).toEqual(['1 on a', '1 on c', '3 c']);
    expect(b.rows.map((row) => row.first)).toEqual(['B(1 on a)!', 'A(1 on b)']);
    expect(estimate.columns.first).toMatchObject({ to_run: 2, note: expect.stringContaining('a processor changed') });
  });
});

describe('a row that was lost', () => {
  const columns = [sampler('tag', 'uuid'), text('first', '1 {{ note }} {{ tag }}'), second];
  const losing = (shelf: Shelf, run: string) => {
    shelf.model = (prompt) => (/^2 .*on b/.test(prompt) ? null : `${run}(${prompt})`);
    return shelf;
  };

  test('keeps its finished cells wherever it now stands, and under any alias', async () => {
    const shelf = losing(new Shelf(), 'A');
    await shelf.run('A', jobOf(columns));
    shelf.model = (prompt) => `B(${prompt})`;
    const renamed = columns.map((column) => ('prompt' in column ? { ...column, model_alias: 'z' } : column));
    const job = jobOf(
      renamed,
      { reuse_from: 'A' },
      { model_configs: [{ ...MODEL, alias: 'z' }] },
      records('b', 'a', 'c'),
    );
    const estimate = await shelf.estimate(job);
    const { asked, rows, reuse } = await shelf.run('B', job);
    expect(asked).toEqual([`2 A(1 on b ${rows[0]?.tag as string})`]);
    expect(reuse?.columns).toMatchObject({ first: { reused: 3, computed: 0 }, second: { reused: 2, computed: 1 } });
    expect([estimate.requests, estimate.columns.second?.why.unfinished]).toEqual([1, 1]);
  });

  test('keeps them through a run that loses it again', async () => {
    const shelf = losing(new Shelf(), 'A');
    await shelf.run('A', jobOf(columns));
    await losing(shelf, 'B').run('B', jobOf(columns, { reuse_from: 'A' }));
    shelf.stores.delete('A');
    shelf.model = (prompt) => `C(${prompt})`;
    expect((await shelf.run('C', jobOf(columns, { reuse_from: 'B' }))).asked).toEqual([
      expect.stringMatching(/^2 A\(1 on b/),
    ]);
  });

  test('keeps its reused cells when it is retried with a higher max_tokens', async () => {
    const shelf = losing(new Shelf(), 'A');
    await shelf.run('A', jobOf(columns));
    await shelf.run('B', jobOf(columns, { reuse_from: 'A' }));
    shelf.model = (prompt) => `B(${prompt})`;
    const roomier = jobOf(columns, {}, { model_configs: [{ ...MODEL, inference_parameters: { max_tokens: 900 } }] });
    expect((await shelf.run('B', roomier, { retryFailed: true })).asked).toEqual([
      expect.stringMatching(/^2 A\(1 on b/),
    ]);
  });

  test('passes on no cell that was made from what its own run had changed', async () => {
    const shelf = new Shelf();
    await shelf.run('A', jobOf([first, second]));
    const edited = [text('first', '1: {{ note }}'), second];
    shelf.model = (prompt) => (/^2 .*on b/.test(prompt) ? null : `B(${prompt})`);
    await shelf.run('B', jobOf(edited, { reuse_from: 'A' }));
    shelf.model = (prompt) => `C(${prompt})`;
    const { asked, rows } = await shelf.run('C', jobOf(edited, { reuse_from: 'B' }));
    expect([asked, rows[1]?.second]).toEqual([['2 B(1: on b)'], 'C(2 B(1: on b))']);
  });

  test('does not stop the run by failing again, while new failures among reused cells do', async () => {
    const shelf = new Shelf();
    const many = records(...Array.from({ length: 300 }, (_, n) => `${n % 3 === 0 ? 'bad' : 'fine'}${n}`));
    shelf.model = (prompt) => (prompt.includes('bad') ? null : 'fine');
    const { b } = await rerun(jobOf([first], {}, {}, many), jobOf([first], {}, {}, many), shelf);
    expect([b.status, b.counts.failed]).toEqual(['partial', 100]);
    const renamed = many.map((row) => ({ ...row, id: row.id.replace('bad', 'new') }));
    expect((await shelf.run('C', jobOf([first], { reuse_from: 'A' }, {}, renamed))).error?.code).toBe('early_shutdown');
  });
});

describe('retry_until', () => {
  const columns = [text('draft', '{{ id }} try {{ retry.attempt }}'), expression('tries', '{{ retry.attempt }}')];
  const gated = (passes: string, max_attempts = 2) =>
    jobOf([...columns, expression('ok', `{{ draft[2:-1] in [${passes}] }}`, { dtype: 'bool' })], {
      retry_until: { predicate_column: 'ok', max_attempts, on_exhausted: 'return_partial' },
    });

  test('keeps an accepted row from whichever attempt, and asks afresh for a rejected one', async () => {
    const job = gated("'a try 1', 'b try 2'");
    const { a, b, estimate } = await rerun(job, job);
    expect([b.rows, b.asked]).toEqual([a.rows, ['c try 2']]);
    expect(b.rows.map(({ tries }) => tries)).toEqual(['1', '2']);
    expect(estimate.columns.draft).toMatchObject({ reused: 3, to_run: 1, requests: 1 });
  });

  test('judges the rows that it keeps by the new predicate', async () => {
    const { b } = await rerun(gated("'a try 1', 'b try 2'"), gated("'a try 2', 'b try 2', 'c try 2'"));
    expect(b.asked).toEqual(['a try 2']);
    expect(b.rows.map(({ draft }) => draft)).toEqual(['B(a try 2)', 'A(b try 2)', 'A(c try 2)']);
  });
});
