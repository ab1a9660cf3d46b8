import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { collect, type Field, float, INT, JSON_TEXT, listOf, STRING, structOf, withinCpuTime } from '#base';
import { InvalidJobError } from '#schema';
import { duckdb, saved, scratch } from '../../test/files.ts';
import { load, loadFile, open, profileOf } from '../../test/seeds.ts';
import { readParquet, writeParquet } from '../index.ts';

async function written(name: string, query: string, options = ''): Promise<string> {
  await duckdb(`copy (${query}) to '${scratch}/${name}' (format parquet${options})`);
  return `${scratch}/${name}`;
}

test.each(['uncompressed', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4'])('%s pages are read', async (codec) => {
  const path = await written(
    `${codec}.parquet`,
    "select i, 'é' || i as s, null::text as none from range(3000) t(i)",
    `, compression ${codec}`,
  );
  expect((await load({ path })).rows).toEqual(Array.from({ length: 3000 }, (_, i) => ({ i, s: `é${i}`, none: null })));
});

test('logical and nested types keep every digit, through to our own files', async () => {
  const cells: [string, string, unknown][] = [
    ['-1.25::decimal(4,2)', 'decimal128(4, 2)', '-1.25'],
    ['123456789012345.678::decimal(18,3)', 'decimal128(18, 3)', '123456789012345.678'],
    ["'-12345678901234567890.123456789'::decimal(38,9)", 'decimal128(38, 9)', '-12345678901234567890.123456789'],
    ["'1969-12-31 23:59:59.123456789'::timestamp_ns", 'timestamp[ns]', '1969-12-31T23:59:59.123456789'],
    ["'2025-01-02 03:04:05.000006+02'::timestamptz", 'timestamp[us, tz=UTC]', '2025-01-02T01:04:05.000006Z'],
    ["'0001-01-01'::date", 'date32[day]', '0001-01-01'],
    ["'23:00:01.5'::time", 'time64[us]', '23:00:01.500000'],
    ["'\\xFF\\x00'::blob", 'binary', '/wA='],
    ['18446744073709551615::ubigint', 'uint64', 18446744073709551615n],
    ['4294967295::uinteger', 'int64', 4294967295],
    ['(-128)::tinyint', 'int64', -128],
    ['2::float', 'double', float(2)],
    ["'00000000-0000-4000-8000-00000000000f'::uuid", 'string', '00000000-0000-4000-8000-00000000000f'],
    ["'b'::enum('a', 'b')", 'string', 'b'],
    ['interval 14 month + interval 90 second', 'string', 'P14M0DT90S'],
    [`'{"n": 9007199254740993}'::json`, 'string', { n: 9007199254740993n }],
    ["map {'constructor': 1.5::decimal(2,1)}", 'string', { constructor: '1.5' }],
    ["[{'a.b': [1, null]}, null]", 'list<element: struct<a.b: list<element: int64>>>', [{ 'a.b': [1, null] }, null]],
  ];
  const query = `select ${cells.map(([sql], index) => `${sql} as c${index}`).join(', ')} union all by name select null as c0`;
  const { rows, types, fields } = await load({ path: await written('types.parquet', query) });
  expect(Object.values(types)).toEqual(cells.map((cell) => cell[1]));
  expect(rows.map(Object.values)).toEqual([cells.map((cell) => cell[2]), cells.map(() => null)]);
  expect(await readParquet(await writeParquet(rows, fields), fields)).toEqual(rows);
});

test('a very long row group is read in runs, in order', async () => {
  const query = 'select i::int as i, [i::int] as nested from range(140000) t(i)';
  const { rows } = await load({ path: await written('long.parquet', query, ', row_group_size 1000000') });
  expect(rows.filter((row, at) => row.i === at && (row.nested as number[])[0] === at)).toHaveLength(140_000);
});

test('files that disagree on a type lose nothing', async () => {
  saved('parts/0.parquet', await writeParquet([{ v: 1 }], [{ name: 'v', type: INT }]));
  saved('parts/1.parquet', await writeParquet([{ v: '1' }], [{ name: 'v', type: STRING }]));
  const { rows, fields } = await load({ path: `${scratch}/parts/*.parquet` });
  expect([rows, fields[0]?.type]).toEqual([[{ v: 1 }, { v: '1' }], JSON_TEXT]);
});

test('a damaged file is named', async () => {
  const bytes = readFileSync(await written('whole.parquet', 'select i from range(100) t(i)'));
  await expect(loadFile('cut.parquet', bytes.subarray(0, 100))).rejects.toThrow(/cut\.parquet: .*cut short/);
  await expect(loadFile('holed.parquet', bytes.fill(0xff, 5, 60))).rejects.toThrow(/holed\.parquet: .*damaged/);
  await expect(loadFile('lfs.parquet', 'version https://git-lfs.github.com/spec/v1\n')).rejects.toThrow('git lfs pull');
});

test('columns whose pages end at different rows are read in step, from any row', async () => {
  const fields: Field[] = [
    { name: 'n', type: INT },
    { name: 'text', type: STRING },
    { name: 'nested', type: listOf(structOf({ a: STRING, b: listOf(INT) })) },
  ];
  const rows = Array.from({ length: 150 }, (_, n) => ({
    n,
    text: n % 7 === 0 ? null : `${n}`.padEnd(50_000, 'é'),
    nested:
      n % 5 === 0 ? null : Array.from({ length: n % 4 }, (_, at) => ({ a: `${n}.${at}`.padEnd(20_000), b: [n, at] })),
  }));
  const path = saved('pages.parquet', await writeParquet(rows, fields));
  expect(await duckdb(`select num_row_groups::int from parquet_file_metadata('${path}')`)).toEqual([[2]]);
  const table = await open({ path });
  const profile = await profileOf(table);
  const pages = await collect(table.read(profile));
  expect(pages.flatMap((page) => page.rows)).toEqual(rows);
  expect(Math.max(...pages.map((page) => page.rows.length))).toBeLessThan(40);
  for (const from of [2, pages.length - 1]) {
    const rest = await collect(table.read(profile, pages[from]!.cursor));
    expect(rest.flatMap((page) => page.rows)).toEqual(pages.slice(from).flatMap((page) => page.rows));
  }
});

test('a page with a damaged run length is refused, wherever it lies', async () => {
  const query = "select i % 3 = 0 as flag, 'v' || (i // 20) as word, [i, null] as list from range(60) t(i)";
  const sound = readFileSync(await written('runs.parquet', query, ', compression uncompressed'));
  const pagesEnd = sound.length - 8 - sound.readUInt32LE(sound.length - 8);
  const messages = new Set<string>();
  for (let at = 4; at < pagesEnd - 5; at++) {
    // A run of a thousand million values.
    const bytes = Buffer.from(sound).fill(Buffer.from('feffffff07', 'hex'), at, at + 5);
    await loadFile('runs.parquet', bytes).catch((error) => {
      expect(error).toBeInstanceOf(InvalidJobError);
      messages.add(error.message);
    });
  }
  expect([...messages]).toContainEqual(expect.stringMatching(/runs\.parquet: .*run of values is longer than its page/));
});

test('decoding that would not end is cut off', () => {
  const spin = () => {
    for (;;);
  };
  expect(() => withinCpuTime(20, spin)).toThrow('takes too long');
  expect(withinCpuTime(5000, () => 7)).toBe(7);
});
