import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { float, range, toPlain } from '#base';
import { InvalidJobError, LIMITS } from '#schema';
import { duckdb } from '../../test/files.ts';
import { load, loadFile } from '../../test/seeds.ts';

const CLEAN = 'id,title,price\n0E8,"Café, “oak”",9.5\n00501,5 €,10.25\n';
const ROWS = [
  { id: '0E8', title: 'Café, “oak”', price: 9.5 },
  { id: '00501', title: '5 €', price: 10.25 },
];
const divided = (delimiter: string) => CLEAN.replace(/,(?! )/g, delimiter);
const windows1252 = (text: string) =>
  Buffer.from(text.replace('“', '\x93').replace('”', '\x94').replace('€', '\x80'), 'latin1');
const column = async (cells: string[], options?: Parameters<typeof loadFile>[2]) => {
  const { rows, types } = await loadFile('column.csv', `n;v\n${cells.map((cell) => `x;${cell}\n`).join('')}`, options);
  return [types.v, ...rows.map((row) => row.v)];
};

test.each<[string, string | Uint8Array]>([
  ['clean.csv', CLEAN],
  ['CAPITALS.CSV', CLEAN],
  ['semicolons.csv', divided(';')],
  ['decimal commas.csv', divided(';').replaceAll('.', ',')],
  ['tabs.tsv', divided('\t')],
  ['pipes.txt', divided('|')],
  ['spaced.csv', divided(', ')],
  ['spaced but for quotes.csv', divided(', ').replace(', "', ',"')],
  ['rows that end in a comma.csv', CLEAN.replace(/5\n/g, '5,\n')],
  ['preamble.csv', `sep=;\r\n${divided(';')}`],
  ['bom.csv', `\ufeff${CLEAN}`],
  ['utf-16le.csv', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['utf-16be.csv', Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16()],
  ['utf-16 unmarked.csv', Buffer.from(CLEAN, 'utf16le')],
  ['windows-1252.csv', windows1252(CLEAN)],
  ['crlf.csv', CLEAN.replaceAll('\n', '\r\n')],
  ['cr.csv', CLEAN.replaceAll('\n', '\r')],
  ['no last line end.csv', CLEAN.trimEnd()],
  ['title.csv', `Stock list\n${CLEAN}`],
  ['padded title.csv', `Stock list,,\n,,\n${CLEAN}`],
  ['details above.csv', `Stock list\nExported,2025-01-01\n\n${CLEAN}`],
  ['grouped columns.csv', `Item,,Money\n${CLEAN}`],
  ['blank rows.csv', `\n${CLEAN.replaceAll('\n', '\n\n,,\n')}`],
  ['empty columns.csv', CLEAN.replaceAll('\n', ',,\n')],
  ['header spaces.csv', CLEAN.replace('id,title', ' id , title ')],
  ['brackets [1].csv', CLEAN],
  ['packed.csv.gz', gzipSync(CLEAN)],
])('%s reads as the clean file does', async (name, content) => {
  expect((await loadFile(name, content)).rows).toEqual(ROWS);
});

describe('a column takes the type that changes none of its values', () => {
  test.each<[string[], unknown[]]>([
    [
      ['1', '', '-3'],
      ['int64', 1, null, -3],
    ],
    [
      ['9007199254740993', '1'],
      ['int64', 9007199254740993n, 1],
    ],
    [['18446744073709551615'], ['uint64', 18446744073709551615n]],
    [
      ['2', '2.50', '1e-05'],
      ['double', float(2), 2.5, 0.00001],
    ],
    [
      ['TRUE', 'false'],
      ['bool', true, false],
    ],
    [['2024-02-29'], ['date32[day]', '2024-02-29']],
    [
      ['', ''],
      ['string', null, null],
    ],
  ])('%j', async (cells, expected) => expect(await column(cells)).toEqual(expected));

  test.each([
    ['00501', '10001'],
    ['0E8', '1E5'],
    ['1', 'NA'],
    ['+15551234', '1'],
    ['18446744073709551616', '1'],
    ['18446744073709551615', '-1'],
    ['9007199254740993', '0.5'],
    ['0.12345678901234567890123', '1'],
    ['1.5e999', '1'],
    ['2023-02-29', '2024-01-01'],
    ['1.234,5', '2'],
    [' 1', '2'],
  ])('%s beside %s stays text', async (...cells) => expect(await column(cells)).toEqual(['string', ...cells]));

  test('the last row of a long file counts', async () => {
    expect((await column([...Array(5000).fill('7'), '007'])).slice(0, 2)).toEqual(['string', '7']);
  });

  test('an id keeps its text unless it prints back the same', async () => {
    expect(await column(['1.10', '1.1'], { idColumn: 'v' })).toEqual(['string', '1.10', '1.1']);
    expect(await column(['TRUE'], { idColumn: 'v' })).toEqual(['string', 'TRUE']);
    expect(await column(['1', '2'], { idColumn: 'v' })).toEqual(['int64', 1, 2]);
  });

  test('options settle what the file leaves open', async () => {
    await expect(column(['1,234'])).rejects.toThrow(/"v".*read_options\.decimal/);
    expect(await column(['1,234'], { read_options: { decimal: ',' } })).toEqual(['double', 1.234]);
    expect(await column(['1,234'], { read_options: { decimal: '.' } })).toEqual(['string', '1,234']);
    expect(await column(['1.10'], { read_options: { text_columns: ['v'] } })).toEqual(['string', '1.10']);
    await expect(column(['1'], { read_options: { text_columns: ['vv'] } })).rejects.toThrow('Did you mean "v"?');
    await expect(column(['1'], { read_options: { sheet: 'a' } })).rejects.toThrow('source.read_options.sheet');
  });
});

test('a header takes the spelling that the job uses, unless two could be meant', async () => {
  const { types, notes } = await loadFile('names.csv', 'IATA,Airport Name,x,X\na,b,c,d\n', {
    idColumn: 'iata',
    wanted: ['airport_name', ' x'],
  });
  expect(Object.keys(types)).toEqual(['iata', 'airport_name', 'x', 'X']);
  expect(notes).toContain('"IATA" is read as "iata"');
});

test('odd names keep their place, and an unnamed column with data gets a name', async () => {
  const { fields, rows } = await loadFile('odd.csv', ',__proto__,2024\n0,a,b\n');
  expect(fields.map(({ name }) => name)).toEqual(['column0', '__proto__', '2024']);
  expect(Object.getOwnPropertyDescriptor(rows[0], '__proto__')?.value).toBe('a');
});

test('a single column of prose is not divided at its commas', async () => {
  const prompts = ['Hello, world', 'Yes, no, maybe', '"So" she said', 'Fine'];
  expect((await loadFile('prose.csv', `prompt\n${prompts.join('\n')}`)).rows).toEqual(
    prompts.map((prompt) => ({ prompt })),
  );
  expect((await loadFile('prose.csv', 'prompt\nHi, you\nOh, no', { wanted: ['prompt'] })).rows).toEqual([
    { prompt: 'Hi, you' },
    { prompt: 'Oh, no' },
  ]);
});

test('the delimiter is the one that divides the header, whatever the cells hold', async () => {
  const { rows } = await loadFile('tags.csv', `name,tags\n${'x,a|b|c|d\n'.repeat(30)}`);
  expect(rows).toEqual(Array.from({ length: 30 }, () => ({ name: 'x', tags: 'a|b|c|d' })));
  const titled = await loadFile('titled.csv', 'Report, 2024\nname;price\nx;1,5\ny;2,5\n');
  expect(titled.rows.map((row) => row.price)).toEqual([1.5, 2.5]);
});

test('a title is noted, and header_row overrules the guess', async () => {
  expect((await loadFile('title.csv', `Stock\n\n${CLEAN}`)).notes).toContain('the header is on line 3');
  expect((await loadFile('title.csv', `a,b,c\n${CLEAN}`, { read_options: { header_row: 2 } })).rows).toEqual(ROWS);
});

test('a row of units or totals is kept, and pointed out', async () => {
  const { rows, notes } = await loadFile('units.csv', 'item,mass\n,kg\na,1\nb,2\nc,3\nTotal,6\n');
  expect(rows.map((row) => row.mass)).toEqual(['kg', '1', '2', '3', '6']);
  expect(notes).toMatch(/line 6 looks like a row of totals.*\n.*"mass" is kept as text.*line 2/);
});

test('the encoding is judged by the whole file, or given', async () => {
  const late = await loadFile('late.csv', windows1252(`a,b\n${'plain,text\n'.repeat(60_000)}5 €,x\n`));
  expect(late.rows.at(-1)).toEqual({ a: '5 €', b: 'x' });
  expect(late.notes).toContain('is read as Windows-1252');
  const japanese = Buffer.from('612c620a93fa967b8cea2c310a', 'hex');
  expect((await loadFile('japanese.csv', japanese)).notes).toMatch(/not UTF-8 and is read as .*read_options\.encoding/);
  expect((await loadFile('japanese.csv', japanese, { read_options: { encoding: 'shift_jis' } })).rows).toEqual([
    { a: '日本語', b: 1 },
  ]);
});

/** Saves text in a single-byte encoding. */
function encoded(text: string, encoding: string): Buffer {
  const letters = new TextDecoder(encoding).decode(Uint8Array.from(range(0, 256)), { stream: true });
  return Buffer.from(Array.from(text, (letter) => letters.indexOf(letter)));
}

test.each([
  ['windows-1252', 'José Muñoz lives in São Paulo'],
  ['windows-1252', 'It’s “fine” – and the crème brûlée is £5'],
  ['windows-1250', 'To jest bardzo dobry produkt ale przesyłka do Wrocławia się spóźniła'],
  ['windows-1251', 'Это очень хороший товар и он работает'],
])('text in %s is read, with a note that names the encoding', async (encoding, text) => {
  const { rows, notes } = await loadFile('legacy.csv', encoded(`id,text\n1,${text}\n`, encoding));
  expect(rows).toEqual([{ id: 1, text }]);
  expect(notes.toLowerCase()).toContain(`is read as ${encoding}. if letters look wrong, set read_options.encoding`);
});

test('Shift-JIS is read, and UTF-8 needs no note even with a replacement character in it', async () => {
  const japanese = Buffer.from('96bc914f2c8f5a8f8a0a8e52936391be98592c938c8b9e937382cc8d608be682c582b70a', 'hex');
  expect((await loadFile('japanese.csv', japanese)).rows).toEqual([{ 名前: '山田太郎', 住所: '東京都の港区です' }]);
  expect(await loadFile('utf-8.csv', 'a,b\n\ufffd,é\n')).toMatchObject({ rows: [{ a: '\ufffd', b: 'é' }], notes: '' });
});

describe('a file has one decimal mark', () => {
  const read = (text: string, read_options = {}) => loadFile('marks.csv', text, { read_options });

  test('beside decimal commas, points divide thousands', async () => {
    const { rows, notes } = await read('price;count;total\n9,25;1.500;13.875,00\n1,5;20;30\n');
    expect(rows.map((row) => toPlain(row))).toEqual([
      { price: 9.25, count: 1500, total: 13_875 },
      { price: 1.5, count: 20, total: 30 },
    ]);
    expect(notes).toMatch(/"count" 1\.500 is read as 1500.*read_options\.decimal/);
  });

  test('where it uses both, the option must say which', async () => {
    const both = 'price;weight;count\n9,25;2.5;1.500\n';
    await expect(read(both)).rejects.toThrow(/"count" can be read two ways.*read_options\.decimal/);
    expect((await read(both, { decimal: ',' })).rows).toEqual([{ price: 9.25, weight: '2.5', count: 1500 }]);
    expect((await read(both, { decimal: '.' })).rows).toEqual([{ price: '9,25', weight: 2.5, count: 1.5 }]);
  });

  test('where nothing shows it, a semicolon file gets a note and a comma file does not', async () => {
    expect(await read('a;count\nx;1.500\n')).toMatchObject({
      rows: [{ count: 1.5 }],
      notes: expect.stringContaining('read_options.decimal'),
    });
    expect((await read('price,count\n"9,25",1.500\n')).notes).toContain('"count" 1.500 is read as 1.5');
    expect(await read('a,count\nx,1.500\n')).toMatchObject({ rows: [{ count: 1.5 }], notes: '' });
  });
});

test.each<[string, string | Uint8Array, RegExp]>([
  ['a long row', 'a,b\n"1\n1",2\n3,4,5\n', /line 4: The row has 3 cells.*has 2/],
  ['a row that a stray comma shifts', 'a,b,c\n1,x,y\n2,x, y,\n', /line 3: The row has 4 cells/],
  ['a short row', 'a,b,c\r\n1,2,3\r\n\r\n4,5', /line 4: The row has 2 cells/],
  ['a header that is too short', 'a,b\n1,2,3\n4,5,6\n', /line 2: The row has 3 cells/],
  ['an open quote', 'a,b\n1,2\n3,"x\n5,6\n', /line 3: A quote opens/],
  ['a quote closed by the next row', 'a,b\n3,"x\n5,"y"\n', /line 2: A quoted cell/],
  ['a repeated header', 'a,b\n1,2\na,b\n', /line 3: The header is repeated/],
  ['a repeated name', 'a,b,a\n1,2,3\n', /line 1: Two columns are named "a"/],
  ['two delimiters', 'a,b;c\nd,e;f\n', /read_options\.delimiter/],
  ['mixed encodings', Buffer.concat([Buffer.from('a,b\né,1\n'), windows1252('é,2\n')]), /line 3: This is not UTF-8/],
  ['nothing', '\n', /The file is empty/],
  ['cut gzip', gzipSync(CLEAN).subarray(0, 30), /cut short/],
  [
    'gzip that unpacks without end',
    Buffer.concat([gzipSync(CLEAN).subarray(0, -4), Buffer.alloc(4, 0xf0)]),
    /unpacks to more than 1024 MiB/,
  ],
])('%s is refused by name', async (_, content, message) => {
  await expect(loadFile('bad.csv', content)).rejects.toThrow(message);
});

test('a cell may be as large as the limit and no larger', async () => {
  const file = (bytes: number) => loadFile('large.csv', `a,b\n1,2\n3,"${'x'.repeat(bytes)}"\n`);
  expect((await file(LIMITS.cellBytes)).rows[1]?.b).toHaveLength(LIMITS.cellBytes);
  await expect(file(LIMITS.cellBytes + 1)).rejects.toThrow('line 3: The cell "b" is larger than the limit of 32 MiB');
});

test.each([
  ['zipcodes', 'zip_code', 42_049],
  ['birdstrikes', null, 10_000],
  ['airports', 'iata', 3376],
])('%s.csv passes through with every cell intact', async (name, idColumn, count) => {
  const path = `node_modules/vega-datasets/data/${name}.csv`;
  const { rows, fields, notes } = await load({ path }, { idColumn });
  const written = await duckdb(`from read_csv('${path}', all_varchar = true)`);
  const changed = rows.filter((row, at) =>
    fields.some(({ name, type }, index) => {
      const [cell, text] = [toPlain(row[name]!) as string | number | null, written[at]![index]];
      return cell === null || type.kind !== 'float' ? (cell?.toString() ?? null) !== text : cell !== Number(text);
    }),
  );
  expect([rows.length, changed, notes]).toEqual([count, [], '']);
});

test('any table comes back, however it is saved', async () => {
  const cell = fc
    .string({ unit: fc.constantFrom(...Array.from(',;|\t"\r\n é😀a1\\\'')) })
    .map((text) => `${text}x${text}`);
  const saving = fc.record({
    rows: fc.array(fc.record({ first: cell, second: cell, third: cell }), { minLength: 1 }),
    delimiter: fc.constantFrom(...Array.from(',;|\t')),
    lineEnd: fc.constantFrom('\n', '\r\n', '\r'),
    encoding: fc.constantFrom<BufferEncoding>('utf8', 'utf16le'),
    mark: fc.constantFrom('', '\ufeff'),
    quoteAll: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(saving, async ({ rows, delimiter, lineEnd, encoding, mark, quoteAll }) => {
      const quote = (text: string) =>
        quoteAll || /["\r\n]/.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
      const lines = [Object.keys(rows[0]!), ...rows.map(Object.values)].map((cells) =>
        cells.map(quote).join(delimiter),
      );
      expect((await loadFile('any.csv', Buffer.from(mark + lines.join(lineEnd), encoding))).rows).toEqual(rows);
    }),
    { seed: 2, numRuns: 150 },
  );
});

test('any bytes are read or refused, never a crash', async () => {
  const bytes = fc.array(fc.constantFrom(...Buffer.from(',,;\t""\r\n\n a1.-e\0\xe9\xc3\xa9\xff\xfe', 'latin1')), {
    maxLength: 40,
    size: 'max',
  });
  await fc.assert(
    fc.asyncProperty(bytes, async (content) => {
      await loadFile('fuzz.csv', Buffer.from(content)).catch((error) => expect(error).toBeInstanceOf(InvalidJobError));
    }),
    { seed: 3, numRuns: 300 },
  );
});
