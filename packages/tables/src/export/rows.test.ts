import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { collect, type Field, FLOAT, float, INT, JSON_TEXT, type Row, STRING } from '#base';
import { duckdb, saved } from '../../test/files.ts';
import { type ExportFormat, exportRows } from '../index.ts';

const FIELDS: Field[] = [
  { name: 'text', type: STRING },
  { name: '2024', type: INT },
  { name: 'share', type: FLOAT },
  { name: 'extra', type: JSON_TEXT },
];
const ROWS: Row[] = [
  { text: 'a, "b"\nc', 2024: 9007199254740993n, share: float(-2), extra: { a: [Number.NaN] } },
  { text: '', 2024: -1, share: Number.NaN, extra: null },
];

async function exported(pages: Row[][], fields: Field[], format: ExportFormat): Promise<Buffer> {
  const chunks = await collect(exportRows(Readable.from(pages), fields, format));
  return Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)));
}

test('JSON Lines is strict JSON with exact numbers, in column order', async () => {
  expect(String(await exported([ROWS, []], FIELDS, 'jsonl'))).toBe(
    '{"text":"a, \\"b\\"\\nc","2024":9007199254740993,"share":-2.0,"extra":{"a":[null]}}\n{"text":"","2024":-1,"share":null,"extra":null}\n',
  );
});

test('CSV quotes what needs it, and tells empty text from null', async () => {
  expect(String(await exported([ROWS], FIELDS, 'csv'))).toBe(
    'text,2024,share,extra\n"a, ""b""\nc",9007199254740993,-2.0,"{""a"":[null]}"\n"",-1,NaN,\n',
  );
});

test('CSV text that a spreadsheet would run is marked as text, and no other', async () => {
  const formulas = ['=1+1', '+A1', '-1+A1', '@SUM(A1)', ' =1', '\t1', '\r1', '＝1'];
  const ordinary = ['-5', '-1.5e3', '+15551234', '-', 'a=b', '00501'];
  const rows = [...formulas, ...ordinary].map((text) => ({ '=name': text }));
  const file = saved('guarded.csv', await exported([rows], [{ name: '=name', type: STRING }], 'csv'));
  const cells = await duckdb(
    `from read_csv('${file}', header = false, auto_detect = false, columns = {a: 'varchar'}, new_line = '\\n')`,
  );
  expect(cells.flat()).toEqual(["'=name", ...formulas.map((text) => `'${text}`), ...ordinary]);
});

test('Parquet is written a row group at a time', async () => {
  const page = Array.from({ length: 1000 }, (_, n) => ({ n }));
  let pagesTaken = 0;
  async function* pages() {
    for (; pagesTaken < 120; pagesTaken++) yield page;
  }
  const chunks: Uint8Array[] = [];
  for await (const chunk of exportRows(pages(), [{ name: 'n', type: INT }], 'parquet')) {
    if (chunks.push(chunk as Uint8Array) === 1) expect(pagesTaken).toBeLessThan(60);
  }
  const file = saved('export.parquet', Buffer.concat(chunks));
  expect(await duckdb(`select count(*)::int, sum(n)::int from '${file}'`)).toEqual([[120_000, 120 * 499_500]]);
});

test('no rows still make a valid file', async () => {
  expect(String(await exported([], FIELDS, 'csv'))).toBe('text,2024,share,extra\n');
  expect(await duckdb(`select text from '${saved('none.parquet', await exported([], FIELDS, 'parquet'))}'`)).toEqual(
    [],
  );
});
