import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { collect, INT, type PlainValue, STRING } from '#base';
import { MemoryStore } from '#store';
import { saved, scratch } from '../../test/files.ts';
import { load, loadFile, open, profileOf } from '../../test/seeds.ts';
import { workbook } from '../../test/workbook.ts';
import { type Inspection, writeParquet } from '../index.ts';

const ROWS = Array.from({ length: 2500 }, (_, n) => ({ n, text: `é "${n}"\r\nand more` }));
const CSV = `Title\r\nn,text\r\n${ROWS.map(({ n, text }) => `${n},"${text.replaceAll('"', '""')}"\r\n`).join('')}`;
const PARQUET = await writeParquet(ROWS, [
  { name: 'n', type: INT },
  { name: 'text', type: STRING },
]);
const throughJson = (value: PlainValue): PlainValue => JSON.parse(JSON.stringify(value));

/** Stands for a bucket. It hands out bytes in odd amounts, and records where each read began. */
class Bucket extends MemoryStore {
  readonly starts: number[] = [];

  override async *stream(key: string, start = 0, end?: number) {
    this.starts.push(start);
    for await (const chunk of super.stream(key, start, end)) {
      for (let at = 0; at < chunk.length; at += 4099) yield chunk.subarray(at, at + 4099);
    }
  }
}

async function inBucket(name: string, content: string | Uint8Array) {
  const bucket = new Bucket('s3://bucket/seeds');
  await bucket.put(name, content);
  return { bucket, reopen: () => open({ path: `s3://bucket/seeds/${name}` }, { openStore: () => bucket }) };
}

test.each<[string, string | Uint8Array, boolean]>([
  ['utf-8.csv', `\ufeff${CSV}`, true],
  ['windows-1252.csv', Buffer.from(CSV, 'latin1'), true],
  ['utf-16.csv', Buffer.from(`\ufeff${CSV}`, 'utf16le'), true],
  ['packed.csv.gz', gzipSync(CSV), false],
  ['lines.jsonl', ROWS.map((row) => JSON.stringify(row)).join('\r\n'), true],
  ['array.json', JSON.stringify(ROWS, null, 1), true],
  ['part.parquet', PARQUET, false],
  [
    'sheet.xlsx',
    workbook({ Data: [['n', 'text'], ...ROWS.map(({ n, text }) => [{ value: n }, text.replace('\r', '_x000D_')])] }),
    false,
  ],
])('another process goes on with %s from any checkpoint or cursor', async (name, content, seeks) => {
  const { bucket, reopen } = await inBucket(name, content);
  let inspection: Inspection = await (await reopen()).inspect({ shouldPause: () => true });
  expect(inspection.done).toBe(false);
  while (!inspection.done) {
    inspection = await (await reopen()).inspect({
      checkpoint: throughJson(inspection.checkpoint),
      shouldPause: () => true,
    });
  }
  const { profile } = inspection;
  expect(profile).toEqual(await profileOf(await reopen()));
  const pages = await collect((await reopen()).read(profile));
  expect(pages.flatMap((page) => page.rows)).toEqual(ROWS);
  expect(pages).toHaveLength(3);
  bucket.starts.length = 0;
  expect(await collect((await reopen()).read(profile, throughJson(pages[1]!.cursor)))).toEqual(pages.slice(1));
  if (seeks) expect(Math.min(...bucket.starts)).toBeGreaterThan(20_000);
});

test.each([
  ['shifted.csv', 'a,b\r\n', '"😀""\r\n",é\r\n', '1,2,3\r\n', 2],
  ['shifted.jsonl', '\r\n', '{"a":"😀\\"\\\\","b":1}\r\n', '{oops}\r\n', 1],
  ['shifted.json', '[\r\n', '{"a":"😀\\"\\\\","b":1} ,\r\n', '{oops}]', 1],
])('%s counts its lines wherever a block ends', async (name, head, record, bad, lines) => {
  const count = Math.ceil(2 ** 18 / Buffer.byteLength(record)) + 1;
  for (let shift = 0; shift < Buffer.byteLength(record); shift++) {
    const content = ' '.repeat(shift) + head + record.repeat(count) + bad;
    await expect(loadFile(name, content)).rejects.toThrow(`line ${count * lines + 2}: The row`);
  }
});

describe('globs', () => {
  saved('glob [x]/b.CSV', 'n;extra\n2,5;x\n');
  saved('glob [x]/a.csv', 'n\n1\n');
  saved('glob [x]/._a.csv', '\0\0');
  saved('glob [x]/a/deep/c.csv', 'n\n3\n');
  saved('glob [x]/d.jsonl', '{"n": 4}');
  const values = async (glob: string) =>
    (await load({ path: `${scratch}/glob [x]/${glob}` })).rows.map((row) => Number(JSON.stringify(row.n)));

  test('match files in order, as one table typed by all of them', async () => {
    expect(await values('*.csv')).toEqual([1, 2.5]);
    expect(await values('**/*.csv')).toEqual([1, 3, 2.5]);
    expect(await values('?/*/[a-c].csv')).toEqual([3]);
    expect(await values('[!a].csv')).toEqual([2.5]);
    const { rows, notes } = await load({ path: `${scratch}/glob [x]/*.csv` });
    expect(rows.map((row) => row.extra)).toEqual([null, 'x']);
    expect(notes).toContain('b.CSV has columns that earlier files lack');
  });

  test('take other signs as themselves', async () => {
    const names = ['export (1) a.csv', '{a,b}+!@ a.csv', '$a|b^ a.csv'];
    for (const [n, name] of [...names, 'export 1 a.csv', '~$export (1) a.csv'].entries())
      saved(`glob [x]/signs/${name}.txt`, `n\n${n}\n`);
    for (const [n, name] of names.entries()) expect(await values(`signs/${name.replace(' a', '*')}.txt`)).toEqual([n]);
    expect(await values('signs/*(1)*')).toEqual([0]);
  });

  test('that match nothing, or several formats, are refused', async () => {
    await expect(values('*.parquet')).rejects.toThrow('source.path: No file matches');
    await expect(values('a')).rejects.toThrow('There is no file at');
    await expect(values('*')).rejects.toThrow('Narrow the glob to one format');
  });
});

test('a file that changed between the passes is refused', async () => {
  const path = saved('changing.csv', 'a\n1\n');
  const profile = await profileOf(await open({ path }));
  saved('changing.csv', 'a\none\n');
  await expect(collect((await open({ path })).read(profile))).rejects.toThrow('changed while it was being read');
});

test('a cell reaches the files beside the seed and no others', async () => {
  const [inside, outside] = [saved('beside/media/a.png', 'inside'), saved('secret.txt', 'outside')];
  const table = await open({ path: saved('beside/seed.csv', 'a\n1\n') });
  for (const path of ['media/a.png', './media/a.png', 'media\\a.png', inside]) {
    expect(String(await table.readBeside(path))).toBe('inside');
  }
  for (const path of [
    '../secret.txt',
    'media/../../secret.txt',
    outside,
    'absent.png',
    'media',
    '',
    '\0',
    'x'.repeat(300),
  ]) {
    expect(await table.readBeside(path)).toBeNull();
  }
});

test('rows in the job are typed as JSON rows are', async () => {
  const { rows, types } = await load(
    {
      seed_type: 'df',
      df: [
        { ID: 1, at: new Date(0) },
        { ID: 2n ** 60n, tags: ['a'] },
      ],
    },
    { idColumn: 'id' },
  );
  expect(types).toEqual({ id: 'int64', at: 'string', tags: 'list<element: string>' });
  expect(rows).toEqual([
    { id: 1, at: '1970-01-01T00:00:00.000Z', tags: null },
    { id: 2n ** 60n, at: null, tags: ['a'] },
  ]);
  const loop: Record<string, unknown> = {};
  loop.self = loop;
  await expect(load({ seed_type: 'df', df: [{}, loop] })).rejects.toThrow('source.df[1]: A cell is nested');
  await expect(load({ seed_type: 'df', df: [{ run: () => 1 }] })).rejects.toThrow('source.df[0]');
});

describe('a folder of files', () => {
  const path = `${scratch}/notes`;
  saved('notes/b.md', '\ufeffbee\r\n');
  saved('notes/2025/c.md', 'sea');
  saved('notes/a.txt', Buffer.from([0x80]));

  test('gives a row for each, by relative path', async () => {
    expect((await load({ seed_type: 'directory', path, file_pattern: '*.md' })).rows).toEqual([
      {
        source_kind: 'directory_file',
        source_path: `${path}/2025/c.md`,
        relative_path: '2025/c.md',
        file_name: 'c.md',
      },
      { source_kind: 'directory_file', source_path: `${path}/b.md`, relative_path: 'b.md', file_name: 'b.md' },
    ]);
    await expect(load({ seed_type: 'directory', path, file_pattern: '*.MD' })).rejects.toThrow('No file in');
  });

  test('gives their text, in the stated encoding', async () => {
    const contents = (source: object) => load({ seed_type: 'file_contents', path, recursive: false, ...source });
    expect((await contents({ file_pattern: '*.md' })).rows).toMatchObject([
      { source_kind: 'file_contents', content: 'bee\r\n' },
    ]);
    expect((await contents({ encoding: 'cp1252' })).rows.map((row) => row.content)).toEqual(['€', 'bee\r\n']);
    await expect(contents({})).rejects.toThrow(/a\.txt: This is not UTF-8/);
    await expect(contents({ encoding: 'klingon' })).rejects.toThrow('source.encoding');
  });
});
