import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  conformRow,
  type Field,
  type FieldType,
  FLOAT,
  float,
  INT,
  integer,
  JSON_TEXT,
  listOf,
  STRING,
  structOf,
  type Value,
} from '#base';
import { arrowTypeName, readParquet, writeParquet } from '../index.ts';
import { duckdb, saved } from '../../test/files.ts';

const names = fc.uniqueArray(fc.constantFrom('a', 'a.b', 'list', 'element', '__proto__', 'constructor', '7', 'é '), {
  maxLength: 4,
});
const text = fc.string({ unit: 'binary', maxLength: 6 });
const SCALARS: [FieldType, fc.Arbitrary<Value>][] = [
  [STRING, fc.oneof(text, fc.constant('\ufeffsame'))],
  [INT, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(integer)],
  [{ kind: 'uint' }, fc.bigInt(0n, 2n ** 64n - 1n).map(integer)],
  [FLOAT, fc.oneof(fc.double(), fc.constantFrom(0, -0, Number.NaN)).map(float)],
  [{ kind: 'bool' }, fc.boolean()],
  [JSON_TEXT, fc.constantFrom<Value>('x', '\ud800', float(2), 2n ** 70n, { a: [1, null] }, [], Number.NaN)],
  [
    { kind: 'date' },
    fc.constantFrom('0001-01-01', '1969-12-31', '2024-02-29', '9999-12-31', '+5881580-07-11', '-0044-03-15'),
  ],
  [{ kind: 'binary' }, fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('base64'))],
  [{ kind: 'time', unit: 'ms', utc: false }, fc.constantFrom('00:00:00', '23:59:59.999')],
  [{ kind: 'time', unit: 'ns', utc: true }, fc.constantFrom('12:00:00.000000001Z')],
  [
    { kind: 'timestamp', unit: 'us', utc: true },
    fc.constantFrom('1969-12-31T23:59:59.999999Z', '9999-12-31T00:00:00Z'),
  ],
  [{ kind: 'timestamp', unit: 'ns', utc: false }, fc.constantFrom('2025-01-02T03:04:05.123456789')],
  [{ kind: 'decimal', precision: 38, scale: 2 }, fc.constantFrom('0.00', '-0.01', `${'9'.repeat(36)}.99`)],
  [{ kind: 'decimal', precision: 2, scale: 0 }, fc.constantFrom('-99', '99')],
];

function fieldsOf(depth: number): fc.Arbitrary<Field[]> {
  return names.chain((all) => fc.tuple(...all.map((name) => typeOf(depth).map((type) => ({ name, type })))));
}

function typeOf(depth: number): fc.Arbitrary<FieldType> {
  const scalar = fc.constantFrom(...SCALARS.map(([type]) => type));
  if (depth === 0) return scalar;
  return fc.oneof(
    scalar,
    typeOf(depth - 1).map(listOf),
    fieldsOf(depth - 1).map((fields): FieldType => ({ kind: 'struct', fields })),
  );
}

function rowOf(fields: Field[]) {
  const entries = fields.map(({ name, type }) => fc.tuple(fc.constant(name), fc.option(valueOf(type))));
  return fc.tuple(...entries).map((all) => conformRow(Object.fromEntries(all), fields));
}

function valueOf(type: FieldType): fc.Arbitrary<Value> {
  if (type.kind === 'list') return fc.array(fc.option(valueOf(type.item)), { maxLength: 3 });
  if (type.kind === 'struct') return rowOf(type.fields);
  return SCALARS.find(([known]) => known === type)![1];
}

test('every type comes back exactly as it was written', async () => {
  const tables = fieldsOf(3).chain((fields) =>
    fc.tuple(fc.constant(fields), fc.array(rowOf(fields), { maxLength: 40, size: 'max' })),
  );
  await fc.assert(
    fc.asyncProperty(tables, async ([fields, rows]) => {
      const bytes = await writeParquet(rows, fields);
      expect(await readParquet(bytes, fields)).toEqual(rows);
      expect(Buffer.compare(await writeParquet(rows, fields), bytes)).toBe(0);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('DuckDB reads the same types and values', async () => {
  const cells: [FieldType, Value, string, string][] = [
    [STRING, 'lone \ud800', 'VARCHAR', 'lone \ufffd'],
    [INT, 2n ** 62n, 'BIGINT', '4611686018427387904'],
    [{ kind: 'uint' }, 2n ** 64n - 1n, 'UBIGINT', '18446744073709551615'],
    [FLOAT, Number.NaN, 'DOUBLE', 'nan'],
    [JSON_TEXT, { a: float(2) }, 'VARCHAR', '{"a":2.0}'],
    [structOf({}), {}, 'VARCHAR', '{}'],
    [{ kind: 'date' }, '1969-07-20', 'DATE', '1969-07-20'],
    [{ kind: 'binary' }, '/wA=', 'BLOB', '\\xFF\\x00'],
    [{ kind: 'time', unit: 'us', utc: false }, '01:02:03.000004', 'TIME', '01:02:03.000004'],
    [{ kind: 'timestamp', unit: 'ms', utc: false }, '2025-01-02T03:04:05.006', 'TIMESTAMP', '2025-01-02 03:04:05.006'],
    [
      { kind: 'decimal', precision: 25, scale: 2 },
      '-12345678901234567890123.45',
      'DECIMAL(25,2)',
      '-12345678901234567890123.45',
    ],
    [
      listOf(structOf({ n: listOf(INT) })),
      [{ n: [1, null] }, null, { n: [] }],
      'STRUCT(n BIGINT[])[]',
      "[{'n': [1, NULL]}, NULL, {'n': []}]",
    ],
  ];
  const fields = cells.map(([type], index) => ({ name: `c${index}`, type }));
  const row = Object.fromEntries(cells.map(([, value], index) => [`c${index}`, value]));
  const file = saved('part.parquet', await writeParquet([row, {}], fields));
  expect(await duckdb(`select typeof(columns(*)) from '${file}' limit 1`)).toEqual([cells.map((cell) => cell[2])]);
  expect(await duckdb(`select columns(*)::varchar from '${file}'`)).toEqual([
    cells.map((cell) => cell[3]),
    cells.map(() => null),
  ]);
  expect(await duckdb(`from '${saved('empty.parquet', await writeParquet([], fields))}'`)).toEqual([]);
});

test('a subset of the fields can be read', async () => {
  const fields = [
    { name: 'a', type: STRING },
    { name: 'b', type: JSON_TEXT },
  ];
  expect(await readParquet(await writeParquet([{ a: 'x', b: [1] }], fields), fields.slice(1))).toEqual([{ b: [1] }]);
});

test('types are named as pyarrow names them', () => {
  const type = structOf({
    tags: listOf(STRING),
    on: { kind: 'date' },
    at: { kind: 'timestamp', unit: 'us', utc: true },
  });
  expect(arrowTypeName(type)).toBe('struct<tags: list<element: string>, on: date32[day], at: timestamp[us, tz=UTC]>');
});
