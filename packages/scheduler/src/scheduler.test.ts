import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Row } from '#base';
import { CellError, Interrupted } from '#schema';
import { orderFillers, type RowEnd, runRows, type Filler, Window } from './index.ts';

const tick = () => new Promise((resolve) => setImmediate(resolve));
const lost = (transient = false) => new CellError('custom_error', 'lost', { transient });

function base(name: string, requires: string[] = []) {
  return { name, outputs: [name], requires, waitsFor: [], propagatesSkip: true, skipWhen: null, skipValue: null };
}

function cell(name: string, requires: string[], work: (row: Row) => unknown = () => {}): Filler<null> {
  return { ...base(name, requires), mode: 'cell', generate: async (row) => (await work(row), { [name]: 1 }) };
}

function group(name: string, requires: string[], size: number, work: (rows: Row[]) => unknown): Filler<null> {
  const generate = async (rows: Row[]) => (await work(rows), rows.map(() => ({ [name]: 1 })));
  return { ...base(name, requires), mode: 'group', size, generate };
}

async function schedule(
  fillers: Filler<null>[],
  count: number,
  { window = new Window(100), abort = new AbortController() } = {},
) {
  const rows: Row[] = Array.from({ length: count }, (_, n) => ({ n }));
  const ends: RowEnd[] = [];
  const faults: unknown[] = [];
  let open = 0;
  await runRows({
    fillers,
    rows,
    window,
    abort: abort.signal,
    mayBegin: () => true,
    beginCell: () => (open++, null),
    endCell: () => {
      open--;
    },
    endRow(row, end) {
      expect(ends[row]).toBeUndefined();
      ends[row] = end;
    },
    onFault: (error) => faults.push(error),
  });
  return { rows, faults, open, ends: ends.map((end) => (end.state === 'failed' ? end.column : end.state)) };
}

test('a cell waits only for its own row', async () => {
  const slow = new AbortController();
  const first = cell('a', [], ({ n }) => n === 0 && new Promise((resolve) => (slow.signal.onabort = resolve)));
  const { ends } = await schedule([first, cell('b', ['a'], ({ n }) => n === 2 && slow.abort())], 3);
  expect(ends).toEqual(['done', 'done', 'done']);
});

test('a row that a free cell dooms starts no cell that costs', async () => {
  const paid: unknown[] = [];
  const compute = ({ n }: Row) => {
    if (n === 1) throw lost();
    return 1;
  };
  const { ends } = await schedule(
    [cell('a', [], ({ n }) => paid.push(n)), { ...base('b'), mode: 'instant', compute }],
    3,
  );
  expect([ends, paid]).toEqual([
    ['done', 'b', 'done'],
    [0, 2],
  ]);
});

test('a passing fault earns two salvage rounds, after the rest of the batch', async () => {
  const tries: unknown[] = [];
  const flaky = cell('a', [], ({ n }) => {
    tries.push(n);
    if (n === 0 || (n === 1 && tries.length < 6)) throw lost(true);
  });
  const { ends } = await schedule([flaky], 3, { window: new Window(1) });
  expect([ends, tries]).toEqual([
    ['a', 'done', 'done'],
    [0, 1, 2, 0, 1, 0, 1],
  ]);
});

test('a whole-batch filler gets the living rows in order, salvaged ones included', async () => {
  const given: unknown[] = [];
  let stumbles = 1;
  const first = cell('a', [], ({ n }) => {
    if (n === 2 || (n === 0 && stumbles-- > 0)) throw lost(n === 0);
  });
  await schedule([first, group('b', ['a'], Infinity, (rows) => given.push(rows.map(({ n }) => n)))], 4);
  expect(given).toEqual([[0, 1, 3]]);
});

test('a skip spreads to the fillers that read the cell, unless they opt out', async () => {
  const fillers = [
    { ...cell('a', []), outputs: ['a', 'extra'], skipWhen: () => true, skipValue: 'none' },
    cell('b', ['extra']),
    { ...cell('c', ['a']), propagatesSkip: false },
  ];
  expect((await schedule(fillers, 1)).rows).toEqual([{ n: 0, a: 'none', extra: null, b: null, c: 1 }]);
});

test("an error that is not the row's own cancels it, and only a real fault is reported", async () => {
  const errors = [new Interrupted(), new TypeError('bug')];
  const { ends, faults } = await schedule([cell('a', [], ({ n }) => Promise.reject(errors[Number(n)]))], 2);
  expect([ends, faults]).toEqual([['cancelled', 'cancelled'], [errors[1]]]);
});

test('an abort cancels what is open, and frees the window for another batch', async () => {
  const [window, abort] = [new Window(2), new AbortController()];
  const stuck = schedule([cell('a', [], ({ n }) => n !== 0 && new Promise(() => {}))], 4, { window, abort });
  const next = schedule([cell('a', [])], 1, { window });
  await tick();
  abort.abort();
  expect((await stuck).ends).toEqual(['done', 'cancelled', 'cancelled', 'cancelled']);
  expect((await next).ends).toEqual(['done']);
});

test('batches that share a window keep within it together', async () => {
  const window = new Window(3);
  let [busy, peak] = [0, 0];
  const filler = cell('a', [], async () => {
    peak = Math.max(peak, ++busy);
    await tick();
    busy--;
  });
  await Promise.all([10, 0, 10].map((rows) => schedule([filler], rows, { window })));
  expect(peak).toBe(3);
});

test('any graph ends every row and every cell once, however narrow the window', async () => {
  const node = fc.record({
    size: fc.constantFrom(1, 1, 2, 5, Infinity),
    inputs: fc.nat(63),
    failsOn: fc.nat(30),
    transient: fc.boolean(),
  });
  const property = fc.asyncProperty(
    fc.array(node, { maxLength: 6 }),
    fc.nat(12),
    fc.integer({ min: 1, max: 4 }),
    async (nodes, count, width) => {
      const fillers = nodes.map(({ size, inputs, failsOn, transient }, at) => {
        const requires = [...Array(at).keys()].filter((input) => inputs & (1 << input)).map((input) => `t${input}`);
        const work = (rows: Row[]) => {
          expect(rows.every((row) => requires.every((name) => row[name] === 1))).toBe(true);
          if (rows.some(({ n }) => n === failsOn)) throw lost(transient);
        };
        return size === 1 ? cell(`t${at}`, requires, (row) => work([row])) : group(`t${at}`, requires, size, work);
      });
      const { rows, ends, faults, open } = await schedule(fillers, count, { window: new Window(width) });
      expect([Object.keys(ends).length, faults, open]).toEqual([count, [], 0]);
      expect(ends).not.toContain('cancelled');
      rows.forEach((row, at) => expect(fillers.every(({ name }) => name in row)).toBe(ends[at] === 'done'));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('fillers are ordered by their inputs, and a cycle is named', () => {
  expect(orderFillers([base('b', ['a', 'seed']), base('a')])).toMatchObject({
    ordered: [{ name: 'a' }, { name: 'b' }],
  });
  expect(orderFillers([base('in', ['a']), base('a', ['b']), base('b', ['a'])])).toEqual({ cycle: ['a', 'b', 'a'] });
});
