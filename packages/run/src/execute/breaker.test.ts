import { expect, test } from 'vitest';
import { randomAt, range } from '#base';
import type { Column } from '#columns';
import type { CellEnd } from '#scheduler';
import { CellError, runConfigSchema } from '#schema';
import { MemoryStore } from '#store';
import { Breaker } from './breaker.ts';

const failure = () => new CellError('provider_rejected', 'HTTP 400');
const ERRORS = Array.from({ length: 1000 }, failure);
let drawn = 0;
const anotherFailure = () => ERRORS[drawn++ % ERRORS.length];

function breakerOf(config = {}, columns: object[] = [{ mode: 'cell' }]) {
  const trips: string[] = [];
  const named = columns.map((column, at) => ({ name: `c${at}`, ...column }) as Column);
  const breaker = new Breaker(named, runConfigSchema.parse(config), ({ message }) => trips.push(message));
  const count = (end: CellEnd, column = 0) => breaker.end(column, breaker.begin(column), end);
  /** How many of these cells it takes to trip it. */
  const tripsAfter = (ends: (cell: number) => CellEnd, most = 1000) =>
    [...range(1, most + 1)].find((cell) => (count(ends(cell)), trips.length > 0));
  return { breaker, trips, count, tripsAfter };
}

test.each([0.1, 0.5])('a million cells that fail at a rate of %s never trip it', (rate) => {
  const random = randomAt([1, 2], 0);
  expect(breakerOf().tripsAfter(() => (random() < rate ? anotherFailure() : 'done'), 1e6)).toBeUndefined();
});

test('nor do they when every failure comes back before any success', () => {
  const random = randomAt([3, 4], 0);
  const { breaker, trips } = breakerOf();
  for (const _wave of range(0, 1000)) {
    const cells = Array.from({ length: 1000 }, () => ({ ticket: breaker.begin(0), fails: random() < 0.1 }));
    for (const { ticket, fails } of cells) if (fails) breaker.end(0, ticket, anotherFailure());
    for (const { ticket, fails } of cells) if (!fails) breaker.end(0, ticket, 'done');
  }
  expect(trips).toEqual([]);
});

test.each([
  [{ mode: 'cell' }, 40],
  [{ mode: 'instant' }, 200],
  [{ mode: 'group', size: Infinity }, 5],
])('a column %j that always fails trips it after %i failures, and is named', (column, failures) => {
  const { tripsAfter, trips } = breakerOf({}, [column]);
  expect(tripsAfter(failure)).toBe(failures);
  expect(trips[0]).toMatch(/^Column "c0" keeps failing \(provider_rejected: HTTP 400\)/);
});

test('a long healthy stretch buys no patience, and skipped cells hide nothing', () => {
  expect(breakerOf().tripsAfter((cell) => (cell > 900 ? failure() : 'done'))).toBe(940);
  expect(breakerOf().tripsAfter((cell) => (cell % 10 ? 'skipped' : failure()))).toBe(400);
});

test('a cell that hangs does not hide the failures behind it', () => {
  const { breaker, tripsAfter } = breakerOf();
  breaker.begin(0);
  expect(tripsAfter(failure)).toBe(64);
});

test('the rows of a group that share one error count once', () => {
  const error = failure();
  expect(breakerOf({}, [{ mode: 'group', size: 500 }]).tripsAfter(() => error)).toBeUndefined();
});

test.each([
  [{ shutdown_error_rate: 0.5 }, 2, 10],
  [{ shutdown_error_window: 4 }, 2, 4],
  [{ shutdown_error_rate: 0.51 }, 2, undefined],
  [{ shutdown_error_rate: 0.07, shutdown_error_window: 100 }, 14, 112],
  [{ shutdown_error_rate: 0.5, disable_early_shutdown: true }, 1, undefined],
  [{ disable_early_shutdown: true }, 1, undefined],
])('%j, with one cell in %i failing, trips after %s', (config, every, expected) => {
  expect(breakerOf(config).tripsAfter((cell) => (cell % every ? 'done' : failure()))).toBe(expected);
});

test('processes that each see too little add up what they saw, though they write at once', async () => {
  const store = new MemoryStore();
  const lanes = Array.from({ length: 8 }, () => breakerOf());
  for (const lane of lanes) expect(lane.tripsAfter(failure, 5)).toBeUndefined();
  await Promise.all(lanes.map(({ breaker }) => breaker.share(store, 'errors')));
  expect(lanes.flatMap(({ trips }) => trips)).toHaveLength(1);
});

test('sharing keeps the order of cells in a window that several columns fill', async () => {
  const { breaker, count, trips } = breakerOf({ shutdown_error_rate: 0.6 }, [{ mode: 'cell' }, { mode: 'cell' }]);
  for (const _row of range(0, 20)) {
    count('done', 0);
    count(failure(), 1);
  }
  await breaker.share(new MemoryStore(), 'errors');
  expect(trips).toEqual([]);
});
