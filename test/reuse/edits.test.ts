import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sum } from '#base';
import { MODEL, sampler, Shelf } from './shelf.ts';

const NAMES = ['c0', 'c1', 'c2', 'c3'];
const SKIPPED = 'v0';

/** With few values, a cell that is run again often comes out the same, or as a skipped one does. */
function replyTo(prompt: string, model: string) {
  const hash = crc32(model + prompt);
  return hash % 23 === 0 ? null : `v${hash % 3}`;
}

const column = fc.record({
  isSampler: fc.constantFrom(false, false, false, true),
  wording: fc.nat(3),
  model: fc.constantFrom('m', 'm', 'other'),
  /** Counts back through the earlier columns, and then the seed's. */
  reads: fc.uniqueArray(fc.nat(3), { minLength: 1, maxLength: 2 }),
  skipsOn: fc.option(fc.nat(5), { freq: 2 }),
  isPresent: fc.constantFrom(true, true, true, false),
});
const record = fc.record({ n: fc.nat(7), x: fc.constantFrom('v0', 'v1'), y: fc.constantFrom('v1', 'v2') });
const shape = fc.record({
  columns: fc.tuple(column, column, column, column),
  seed: fc.array(record, { minLength: 2, maxLength: 6, size: 'max' }),
  extraRows: fc.nat(3),
  isReversed: fc.boolean(),
  batch: fc.integer({ min: 1, max: 5 }),
});
type Shape = ReturnType<typeof shape.generate>['value'];

/** Each edit takes one thing from another random shape. */
const edit = fc.tuple(fc.nat(9), fc.nat(5), shape).map(([kind, at, other]) => (now: Shape): Shape => {
  const field = (['wording', 'model', 'reads', 'skipsOn', 'isPresent', 'isSampler'] as const)[kind];
  if (field)
    return {
      ...now,
      columns: now.columns.with(at % 4, {
        ...now.columns[at % 4]!,
        [field]: other.columns[0][field],
      }) as Shape['columns'],
    };
  if (kind === 6) return { ...now, seed: now.seed.toSpliced(at, 1, ...other.seed.slice(0, 2)) };
  if (kind === 7) return { ...now, seed: now.seed.toReversed() };
  if (kind === 8)
    return { ...now, seed: now.seed.map((row, index) => (index === at ? { ...row, x: other.seed[0]!.x } : row)) };
  return { ...other, columns: now.columns, seed: now.seed };
});

/** The shape as plain facts, for both the job and the checks. */
function spell({ columns, seed, extraRows, ...rest }: Shape, hasId: boolean) {
  const known = ['x', 'y'];
  const made = columns.flatMap(({ isPresent, reads, skipsOn, ...others }, at) => {
    if (!isPresent && at > 0) return [];
    const pick = (index: number) => known.at(-1 - (index % known.length))!;
    const spelt = {
      ...others,
      name: NAMES[at]!,
      reads: reads.map(pick),
      skipsOn: skipsOn === null || others.isSampler ? null : pick(skipsOn),
    };
    known.push(spelt.name);
    return [spelt];
  });
  const records = hasId ? [...new Map(seed.map((row) => [row.n, row])).values()] : seed;
  const requested = Array.from(
    { length: records.length + extraRows },
    (_, position) => records[position % records.length]!,
  );
  return { ...rest, columns: made, records, requested };
}
type Spelt = ReturnType<typeof spell>;
type Column = Spelt['columns'][number];

const promptOf = ({ name, wording, reads }: Column, valueOf: (name: string) => unknown) =>
  [name, ...['n', ...reads].map(valueOf), wording].join(' ');

function jobOf({ columns, records, requested, isReversed, batch }: Spelt, hasId: boolean) {
  const configs = columns.map((one) =>
    one.isSampler
      ? sampler(one.name, 'category', { values: ['v0', 'v1', `w${one.wording}`] })
      : {
          name: one.name,
          column_type: 'llm-text',
          model_alias: one.model,
          prompt: promptOf(one, (name) => `{{ ${name} }}`),
          skip: one.skipsOn && { when: `{{ ${one.skipsOn} == 'v1' }}`, value: SKIPPED },
        },
  );
  return {
    seed_id_column: hasId ? 'n' : null,
    num_records: requested.length,
    run_config: { buffer_size: batch },
    capture_terminal_failures: true,
    config: {
      seed_config: { source: { seed_type: 'df', df: records } },
      model_configs: ['m', 'other'].map((model) => ({ ...MODEL, alias: model, model })),
      columns: isReversed ? configs.toReversed() : configs,
    },
  };
}

/** The model cells of a row that were not skipped, after checking that each holds what its own inputs give. */
function checkRow(columns: Column[], row: Record<string, unknown>) {
  const skipped = new Set<string>();
  const prompts = new Map<string, string>();
  for (const one of columns.filter(({ isSampler }) => !isSampler)) {
    if (one.reads.some((name) => skipped.has(name)) || (one.skipsOn && row[one.skipsOn] === 'v1')) {
      skipped.add(one.name);
      expect(row[one.name]).toBe(one.skipsOn ? SKIPPED : null);
    } else {
      const prompt = promptOf(one, (name) => row[name]);
      expect(row[one.name]).toBe(replyTo(prompt, one.model));
      prompts.set(one.name, `${one.model} ${one.reads.join()} ${prompt}`);
    }
  }
  return prompts;
}

test('after random edits, each cell is what its inputs give, and none that is unchanged is asked for again', async () => {
  const seen = { reused: 0, asked: 0 };
  const history = fc.tuple(
    fc.boolean(),
    shape,
    fc.array(edit, { minLength: 1, maxLength: 4, size: 'max' }),
    fc.array(edit, { minLength: 1, maxLength: 4, size: 'max' }),
  );
  const property = fc.asyncProperty(history, async ([hasId, start, ...edits]) => {
    const shelf = new Shelf();
    shelf.model = replyTo;
    let current = start;
    let before: {
      columns: Column[];
      rows: Map<string, { row: Record<string, unknown>; prompts: Map<string, string> }>;
    } | null = null;
    for (const [step, changes] of [[], ...edits].entries()) {
      current = changes.reduce((now, change) => change(now), current);
      const spelt = spell(current, hasId);
      const job = { ...jobOf(spelt, hasId), ...(before ? { reuse_from: `${step - 1}` } : { random_seed: 1 }) };
      const estimate = before && (await shelf.estimate(job));
      const { rows, asked, terminal_failures, reuse } = await shelf.run(`${step}`, job);
      const lost = new Set(terminal_failures?.map(({ seed_row_index }) => seed_row_index));
      const produced = rows.values();
      const now = new Map();
      const repeats = new Map<string, number>();
      const mayAsk: string[] = [];
      for (const [position, given] of spelt.requested.entries()) {
        const record = hasId ? `${given.n}` : JSON.stringify(given);
        const key = `${record} ${repeats.set(record, (repeats.get(record) ?? 0) + 1).get(record)}`;
        const row = lost.has(position) ? null : produced.next().value!;
        const prompts = row && checkRow(spelt.columns, row);
        const past = before?.rows.get(key);
        if (row) now.set(key, { row, prompts });
        for (const one of spelt.columns) {
          const was = before?.columns.find(({ name }) => name === one.name);
          if (row && past && one.isSampler && was?.isSampler && was.wording === one.wording)
            expect(row[one.name]).toBe(past.row[one.name]);
          // A reply that equals the skip's value can't be told from a skip, once the conditions have changed.
          const isInDoubt = past?.row[one.name] === SKIPPED && was?.skipsOn != null;
          if (!prompts || prompts.get(one.name) !== past?.prompts.get(one.name) || isInDoubt)
            mayAsk.push(`${one.name} ${given.n} `);
        }
      }
      for (const prompt of asked) {
        const at = mayAsk.findIndex((begins) => prompt.startsWith(begins));
        expect(at, prompt).toBeGreaterThanOrEqual(0);
        mayAsk.splice(at, 1);
      }
      for (const { name } of estimate ? spelt.columns : []) {
        expect(estimate?.columns[name]?.to_run).toBeGreaterThanOrEqual(
          asked.filter((prompt) => prompt.startsWith(name)).length,
        );
      }
      seen.reused += sum(Object.values(reuse?.columns ?? {}), ({ reused }) => reused);
      if (before) seen.asked += asked.length;
      before = { columns: spelt.columns, rows: now };
    }
  });
  await fc.assert(property, { seed: 14, unbiased: true, numRuns: Number(process.env.FANMILL_EDITS ?? 25) });
  expect(Math.min(seen.reused, seen.asked)).toBeGreaterThan(50);
});
