import { expect, test } from 'vitest';
import { loadFile } from '../../test/seeds.ts';
import { type Cell, workbook } from '../../test/workbook.ts';

const date = (value: number): Cell => ({ attributes: 's="1"', value });
const TABLE: Cell[][] = [
  ['id', 'name'],
  ['00501', ' Holtsville '],
];
const ROWS = [{ id: '00501', name: ' Holtsville ' }];

test('a sheet reads as its CSV export would', async () => {
  const { rows, types, notes } = await loadFile(
    'stock.XLSX',
    workbook({
      Stock: [
        ['Stock list'],
        [],
        [null, ' sku ', 'price', 'count', 'new', 'listed', 'seen', 'opens'],
        [
          null,
          '0E8',
          { value: '0.10000000000000001' },
          { value: '9007199254740993' },
          { attributes: 't="b"', value: 1 },
          date(45658),
          date(45658.52427083333),
          date(0.375),
        ],
        [],
        [null, 'NA', { attributes: 't="e"', value: '#N/A' }],
      ],
    }),
  );
  expect(rows).toEqual([
    {
      sku: '0E8',
      price: 0.1,
      count: 9007199254740993n,
      new: true,
      listed: '2025-01-01',
      seen: '2025-01-01T12:34:57',
      opens: '09:00:00',
    },
    { sku: 'NA', price: null, count: null, new: null, listed: null, seen: null, opens: null },
  ]);
  expect(types.listed).toBe('date32[day]');
  expect(notes).toMatch(/#N\/A.*\n.*header is on line 3/);
});

test('the sheet is the only table, the one with the columns of the job, or the one named', async () => {
  expect((await loadFile('cover.xlsx', workbook({ Empty: [], About: [['Read me']], Data: TABLE }))).rows).toEqual(ROWS);
  const two = workbook({
    Other: [
      ['a', 'b'],
      ['c', 'd'],
    ],
    Data: TABLE,
  });
  await expect(loadFile('two.xlsx', two)).rejects.toThrow(/"Other", "Data"\. Set read_options\.sheet/);
  expect((await loadFile('two.xlsx', two, { idColumn: 'id' })).rows).toEqual(ROWS);
  expect((await loadFile('two.xlsx', two, { read_options: { sheet: 'Data' } })).rows).toEqual(ROWS);
  await expect(loadFile('two.xlsx', two, { read_options: { sheet: 'data' } })).rejects.toThrow('Did you mean "Data"?');
});

test('a workbook that would not fit in memory is refused before it is unpacked', async () => {
  const corner = workbook({ Data: '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>' });
  await expect(loadFile('corner.xlsx', corner)).rejects.toThrow('unpacks to more than the limit');
  const large = workbook({ Data: TABLE });
  large.writeUInt32LE(2 ** 31, large.indexOf('PK\x01\x02') + 24);
  await expect(loadFile('large.xlsx', large)).rejects.toThrow('unpacks to more than the limit');
});

test('a damaged or old workbook says how to save it', async () => {
  await expect(loadFile('cut.xlsx', workbook({ Data: TABLE }).subarray(0, 200))).rejects.toThrow('Save it again');
  await expect(loadFile('old.xls', Buffer.from('d0cf11e0a1b11ae1', 'hex'))).rejects.toThrow('Save it as .xlsx');
});

const styled = (style: number, value: number): Cell => ({ attributes: `s="${style}"`, value });

test('a date with a time is a timestamp, and a duration keeps its hours', async () => {
  const Data = [
    ['at', 'opens', 'took', 'summed'],
    [date(45658.75), styled(3, 0.375), styled(2, 26 / 24), styled(3, 1.5)],
    [date(45659), styled(3, 0), styled(2, -1 / 48), styled(3, 0.5)],
  ];
  const { rows, types, notes } = await loadFile('times.xlsx', workbook({ Data }));
  expect(types).toEqual({ at: 'timestamp[ms]', opens: 'time32[ms]', took: 'string', summed: 'string' });
  expect(rows.map(Object.values)).toEqual([
    ['2025-01-01T18:00:00', '09:00:00', '26:00:00', '36:00:00'],
    ['2025-01-02T00:00:00', '00:00:00', '-00:30:00', '12:00:00'],
  ]);
  expect(notes).toBe('');
});

test('a merged cell has its value in each row, and a heading stays in its column', async () => {
  const Data = [
    ['region', 'city', 'note'],
    ['North', 'Oslo', 'a'],
    [null, 'Bergen'],
    [],
    ['South'],
    [null, 'Rome, both'],
  ];
  const { rows, notes } = await loadFile('merged.xlsx', workbook({ Data }, ['A2:A4', 'A5:C5', 'B6:C6']));
  expect(rows.map(Object.values)).toEqual([
    ['North', 'Oslo', 'a'],
    ['North', 'Bergen', null],
    ['South', null, null],
    [null, 'Rome, both', 'Rome, both'],
  ]);
  expect(notes).toContain('"region", a merged cell\'s value is repeated in 1 more cell');
});

test('a header of two rows gives the names of the lower, and those merged into it', async () => {
  const Data = [
    ['id', 'Item'],
    [null, 'name', 'size'],
    ['a', 'b', 'c'],
  ];
  const { rows, notes } = await loadFile('header.xlsx', workbook({ Data }, ['A1:A2', 'B1:C1']), { idColumn: 'id' });
  expect(rows).toEqual([{ id: 'a', name: 'b', size: 'c' }]);
  expect(notes).toContain('merged over the rows 1 to 2');
});

test('formulas without results and numbers that show zeros are noted, and an empty result is not', async () => {
  const [bare, empty] = [
    { formula: 'A2*2', value: '' },
    { attributes: 't="str"', formula: '""', value: '' },
  ];
  const Data = [
    ['zip', 'twice', 'blank'],
    [styled(4, 501), bare, empty],
    [styled(4, 502), bare, empty],
  ];
  const { notes } = await loadFile('formulas.xlsx', workbook({ Data }));
  expect(notes.split('\n')).toEqual([
    expect.stringMatching(/"zip" has 2 numbers whose format shows zeros/),
    expect.stringMatching(/"twice" has 2 formulas without a calculated result.*recalculate it and save it/),
  ]);
});

test("a workbook's own numbers are the same under either decimal mark", async () => {
  const Data = [
    ['n', 'typed'],
    [{ value: 1.234 }, '9,25'],
  ];
  expect((await loadFile('n.xlsx', workbook({ Data }), { read_options: { decimal: ',' } })).rows).toEqual([
    { n: 1.234, typed: 9.25 },
  ]);
});

test('a point that was typed as text may mark thousands, and is noted', async () => {
  const Data = [
    ['typed', 'n'],
    ['1.500', { value: 1.234 }],
  ];
  expect((await loadFile('n.xlsx', workbook({ Data }))).notes).toMatch(
    /^In the column "typed" 1\.500 is read as 1\.5\..*decimal.*$/,
  );
});

test('text is joined from its runs, with its escapes and without its phonetic guide', async () => {
  const runs = '<r><t>a&amp;&#x1F600;</t></r><r><t xml:space="preserve"> _x005F_x000D_</t></r><rPh><t>guide</t></rPh>';
  const Data = `<row><c t="str"><v>text</v></c></row><row><c t="inlineStr"><is>${runs}</is></c></row>`;
  expect((await loadFile('runs.xlsx', workbook({ Data }))).rows).toEqual([{ text: 'a&😀 _x000D_' }]);
});
