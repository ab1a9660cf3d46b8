/** What a seed holds is what the model sees and what comes out. Where that can't be, a warning says so. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { type Field, nearest, STRING, structOf, suggest } from '#base';
import { Fanmill } from '#fanmill';
import { writeParquet } from '#tables';
import { folderWith } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';
import { textColumn } from './support/virtual-run.ts';

const server = await startModelServer();
afterAll(server.close);
const fanmill = new Fanmill({ providers: [server.provider] });
const MODELS = [
  { alias: 'a', model: 'm', provider: server.provider.name, inference_parameters: { max_parallel_requests: 1 } },
];
const expression = (expr: string) => ({ name: 'out', column_type: 'expression', expr });

function jobOver(name: string, content: string | Uint8Array, columns: object[], read_options?: object) {
  const path = join(folderWith(), name);
  writeFileSync(path, content);
  return {
    config: { seed_config: { source: { seed_type: 'local', path, read_options } }, model_configs: MODELS, columns },
  };
}

async function preview(...job: Parameters<typeof jobOver>) {
  server.requests.length = 0;
  const run = await fanmill.preview(jobOver(...job));
  return {
    run,
    records: run.records,
    warnings: run.result.warnings,
    prompts: server.calls.map(({ prompt }) => prompt),
  };
}

const lines = (...rows: object[]) => rows.map((row) => JSON.stringify(row)).join('\n');

describe('a text cell that holds JSON', () => {
  const CELLS = ['"quoted"', '{"a": null}', '[1,  2]', 'true', 'null'];
  const seed = lines(...CELLS.map((cell) => ({ cell })));

  test.each([
    '{{ cell }}',
    '{{ row["cell"] }}',
    '{{ cell | trim }}',
    '{{ "" ~ cell }}',
    '{{ cell or "none" }}',
    '{{ cell | default("none") }}',
    '{{ cell if 1 else "none" }}',
  ])('is as written where a prompt has %s', async (printed) => {
    const { prompts, warnings } = await preview('cells.jsonl', seed, [textColumn('text', `#${printed}`)]);
    expect([prompts, warnings]).toEqual([CELLS.map((cell) => `#${cell}`), []]);
  });

  test('is still its value in an expression, and where a prompt reads into it', async () => {
    const prompt = textColumn('text', '#{{ cell.a }} {% for key in cell %}{{ key }}{% endfor %}');
    const { prompts, records } = await preview('cell.jsonl', lines({ cell: '{"a": true}' }), [
      prompt,
      expression('{{ cell }}'),
    ]);
    expect([prompts, records[0]?.out]).toEqual([['#True a'], "{'a': True}"]);
  });
});

test('a blank cell prints as None, with one warning that counts its rows', async () => {
  const seed = 'id,note\n1,\n2,x\n3,\n';
  const { prompts, warnings } = await preview('blank.csv', seed, [textColumn('text', '#{{ note }} {{ note }}')]);
  expect(prompts).toEqual(['#None None', '#x x', '#None None']);
  expect(warnings).toEqual([
    { code: 'blank_cell', column: 'text', count: 2, message: expect.stringContaining('note is blank') },
  ]);
  const guarded = textColumn('text', '#{{ note or "" }}{% if note %}{{ note }}{% endif %}');
  expect((await preview('blank.csv', seed, [guarded])).warnings).toEqual([]);
});

test('a price with a decimal comma times a count with a thousands point', async () => {
  const { records } = await preview('orders.csv', 'price;count\n9,25;1.500\n', [expression('{{ price * count }}')]);
  expect(records[0]?.out).toBe('13875.0');
});

describe('text that is used as a number', () => {
  const seed = 'name,price,n\na,$9.25,2\nb,$1.00,3\n';

  test.each(['price * 2', 'n * price', 'price + price', 'price | float', 'price | int'])(
    'is counted in %s',
    async (expr) => {
      expect((await preview('prices.csv', seed, [expression(`{{ ${expr} }}`)])).warnings).toEqual([
        { code: 'text_as_number', column: 'out', count: 2, message: expect.stringContaining('uses price as a number') },
      ]);
    },
  );

  test.each(['"-" * n', 'name + price', 'price + " each"', 'price | float(0)', 'price[1:] | float * 2'])(
    'is not seen in %s',
    async (expr) => {
      expect((await preview('prices.csv', seed, [expression(`{{ ${expr} }}`)])).warnings).toEqual([]);
    },
  );
});

describe('objects with different keys', () => {
  const ROWS = [{ calls: [{ name: 'find', query: 'x' }] }, { calls: [{ limit: 2, name: 'list' }] }];
  const columns = [textColumn('text', '#{{ calls }}')];

  test('are noted, with the option that keeps them', async () => {
    const { warnings } = await preview('calls.jsonl', lines(...ROWS), columns);
    expect(warnings.map(({ message }) => message)).toEqual([expect.stringMatching(/"calls".* 2 keys .*json_columns/)]);
    expect(
      (await preview('same.jsonl', lines({ calls: { a: null } }, { calls: { a: 1 } }, { b: 1 }), [expression('x')]))
        .warnings,
    ).toEqual([]);
  });

  test('stay as written under it, in prompts and in an export', async () => {
    const { run, prompts, warnings } = await preview('calls.jsonl', lines(...ROWS), columns, {
      json_columns: ['calls'],
    });
    expect([prompts, warnings]).toEqual([["#[{'name': 'find', 'query': 'x'}]", "#[{'limit': 2, 'name': 'list'}]"], []]);
    const file = join(folderWith(), 'out.jsonl');
    await run.export(file);
    expect(
      readFileSync(file, 'utf8')
        .replace(/,"text":.*/g, '}')
        .trim(),
    ).toBe(lines(...ROWS));
  });
});

test('a Hugging Face image, alone or in a list, reaches the model by its bytes or else by its path', async () => {
  const png = Buffer.from('\x89PNG\r\n\x1a\nimage', 'latin1');
  const path = join(folderWith(), 'cat.png');
  writeFileSync(path, png);
  const image = structOf({ bytes: { kind: 'binary' }, path: STRING });
  const fields: Field[] = [
    { name: 'image', type: image },
    { name: 'more', type: { kind: 'list', item: image } },
  ];
  const held = { bytes: png.toString('base64'), path: 'gone.png' };
  const seed = await writeParquet([{ image: held, more: [{ bytes: null, path }, held] }], fields);
  const multi_modal_context = [{ column_name: 'image' }, { column_name: 'more' }];
  const { records } = await preview('images.parquet', seed, [
    { ...textColumn('text', '#describe'), multi_modal_context },
  ]);
  expect(records).toHaveLength(1);
  expect(JSON.stringify(server.calls[0]?.body).split(`data:image/png;base64,${held.bytes}`)).toHaveLength(4);
});

test('"Did you mean" never offers what was typed', () => {
  expect(nearest('price', ['price', 'prices'])).toBe('prices');
  expect(suggest('price', ['price', 'quantity'])).toBe(' Known: quantity.');
  expect(suggest('Price', ['price'])).toBe(' Did you mean "price"?');
});

test('a job file that is not UTF-8 is read, and the result says in which encoding', async () => {
  const job = "num_records: 1\nconfig:\n  columns:\n    - {name: out, column_type: expression, expr: 'Crème brûlée'}\n";
  const folder = folderWith({ 'job.yaml': Buffer.from(job, 'latin1') });
  const run = await fanmill.create(join(folder, 'job.yaml'), { out: join(folder, 'run') });
  expect(await run.rows()).toEqual([{ out: 'Crème brûlée' }]);
  expect(run.result.warnings).toContainEqual(
    expect.objectContaining({
      code: 'job_note',
      message: expect.stringMatching(/job\.yaml is not UTF-8 and is read as windows-1252/),
    }),
  );
});

test('a run that version 0.1 began goes on with its own copy of a workbook that is now read otherwise', async () => {
  const folder = folderWith();
  cpSync(new URL('fixtures/workbook-run-0.1', import.meta.url), folder, { recursive: true });
  const source = { seed_type: 'local', path: join(folder, 'orders.xlsx') };
  const job = { num_records: 2, config: { seed_config: { source }, columns: [expression('{{ region }} {{ at }}')] } };
  const run = await fanmill.create(job as never, { out: join(folder, 'run'), resume: 'always' });
  expect((await run.rows()).map(({ out }) => out)).toEqual(['North 2025-01-01T18:00:00', 'None 2025-01-02']);
  expect(run.result.warnings).toMatchObject([{ message: expect.stringContaining('goes on with its own copy') }]);
  const fresh = await fanmill.create(job as never, { out: join(folder, 'fresh') });
  expect((await fresh.rows())[1]?.out).toBe('North 2025-01-02T00:00:00');
});
