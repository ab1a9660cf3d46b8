import { describe, expect, test } from 'vitest';
import { collect, FLOAT, type Field, INT, listOf, randomAt, range, type Row, STRING } from '#base';
import { parseWith, reshapeSchema } from '#schema';
import { MemoryStore } from '#store';
import { compileReshape, readPages, replay, runIntake, type Source, type StepRecord, Workspace } from './index.ts';

const FIELDS: Field[] = [
  { name: 'text', type: STRING },
  { name: 'kind', type: STRING },
  { name: 'n', type: INT },
  { name: 'vector', type: listOf(FLOAT) },
];

const sourceOf = (rows: Row[], first = 0): Source => [
  async function* () {
    yield rows.map((row, at) => ({
      row,
      origin: { source_row_index: first + at, seed_record_id: first + at, path: [] },
    }));
  },
];

/** Runs an intake with every task in a process of its own, as it were: last first, and from results that were stored. */
async function reshape(
  step: object,
  rows: Row[],
  {
    batchRows = 1000,
    seed = 1,
    against = [] as Row[],
    after = { store: new MemoryStore(), records: [] as StepRecord[] },
  } = {},
) {
  const { store, records: before } = after;
  const compiled = compileReshape(parseWith(reshapeSchema, step), {
    fields: FIELDS,
    isOpen: false,
    earlier: [],
    path: 'reshape',
  });
  const first = before[0]?.rowsIn ?? 0;
  const intake = {
    store,
    batchRows,
    before,
    rows: sourceOf(rows, first),
    lostBefore: [],
    against: () => sourceOf(against),
  };
  const history: unknown[][] = [];
  let widest = 0;
  for (;;) {
    const next = replay(runIntake(compiled, { ...intake, random: () => [seed, 0] }), history);
    if (next.done) {
      const { records } = next.value;
      const read = async (pages) => (await collect(readPages(store, pages))).flat();
      const [made, filtered, lost] = [
        await read(next.value.rows),
        await read(records[0].filtered),
        await read(records[0].lost),
      ];
      return { rows: made.map(({ row }) => row), filtered, lost, widest, records, store };
    }
    const results: unknown[] = [];
    for (let task = next.value.tasks - 1; task >= 0; task--) {
      results[task] = await next.value.run(
        task,
        new Workspace(store, `${first}/${history.length}.${task}.`, batchRows),
      );
    }
    widest = Math.max(widest, results.length);
    history.push(JSON.parse(JSON.stringify(results)));
  }
}

const NEAR = { type: 'dedup', columns: 'text', method: 'near' };
const ofTexts = (texts: (string | null)[]) => texts.map((text) => ({ text }));
const many = <T>(count: number, make: (n: number) => T) => Array.from(range(0, count), make);
const countsOf = (labels: unknown[]) =>
  Object.fromEntries([...new Set(labels)].map((label) => [label, labels.filter((one) => one === label).length]));

/** Made-up words, the same for the same number. */
function prose(number: number, words: number) {
  const random = randomAt([7, 0], number);
  return many(words, () =>
    many(3 + Math.floor(random() * 5), () => String.fromCharCode(97 + random() * 26)).join(''),
  ).join(' ');
}

function vector(number: number, noise = 0) {
  const [random, other] = [randomAt([8, 0], number), randomAt([9, 0], number)];
  return many(48, () => random() - 0.5 + noise * (other() - 0.5));
}

test.each([
  { type: 'group', by: 'kind', columns: 'n', as: 'members', max_rows: 7 },
  { type: 'dedup', columns: ['kind', 'text'] },
  NEAR,
  { type: 'dedup', columns: 'vector', method: 'embedding' },
  { type: 'split', as: 'part', fractions: { a: 0.6, b: 0.3, c: 0.1 }, stratify_by: 'kind', group_by: 'text' },
])('$type $method gives the same rows in one task as in many', async (step) => {
  const rows = many(150, (n) => ({
    n,
    kind: `k${n % 4}`,
    text: prose(n % 60, 8) + (n > 130 ? 's' : ''),
    vector: vector(n % 70, n / 500),
  }));
  const [whole, spread] = [await reshape(step, rows), await reshape(step, rows, { batchRows: 3 })];
  expect([whole.widest, spread.widest > 10]).toEqual([1, true]);
  expect([spread.rows, spread.filtered]).toEqual([whole.rows, whole.filtered]);
  expect(whole.rows).not.toEqual(rows);
});

describe('near', () => {
  const long = prose(1, 120);
  const chinese = [...range(0, 400)].map((n) => String.fromCharCode(0x4e00 + ((n * n * 31) % 2000))).join('');

  // biome-ignore format: one line for each case
  test.each([
    ['case, accents and punctuation', 'Café  Müller!', 'cafe muller'],
    ['a short form', 'Harbour Grill, 12 Main Street, Springfield', 'Harbour Grill, 12 Main St., Springfield'],
    ['a slip', 'Katherine Johansson, 48 Alder Road, Leeds', 'Katherine Johanson, 48 Alder Raod, Leeds'],
    ['the order of words', 'Johansson, Katherine; 48 Alder Road', 'Katherine Johansson, 48 Alder Road'],
    ['a word added to a question', 'Why does the Bay of Fundy have such high tides?', 'Why does the Bay of Fundy have such very high tides?'],
    ['an ending of a long text', long, `${long.slice(0, -80)} ${prose(2, 12)}`],
    ['a part of a long text without spaces', chinese, `${chinese.slice(0, 200)}潮汐${chinese.slice(230)}`],
  ])('merges rows that differ by %s', async (_, first, second) => {
    const { rows, filtered } = await reshape(NEAR, ofTexts([first, 'something else', second]));
    expect(rows).toEqual(ofTexts([first, 'something else']));
    expect(filtered).toMatchObject([{ cause: 'duplicate', origin: { seed_record_id: 2 }, match: { seed_record_id: 0 } }]);
  });

  // biome-ignore format: one line for each case
  test.each([
    ['one frame with another word', ['What is the capital of France?', 'What is the capital of Spain?']],
    ['one frame with other numbers', ['What is 12 + 30?', 'What is 12 + 31?', 'Invoice 1001 for Acme Limited', 'Invoice 1002 for Acme Limited']],
    ['short names', ['John Smith', 'Joan Smith', 'Anna', 'Hanna']],
    ['nothing to compare', [null, null, '', ' ']],
    ['long texts that share only their letters', [prose(3, 3000), prose(4, 3000)]],
    ['a template that all share', many(40, (n) => `Please write a short and friendly answer to the customer who says: ${prose(n, 3)}`)],
  ])('keeps apart %s', async (_, texts) => {
    expect((await reshape(NEAR, ofTexts(texts))).filtered).toEqual([]);
  });

  test('removes a row only for one that stays, so a chain of small changes is not one cluster', async () => {
    const words = prose(5, 140).split(' ');
    const texts = [0, 20, 40].map((start) => words.slice(start, start + 100).join(' '));
    const { rows } = await reshape({ ...NEAR, threshold: 0.5 }, ofTexts(texts));
    expect(rows).toEqual(ofTexts([texts[0], texts[2]]));
  });

  test('leaves one of hundreds of copies', async () => {
    const copies = many(400, (n) => `${prose(6, 9)}${n % 2 ? '' : '!'}`);
    expect((await reshape(NEAR, ofTexts(copies), { batchRows: 50 })).rows).toEqual(ofTexts([copies[0]]));
  });
});

test('embedding finds what comparing all pairs finds, and passes over rows with no vector', async () => {
  const rows = [
    ...many(300, (n) => vector(n)),
    ...many(60, (n) => vector(n, n < 30 ? 0.25 : 0.9)),
    null,
    null,
    many(48, () => 0),
  ];
  const { filtered } = await reshape(
    { type: 'dedup', columns: 'vector', method: 'embedding' },
    rows.map((one) => ({ vector: one })),
  );
  const dot = (a: number[], b: number[]) => a.reduce((sum, value, at) => sum + value * b[at], 0);
  const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
  expect(
    filtered.map(({ origin, match, similarity }) => [origin.seed_record_id, match.seed_record_id, similarity]),
  ).toEqual(many(30, (n) => [300 + n, n, expect.closeTo(cosine(vector(n), vector(n, 0.25)), 3)]));
});

test('against removes the rows that match the other table, and leaves those that only match each other', async () => {
  const [secret, free] = [prose(1, 10), prose(2, 10)];
  const step = { ...NEAR, against: { seed_type: 'df', df: [] } };
  const { rows, filtered } = await reshape(step, ofTexts([free, `${secret}.`, free]), {
    against: ofTexts(['other', secret]),
  });
  expect(rows).toEqual(ofTexts([free, free]));
  expect(filtered).toMatchObject([{ cause: 'against', match: { source_row_index: 1 }, similarity: 1 }]);
});

describe('split', () => {
  const SPLIT = { type: 'split', as: 'part', fractions: { train: 0.7, dev: 0.2, test: 0.1 } };
  const parts = ({ rows }: { rows: Row[] }) => rows.map(({ part }) => part);

  test('is exact, in the whole and in each stratum, and follows the random seed', async () => {
    const rows = many(200, (n) => ({ kind: n < 150 ? 'common' : 'rare' }));
    const labels = parts(await reshape({ ...SPLIT, stratify_by: 'kind' }, rows));
    expect(countsOf(labels)).toEqual({ train: 140, dev: 40, test: 20 });
    expect(countsOf(labels.slice(150))).toEqual({ train: 35, dev: 10, test: 5 });
    expect(parts(await reshape({ ...SPLIT, stratify_by: 'kind' }, rows, { seed: 2 }))).not.toEqual(labels);
  });

  test('stays exact over strata that are each too small to be divided', async () => {
    const labels = parts(
      await reshape(
        { ...SPLIT, stratify_by: 'n' },
        many(100, (n) => ({ n: n >> 1 })),
      ),
    );
    expect(countsOf(labels)).toEqual({ train: 70, dev: 20, test: 10 });
  });

  test('never divides a group, and fills up with the small ones', async () => {
    const rows = [30, 20, 10, 9, 8, 7, 6, 4, 2, 2, 1, 1].flatMap((size, n) => many(size, () => ({ n })));
    const split = await reshape({ ...SPLIT, group_by: 'n' }, rows);
    expect(new Set(split.rows.map(({ n, part }) => `${n} ${part}`)).size).toBe(12);
    expect(countsOf(parts(split))).toEqual({ train: 70, dev: 20, test: 10 });
  });

  test('gives later rows the label of their group, and keeps the proportions with the rest', async () => {
    const step = { ...SPLIT, group_by: 'n' };
    const first = await reshape(
      step,
      many(20, (n) => ({ n })),
    );
    const second = await reshape(
      step,
      many(30, (n) => ({ n: n + 15 })),
      { after: first },
    );
    expect(parts(second).slice(0, 5)).toEqual(parts(first).slice(15));
    expect(countsOf([...parts(first), ...parts(second)])).toEqual({ train: 35, dev: 10, test: 5 });
  });

  test('warns of a label that no row got', async () => {
    const { records } = await reshape(
      SPLIT,
      many(4, (n) => ({ n })),
    );
    expect(records[0].warnings).toMatchObject([{ code: 'empty_split', message: expect.stringContaining('"test"') }]);
  });
});

test('a group over the limit is lost alone, and max_rows divides it', async () => {
  const text = 'x'.repeat(12 * 2 ** 20);
  const rows = [...many(3, (n) => ({ kind: 'huge', n, text })), { kind: 'small', n: 3, text: '' }];
  const step = { type: 'group', by: 'kind', columns: 'text', as: 'members' };
  const whole = await reshape(step, rows);
  expect(whole.rows).toEqual([{ kind: 'small', members: [{ text: '' }] }]);
  expect(whole.lost).toMatchObject([{ failure_kind: 'too_large', origin: { group_key: { kind: 'huge' } } }]);
  const divided = await reshape({ ...step, max_rows: 10 }, rows);
  expect(divided.rows.map(({ kind, members }) => [kind, members.length])).toEqual([
    ['huge', 2],
    ['huge', 1],
    ['small', 1],
  ]);
});
