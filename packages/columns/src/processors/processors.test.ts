import { describe, expect, it } from 'vitest';
import { BOOL, collect, FLOAT, INT, JSON_TEXT, listOf, STRING, structOf, WholeFloat } from '#base';
import { runConfigSchema, StoreError, stageSchema } from '#schema';
import { contextWith } from '../../../../test/support/compile-context.ts';
import { problemsOf, sampler } from '../../../../test/support/samplers.ts';
import { compileCallback, compilePipeline } from './index.ts';

const { fields } = structOf({ id: INT, text: STRING, tmp_a: FLOAT, tmp_b: JSON_TEXT });
const rows = [0, 1, 2, 3].map((id) => ({
  id,
  text: `a "t${id}"\n`,
  tmp_a: new WholeFloat(id),
  tmp_b: { n: new WholeFloat(2) },
}));

const drop = (name, ...column_names) => ({ processor_type: 'drop_columns', name, column_names });
const transform = (name, template) => ({ processor_type: 'schema_transform', name, template });
const custom = (name, processor_params) => ({
  processor_type: 'custom',
  name,
  processor_function: name,
  processor_params,
});

function pipeline(
  processors,
  { flagged = [], plugins = {}, run_config = {}, input = fields, seedUnknown = false, ...stage } = {},
) {
  const columns = flagged.map((name) => sampler(name, 'uuid', {}, { drop: true }));
  const context = contextWith({
    path: 'stages[1].config',
    seedUnknown,
    plugins: { processors: plugins },
    runConfig: runConfigSchema.parse(run_config),
  });
  return compilePipeline(
    stageSchema.parse({ name: 's', config: { columns, processors }, ...stage }),
    { fields: input },
    context,
  );
}

const layout = ({ tables }) =>
  Object.fromEntries(tables.map((table) => [table.folder, table.fields.map(({ name }) => name)]));
const odd = { process: (given) => given.filter(({ id }) => id % 2) };

describe('a pipeline', () => {
  it('copies nothing when it has nothing to do', async () => {
    const plain = pipeline([]);
    const [main, ...others] = await plain.run(rows);
    expect(main.rows).toBe(rows);
    expect([main.sources, others, plain.selected, plain.filters]).toEqual([[0, 1, 2, 3], [], 0, false]);
  });

  it('transforms a field of a null record to nothing, and does not fail the run', async () => {
    const built = pipeline([transform('t', { at: 'At {{ tmp_b.address.street }}' })]);
    const [, side] = await built.run([{ ...rows[0], tmp_b: { address: null } }]);
    expect(side.rows).toEqual([{ at: 'At ' }]);
  });

  it('gathers every drop into one table, with flagged columns last and seen by processors', async () => {
    const built = pipeline(
      [drop('one', 't?p_[!a]*'), transform('t', { n: '{{ text | length }}' }), drop('two', 'tmp_*', 'tmp_b')],
      { flagged: ['text'] },
    );
    expect(layout(built)).toEqual({
      'parquet-files': ['id'],
      'dropped-columns-parquet-files': ['tmp_b', 'tmp_a', 'text'],
      'processors-files/t': ['n'],
    });
    const { id, ...dropped } = rows[1];
    expect((await built.run(rows)).map((table) => table.rows[1])).toEqual([{ id }, dropped, { n: '7' }]);
  });

  it('keeps no dropped table when told not to', () => {
    const built = pipeline([drop('one', '*_*')], { run_config: { preserve_dropped_columns: false } });
    expect(layout(built)).toEqual({ 'parquet-files': ['id', 'text'] });
  });

  it('warns of a glob that matches nothing', () => {
    expect(pipeline([drop('one', 'x.(*', '[z-a]*')]).warnings.map(({ code }) => code)).toEqual([
      'invalid_column',
      'invalid_column',
    ]);
  });

  it('keeps its own tables aligned when a later plugin removes rows, whatever output processors remove', async () => {
    const plugins = { odd, last: { process: (given) => given.slice(-1) } };
    const built = pipeline([drop('d', 'tmp_a'), transform('t', { n: '{{ id }}' }), custom('odd')], {
      plugins,
      output_processors: [custom('last'), transform('u', { m: '{{ id }}' })],
    });
    const tables = await built.run(rows);
    expect(built.tables.map(({ folder }) => folder).slice(3)).toEqual([
      'output-processors/parquet-files',
      'output-processors/processors-files/u',
    ]);
    expect(tables.map(({ sources }) => sources)).toEqual([[1, 3], [1, 3], [1, 3], [3], [3]]);
    expect(tables.map((table) => table.rows.map((row) => Object.values(row)[0]))).toEqual([
      [1, 3],
      [new WholeFloat(1), new WholeFloat(3)],
      ['1', '3'],
      [3],
      ['3'],
    ]);
    expect([built.selected, built.filters]).toEqual([3, true]);
    expect((await built.run([])).map((table) => table.rows)).toEqual([[], [], [], [], []]);
  });

  it.each([
    ['processor:t', 'processors-files/t'],
    ['processor:u', 'output-processors/processors-files/u'],
  ])('selects %s', (output, folder) => {
    const built = pipeline([transform('t', { a: 1 })], { output_processors: [transform('u', { a: 1 })], output });
    expect(built.tables[built.selected].folder).toBe(folder);
  });

  it('presumes that unknown names are columns of a seed that has not been read', () => {
    const processors = [transform('t', { a: '{{ city }}' }), custom('p'), drop('d', 'city', 'zip*', '*')];
    const built = pipeline(processors, { seedUnknown: true, plugins: { p: { ...odd, removes: ['state'] } } });
    expect(built.warnings).toEqual([]);
  });

  it('lists every problem with its path', async () => {
    const processors = [
      drop('a', 'txet', 'tmp_a'),
      transform('t', { m: [{ c: '{{ tmp_a }}' }], '{{ id }}': '{{ id ' }),
      custom('missing'),
      custom('bad'),
    ];
    const options = {
      plugins: { bad: { ...odd, removes: ['nope'], adds: { n: 'number' } } },
      output_processors: [drop('A', '*')],
      output: 'processor:a',
    };
    const expected = [
      'config.processors[0].column_names[0]: There is no column "txet" to drop. Did you mean "text"?',
      'config.processors[1].template.m[0].c: "tmp_a" is not a column that this processor sees',
      'config.processors[1].template: The key "{{ id }}" is a template',
      'config.processors[1].template.{{ id }}: ',
      'export default { processors: { "missing": { process',
      'config.processors[3].processor_function: The processor "bad" removes "nope"',
      'adds "n", but "number" is not a type',
      'stages[1].output_processors[0].name: Another processor of this stage is named "A"',
      'stages[1].output_processors: Every column is dropped',
      'stages[1].output: "a" is not a schema_transform',
    ];
    expect(await problemsOf(() => pipeline(processors, options))).toEqual(
      expected.map((text) => expect.stringContaining(text)),
    );
  });
});

describe('schema_transform', () => {
  it('takes its schema from the shape of the template', async () => {
    const built = pipeline([
      transform('t', {
        messages: [
          { role: 'user', content: '{{ text }}' },
          { role: 'tool', weight: 1 },
        ],
        ok: true,
        mixed: [1, 'a'],
        nums: [1, 0.5],
        none: {},
      }),
    ]);
    const messages = listOf(structOf({ role: STRING, content: STRING, weight: INT }));
    expect(built.tables[1].fields).toEqual(
      structOf({ messages, ok: BOOL, mixed: listOf(JSON_TEXT), nums: listOf(FLOAT), none: JSON_TEXT }).fields,
    );
    expect((await built.run(rows))[1].rows[0]).toEqual({
      messages: [
        { role: 'user', content: 'a "t0"\n', weight: null },
        { role: 'tool', content: null, weight: 1 },
      ],
      ok: true,
      mixed: [1, 'a'],
      nums: [new WholeFloat(1), 0.5],
      none: {},
    });
  });

  it.each([
    ['{{ v.flag }} {{ v.none }} {{ v.n }}', 'true null 2.0'],
    ['{{ v.items }}', '["a", {"k": false}]'],
    ['{{ v.missing }}', ''],
    ['{{ v["items"][0] }}\n', 'a\n'],
    ['{% for key, _ in v.items[1].items() %}{{ key }}{% endfor %}', 'k'],
  ])('prints %j as Data Designer does', async (leaf, expected) => {
    const built = pipeline([transform('t', { out: leaf })], { input: structOf({ v: JSON_TEXT }).fields });
    const v = { flag: true, none: null, n: new WholeFloat(2), items: ['a', { k: false }] };
    expect((await built.run([{ v }]))[1].rows).toEqual([{ out: expected }]);
  });

  it('draws the same random choice for a row in any batch', async () => {
    const built = pipeline([transform('t', { n: '{{ range(1000) | random }}' })]);
    const whole = (await built.run(rows))[1].rows;
    expect((await built.run(rows.slice(2)))[1].rows).toEqual(whole.slice(2));
    expect(new Set(whole.map(({ n }) => n)).size).toBe(4);
  });

  it('halts on a row that it cannot render', async () => {
    await expect(pipeline([transform('t', { n: '{{ 1 / id }}' })]).run(rows)).rejects.toMatchObject({
      code: 'processor_failed',
      message: expect.stringContaining('processors[0].template.n'),
    });
  });
});

describe('a plugin processor', () => {
  const run = async (plugin, params) =>
    (await pipeline([custom('p', params)], { plugins: { p: plugin } }).run(rows))[0];

  it('gets plain copies and its parameters, and may add, retype and remove columns', async () => {
    const before = structuredClone(rows);
    const output = await run(
      {
        adds: { half: 'float', id: 'string' },
        removes: ['text'],
        process: (given, { params }) =>
          given.slice(params.from).map((row) => Object.assign(row, { half: row.tmp_a / 2, id: `#${row.id}` })),
      },
      { from: 2 },
    );
    expect(output.sources).toEqual([2, 3]);
    expect(output.rows[0]).toStrictEqual({
      id: '#2',
      tmp_a: new WholeFloat(2),
      tmp_b: { n: new WholeFloat(2) },
      half: new WholeFloat(1),
    });
    expect(structuredClone(rows)).toEqual(before);
  });

  it('is followed through spread copies, or by position when it keeps every row', async () => {
    expect((await run({ process: (given) => odd.process(given).map((row) => ({ ...row })) })).sources).toEqual([1, 3]);
    expect((await run({ process: (given) => JSON.parse(JSON.stringify(given)) })).sources).toEqual([0, 1, 2, 3]);
  });

  it.each([
    [(given) => [...given, given[0]], 'more rows than it was given'],
    [(given) => given.reverse(), 'repeated or reordered'],
    [(given) => [given[0], given[0]], 'repeated or reordered'],
    [(given) => structuredClone(given.slice(1)), 'copies made with {...row}'],
    [(given) => given.map((row) => ({ ...row, extra: 1 })), "adds: { extra: 'string' }"],
    [(given) => given.map((row) => ({ ...row, [row.text]: 1 })), 'adds: { <name>'],
    [(given) => given.map(({ id }) => ({ id })), "removes: ['text']"],
    [(given) => given.map((row) => ({ ...row, id: row.text })), 'bad value for "id": id is not of type int'],
    [(given) => given.map(() => null), 'not a row'],
    [() => undefined, 'must return the list'],
  ])('halts with advice, case %#', async (process, advice) => {
    await expect(run({ process })).rejects.toMatchObject({
      code: 'processor_failed',
      message: expect.stringContaining(advice),
    });
  });

  const money = { kind: 'decimal', precision: 5, scale: 2 };
  it.each([
    [{ kind: 'date' }, 'next week', 'a date is not written as YYYY-MM-DD'],
    [listOf({ kind: 'date' }), ['2023-02-29'], 'a date is not in the calendar'],
    [{ kind: 'timestamp', unit: 'us', utc: false }, '2024-01-01T10:75', 'a time is not written as HH:MM:SS'],
    [money, '1.005', 'a decimal is not written as digits with at most 2 after the point'],
    [money, '1000.00', 'a decimal has more than 3 digits before the point'],
  ])('halts when %j is given %j', async (type, x, fault) => {
    const plugins = { p: { process: (given) => given.map(() => ({ x })) } };
    const built = pipeline([custom('p')], { plugins, input: [{ name: 'x', type }] });
    await expect(built.run([{ x: null }])).rejects.toThrow(`The processor "p" returned a bad value for "x": ${fault}`);
  });

  it("keeps its own error out of the halt's message", async () => {
    const cause = new Error('a secret cell');
    await expect(run({ process: () => Promise.reject(cause) })).rejects.toMatchObject({
      message: expect.stringMatching(/^The processor "p" threw an error \(Error at processors\.test\.ts:\d+\)\.$/),
      cause,
    });
  });
});

describe('a callback', () => {
  async function* traced(failure) {
    for (const row of rows) yield { row, origin: `from ${row.id}` };
    if (failure) throw failure;
  }
  const compile = (callbacks) =>
    compileCallback('c', fields, contextWith({ path: 'stages[0].config', plugins: { callbacks } }));
  const run = (c, failure) => collect(compile({ c }).run(traced(failure), { stage: 'draft', location: 'here' }));

  it('may reorder rows, which keep their origins', async () => {
    const select = async (given, { stage }) =>
      (await collect(given))
        .reverse()
        .slice(0, 2)
        .map((row) => ({ ...row, stage }));
    expect(await run({ select, adds: { stage: 'string' } })).toEqual(
      [3, 2].map((id) => ({ row: { ...rows[id], stage: 'draft' }, origin: `from ${id}` })),
    );
  });

  it('streams, and may stop early', async () => {
    async function* select(given) {
      yield (await given[Symbol.asyncIterator]().next()).value;
    }
    expect(await run({ select }, new Error('never reached'))).toEqual([{ row: rows[0], origin: 'from 0' }]);
  });

  it.each([
    [async (given) => (await collect(given)).flatMap((row) => [row, { ...row }]), 'the same row twice'],
    [async (given) => structuredClone(await collect(given)), 'matches no input row'],
    [async () => undefined, 'did not return rows'],
    [() => Promise.reject(new Error('secret')), 'threw an error'],
  ])('halts with advice, case %#', async (select, advice) => {
    await expect(run({ select })).rejects.toMatchObject({
      code: 'processor_failed',
      message: expect.stringContaining(advice),
    });
  });

  it('lets a fault of the store through, even if the plugin swallows it', async () => {
    const failure = new StoreError('the disk is gone');
    await expect(run({ select: (given) => given }, failure)).rejects.toBe(failure);
    await expect(run({ select: (given) => collect(given).catch(() => []) }, failure)).rejects.toBe(failure);
  });

  it('says how to write one that is missing', async () => {
    expect(await problemsOf(() => compile({}))).toEqual([
      expect.stringMatching(/^stages\[0]\.on_success: .*export default \{ callbacks/),
    ]);
  });
});
