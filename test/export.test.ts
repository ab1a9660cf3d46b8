import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { collect, type Field, FLOAT, float, INT, JSON_TEXT, type Row, STRING } from '#base';
import { type ExportOptions, Fanmill, type Run } from '#fanmill';
import { Changes, exportRows } from '#tables';
import { sortLines } from '../packages/fanmill/src/exporting/sort-lines.ts';
import { workbookChunks } from '../packages/tables/src/export/workbook.ts';
import { folderWith, runCli } from './support/cli.ts';
import { cellsOf, hasLibreOffice, hasOpenpyxl, savedByLibreOffice, withOpenpyxl } from './support/spreadsheets.ts';

const fanmill = new Fanmill({});
const expression = (name: string, expr: string, dtype = 'str') => ({ name, column_type: 'expression', expr, dtype });
const inline = (df: object[], more = {}) => ({ source: { seed_type: 'df', df }, ...more });
const numbered = (count: number) => Array.from({ length: count }, (_, n) => ({ id: `r${n}`, n }));
/** Loses the row whose `n` is this. */
const losing = (n: number, name = 'out') => expression(name, `{{ 12 // (n - ${n}) }}`, 'int');
const create = (job: object) => fanmill.create({ random_seed: 1, ...job } as never, { out: folderWith() });

async function exported(run: Run, options: ExportOptions): Promise<Record<string, unknown>[]> {
  const file = join(folderWith(), 'out.jsonl');
  await run.export(file, options);
  return readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

describe.skipIf(!hasOpenpyxl)('a workbook', () => {
  const SEED = `
book = openpyxl.Workbook(); sheet = book.active
D, T = datetime.datetime, datetime.time
for row in [
    ['Orders'], [],
    ['id', 'n', 'zip', 'day', 'at', 'opens', 'took', 'note', 'mixed', 'price', 'new'],
    ['007', 1, '10001', D(2025, 1, 31), D(2025, 1, 31, 12, 34, 57), T(9), datetime.timedelta(hours=26), '=1+1', 5, 0.1, True],
    ['010', 2, '10002', D(1999, 12, 31), D(2025, 2, 1), T(23, 59, 59), datetime.timedelta(minutes=5), '+44 20 7946', 'n/a', 2, False],
    [],
    ['0E8', 3, '10003', None, D(2025, 2, 1, 0, 0, 1), None, None, '-a <b> & "c"\\n 😀 ', D(2025, 3, 1), -1e-07, None],
]: sheet.append(row)
sheet['H4'].data_type = 's'
book.save(sys.argv[1])`;

  async function roundTrip() {
    const [seed, file] = [join(folderWith(), 'seed.xlsx'), join(folderWith(), 'back.xlsx')];
    withOpenpyxl(SEED, seed);
    const run = await create({
      seed_id_column: 'id',
      config: { seed_config: { source: { seed_type: 'local', path: seed } }, columns: [losing(2)] },
    });
    expect(await run.export(file, { account: true })).toEqual({ files: [file], warnings: [] });
    expect(await run.failures()).toMatchObject([{ seed_record_id: '010', source_row_index: 1, file_row: 5 }]);
    return { seed, file };
  }

  function expectGivenBack(seed: string, file: string) {
    const given = cellsOf(seed)[0]!
      .slice(2)
      .filter(([id]) => id !== 'None');
    const [rows = []] = cellsOf(file);
    expect(rows.map((row) => row.slice(0, 11))).toEqual(given);
    expect(rows.map((row) => row.slice(11))).toEqual([
      ["'out'", "'_status'", "'_stage'", "'_column'", "'_reason'"],
      ['-12', "'produced'", 'None', 'None', 'None'],
      ['None', "'failed'", 'None', "'out'", expect.stringMatching(/template_error: .*division by zero/)],
      ['12', "'produced'", 'None', 'None', 'None'],
    ]);
  }

  test('comes back with every cell as it was, and its lost row in its place', async () => {
    const { seed, file } = await roundTrip();
    expectGivenBack(seed, file);
    if (hasLibreOffice) expectGivenBack(...(savedByLibreOffice(seed, file) as [string, string]));
  });

  async function written(rows: Row[], fields: Field[], sheetRows?: number) {
    const [file, changes] = [join(folderWith(), 'out.xlsx'), new Changes()];
    writeFileSync(
      file,
      Buffer.concat(await collect(workbookChunks(Readable.from([rows]), fields, changes, sheetRows))),
    );
    return {
      sheets: cellsOf(file),
      warnings: changes.warnings.map(({ code, column, count }) => [code, column, count]),
    };
  }

  test("names what is past Excel's limits", async () => {
    const fields: Field[] = [
      { name: 'long', type: STRING },
      { name: 'id', type: INT },
      { name: 'share', type: FLOAT },
      { name: 'at', type: { kind: 'timestamp', unit: 'us', utc: true } },
      { name: 'amount', type: { kind: 'decimal', precision: 30, scale: 2 } },
      { name: 'extra', type: JSON_TEXT },
    ];
    const { sheets, warnings } = await written(
      [
        {
          long: 'x'.repeat(32_768),
          id: 9007199254740993n,
          share: Number.NaN,
          at: '2025-01-01T01:02:03.004005Z',
          amount: '1.50',
          extra: { a: 1 },
        },
        {
          long: 'y'.repeat(32_767),
          id: 123456789012345,
          share: float(2),
          at: '1850-01-01T00:00:00Z',
          amount: '12345678901234567.89',
          extra: 'text',
        },
      ],
      fields,
    );
    expect(sheets[0]!.slice(1)).toEqual([
      [
        `'${'x'.repeat(32_762)}[cut]'`,
        "'9007199254740993'",
        "'NaN'",
        'datetime.datetime(2025, 1, 1, 1, 2, 3, 4000)',
        '1.5',
        `'{"a":1}'`,
      ],
      [`'${'y'.repeat(32_767)}'`, '123456789012345', '2', "'1850-01-01T00:00:00Z'", "'12345678901234567.89'", "'text'"],
    ]);
    expect(warnings).toEqual([
      ['cut', 'long', 1],
      ['kept_as_text', 'id', 1],
      ['kept_as_text', 'share', 1],
      ['rounded', 'at', 1],
      ['kept_as_text', 'at', 1],
      ['kept_as_text', 'amount', 1],
    ]);
  });

  test('goes on in another sheet when one is full', async () => {
    const { sheets, warnings } = await written(
      [0, 1, 2, 3].map((n) => ({ n })),
      [{ name: 'n', type: INT }],
      3,
    );
    expect([sheets.map((rows) => rows.join()), warnings]).toEqual([
      ["'n',0,1", "'n',2,3"],
      [['several_sheets', null, 2]],
    ]);
  });
});

test('any text survives a workbook, which can seed another run', async () => {
  const texts = ['a\r\nb', ' _x0041_ ', '\x01\x1f\uffff', '=cmd()', '<&>"'];
  const run = await create({
    config: { seed_config: inline(texts.map((text) => ({ text, n: 0 }))), columns: [losing(1)] },
  });
  const path = join(folderWith(), 'texts.xlsx');
  await run.export(path);
  const again = await create({
    config: { seed_config: { source: { seed_type: 'local', path } }, columns: [losing(1, 'more')] },
  });
  expect((await again.rows()).map(({ text }) => text)).toEqual(texts);
});

test('a fault in the rows ends a workbook with that fault', async () => {
  async function* pages() {
    yield [{ n: 1 }];
    throw new Error('the part is damaged');
  }
  await expect(collect(exportRows(pages(), [{ name: 'n', type: INT }], 'xlsx'))).rejects.toThrow('the part is damaged');
});

describe('columns', () => {
  const df = [
    { id: 'a', label: 'train', review: { useful: { score: 4 }, tags: ['x'] }, formula: '=1' },
    { id: 'b', label: '../Test', review: null, formula: '=2' },
    { id: 'c', label: 'train', review: { useful: { score: 2 }, tags: [] }, formula: 'three' },
  ];
  const chat = {
    name: 'chat',
    processor_type: 'schema_transform',
    template: { messages: [{ role: 'user', content: '{{ id }}' }] },
  };
  const made = () =>
    create({
      config: { seed_config: inline(df), columns: [expression('big', '{{ id | upper }}')], processors: [chat] },
    });

  test('are flattened, or chosen by name or path', async () => {
    const run = await made();
    expect((await exported(run, { flatten: true, columns: ['review', 'id'] })).slice(0, 2)).toEqual([
      { 'review.useful.score': 4, 'review.tags': ['x'], id: 'a' },
      { 'review.useful.score': null, 'review.tags': null, id: 'b' },
    ]);
    expect((await exported(run, { columns: ['review.useful'] }))[0]).toEqual({ 'review.useful': { score: 4 } });
    await expect(exported(run, { columns: ['review.usefull'] })).rejects.toThrow('Did you mean "review.useful"?');
  });

  test("of a schema_transform are its own table's", async () => {
    const run = await made();
    expect((await exported(run, { processor: 'chat' }))[2]).toEqual({ messages: [{ role: 'user', content: 'c' }] });
    await expect(exported(run, { processor: 'chats' })).rejects.toThrow('Did you mean "chat"?');
    await expect(exported(run, { processor: 'chat', account: true })).rejects.toThrow("can't go with processor");
  });

  test('that CSV guards are counted, unless it is raw', async () => {
    const run = await made();
    const file = join(folderWith(), 'out.csv');
    expect((await run.export(file, { columns: ['formula'] })).warnings).toMatchObject([
      { code: 'guarded', column: 'formula', count: 2 },
    ]);
    expect(readFileSync(file, 'utf8')).toBe("formula\n'=1\n'=2\nthree\n");
    expect((await run.export(file, { columns: ['formula'], raw: true })).warnings).toEqual([]);
    expect(readFileSync(file, 'utf8')).toBe('formula\n=1\n=2\nthree\n');
  });

  test('split the rows into a file for each label, from the command line too', async () => {
    const [out, folder] = [(await made()).location!, folderWith()];
    const { stdout, stderr } = await runCli([
      'export',
      out,
      '--out',
      join(folder, 'data.csv'),
      '--split-by',
      'label',
      '--columns',
      'id, formula',
      '--json',
    ]);
    expect(readdirSync(folder).sort()).toEqual(['data._Test.csv', 'data.train.csv']);
    expect(readFileSync(join(folder, 'data.train.csv'), 'utf8')).toBe("id,formula\na,'=1\nc,three\n");
    expect(JSON.parse(stdout)).toMatchObject({ files: { length: 2 }, warnings: [{ count: 2 }] });
    expect(stderr).toContain("2 cells that a spreadsheet would run as a formula got a '");
  });
});

describe('an account', () => {
  const linesOf = async (run: Run, ...names: string[]) =>
    (await exported(run, { account: true })).map((row) => names.map((name) => row[name]));

  test('is in input order after a shuffle, and has the records that were not asked for', async () => {
    const seed_config = inline(numbered(5), { sampling_strategy: 'shuffle', selection_strategy: { start: 1, end: 3 } });
    const run = await create({ num_records: 6, config: { seed_config, columns: [losing(2)] } });
    expect((await linesOf(run, 'id', '_status')).map((line) => line.join(' '))).toEqual([
      'r0 not_requested',
      'r1 produced',
      'r1 produced',
      'r2 failed',
      'r2 failed',
      'r3 produced',
      'r3 produced',
      'r4 not_requested',
    ]);
  });

  test('names the stage that lost or rejected a row, and keeps what earlier stages made', async () => {
    const stages = [
      { name: 'first', config: { seed_config: inline(numbered(4)), columns: [losing(0, 'a')] } },
      {
        name: 'second',
        retry_until: { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' },
        config: { columns: [losing(1, 'b'), expression('ok', '{{ n != 2 }}', 'bool')] },
      },
    ];
    const run = await create({ stages });
    expect(await linesOf(run, 'id', 'a', 'b', '_status', '_stage', '_column')).toEqual([
      ['r0', null, null, 'failed', 'first', 'a'],
      ['r1', 12, null, 'failed', 'second', 'b'],
      ['r2', 6, null, 'rejected', 'second', 'ok'],
      ['r3', 4, 6, 'produced', 'second', null],
    ]);
    expect((await exported(run, { account: true, stage: 'first', columns: ['id'] }))[1]).toEqual({
      id: 'r1',
      _status: 'produced',
      _stage: 'first',
      _column: null,
      _reason: null,
    });
  });

  test('follows a record through reshapes', async () => {
    const df = [
      { id: 'a', team: 't', items: [2, 0, 3] },
      { id: 'b', team: 't', items: [] },
      { id: 'c', team: 't', items: [2, 4] },
    ];
    const reshape = [
      { type: 'explode', column: 'items', as: 'n' },
      { type: 'dedup', columns: ['n'], method: 'exact' },
    ];
    const stages = [
      { name: 'each', reshape, config: { seed_config: inline(df), columns: [losing(0)] } },
      {
        name: 'sum',
        reshape: { type: 'group', by: ['team'], columns: ['out'], as: 'all', on_incomplete: 'keep' },
        config: { columns: [expression('size', '{{ all | length }}')] },
      },
    ];
    const run = await create({ seed_id_column: 'id', stages });
    const lines = async (stage: string, ...names: string[]) =>
      (await exported(run, { account: true, stage })).map((row) =>
        names
          .map((name) => row[name])
          .join(' ')
          .trim(),
      );
    expect(await lines('each', 'id', 'out', '_status')).toEqual([
      'a 6 produced',
      'a  failed',
      'a 4 produced',
      'b  filtered',
      'c  filtered',
      'c 3 produced',
    ]);
    expect((await lines('each', '_reason')).slice(3, 5)).toEqual(['empty', 'duplicate of "a"']);
    expect(await lines('sum', 'id', '_status', 'size')).toEqual([
      'a failed',
      'a grouped',
      'b filtered',
      'c filtered',
      'c grouped',
      'produced 3',
    ]);
  });

  test('of a run that an account seeded keeps both', async () => {
    const run = await create({ config: { seed_config: inline([{ n: 1, _status: 'failed' }]), columns: [losing(0)] } });
    expect(await linesOf(run, '_status_input', '_status')).toEqual([['failed', 'produced']]);
  });

  test('that is misspelt is warned of, and asked of a preview is refused', async () => {
    const job = { config: { seed_config: inline(numbered(2)), columns: [losing(0)] } };
    const { warnings } = await (await create(job)).export(join(folderWith(), 'out.jsonl'), { acount: true } as never);
    expect(warnings).toMatchObject([{ message: expect.stringContaining('Did you mean "account"?') }]);
    await expect(exported(await fanmill.preview(job), { account: true })).rejects.toThrow('needs a stored run');
  });

  test('is sorted through files when it is large', async () => {
    const lines = Array.from({ length: 500 }, (_, n) => `${(n * 7919) % 500}é`);
    expect(await collect(sortLines(Readable.from(lines), 100))).toEqual(lines.toSorted());
  });
});

test('a failure gives the row that a spreadsheet shows for its CSV record', async () => {
  const folder = folderWith({
    'a.csv': 'sep=;\nTitle\nn;text\n1;"two\nlines"\n\n0;x\n0;y\n',
    'b.csv': 'n;text\n1;x\n0;y\n',
  });
  const run = await create({
    config: { seed_config: { source: { seed_type: 'local', path: join(folder, '*.csv') } }, columns: [losing(0)] },
  });
  expect((await run.failures()).map(({ file, file_row }) => `${file} ${file_row}`)).toEqual([
    'a.csv 5',
    'a.csv 6',
    'b.csv 3',
  ]);
});
