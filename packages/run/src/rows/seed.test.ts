import { describe, expect, test } from 'vitest';
import { collect, type Field, Permutation, randomKey, range } from '#base';
import { MemoryStore, type Store } from '#store';
import type { StageInput } from '../records/state.ts';
import { Checkpoints, Paused } from './checkpoints.ts';
import { checkIds } from './ids.ts';
import { Order } from './order.ts';
import { Sequence } from './sequence.ts';
import { passesToShuffle, writeShuffledPass } from './shuffle.ts';
import { encodeLine, type SnapshotProgress, type Snapshot, writeSnapshot } from './snapshot.ts';

const FIELDS = [{ name: 'text', type: { kind: 'string' } }] as Field[];
const UNHURRIED = new Checkpoints(null, () => false);

/** Calls the work as a step whose time is always up, until it gets through. */
async function acrossDeadlines<T>(work: (checkpoints: Checkpoints) => Promise<T>) {
  const saved = new MemoryStore();
  for (let calls = 1; ; calls++) {
    try {
      return { value: await work(new Checkpoints(saved, () => true)), calls };
    } catch (error) {
      if (!(error instanceof Paused)) throw error;
    }
  }
}

function snapshot(
  store: Store,
  rows: number,
  { text = '', idOf = (row: number) => row, page = 700, checkpoints = UNHURRIED },
) {
  const line = (from: number) =>
    encodeLine({ from, source_row_index: from, seed_record_id: idOf(from) }, { text }, FIELDS);
  async function* read(first = 0) {
    for (let cursor = first; cursor < rows; cursor += page) {
      yield { cursor, lines: Array.from(range(cursor, Math.min(rows, cursor + page)), line) };
    }
  }
  return checkpoints.run<SnapshotProgress<number>, Snapshot>('seed', (from) =>
    writeSnapshot({ store, prefix: 'seed', read, ...from }),
  );
}

test.each([1, 2, 255, 256, 257, 5000])('a permutation of %i holds each row once, and can be inverted', (size) => {
  const permutation = new Permutation(randomKey('test'), size);
  const places = [...range(0, size)];
  const rows = places.map((place) => permutation.at(place));
  expect(rows.toSorted((a, b) => a - b)).toEqual(places);
  expect(rows.map((row) => permutation.placeOf(row))).toEqual(places);
});

test('a snapshot depends neither on the pages of its source nor on pauses', async () => {
  const whole = await snapshot(new MemoryStore(), 4321, {});
  const paused = await acrossDeadlines((checkpoints) => snapshot(new MemoryStore(), 4321, { page: 1500, checkpoints }));
  expect(paused).toEqual({ value: whole, calls: 5 });
});

describe('a seed too large for memory', () => {
  const ROWS = 3000;
  const orderOf = (start: number, end: number) =>
    new Order(ROWS, { shuffle: true, selection: { start, end } }, { seed: 7, stage: 'main', path: '' });

  test('is shuffled through buckets into the order that a small one has', async () => {
    const store = new MemoryStore();
    const { segment } = await snapshot(store, ROWS, { text: 'x'.repeat(10_000) });
    const input: StageInput = { fields: FIELDS, segments: [segment], version: '', shuffled: {} };
    const order = orderOf(150, 2949);
    expect(passesToShuffle(input, order, 0, order.size + 1)).toEqual([0, 1]);
    expect(passesToShuffle(input, orderOf(100, 199), 0, 100_000)).toEqual([]);

    const { value, calls } = await acrossDeadlines((checkpoints) =>
      writeShuffledPass(store, checkpoints, { input, order, pass: 1, prefix: 'pass' }),
    );
    expect(calls).toBeGreaterThan(4);
    expect(await collect(store.list('pass-buckets'))).toEqual([]);
    const sequence = new Sequence(store, { input: { ...input, shuffled: { 1: value } }, order });
    const slots = await sequence.between(order.size - 5, 2 * order.size);
    expect(slots.map((slot) => slot.seed_record_id)).toEqual(slots.map(({ position }) => order.rowAt(position)));
  });
});

test.each([1000, 250_001])('a repeated id is found among %i rows, in memory or through buckets', async (rows) => {
  const store = new MemoryStore();
  const { segment } = await snapshot(store, rows, { idOf: (row) => (row === rows - 1 ? 7 : row) });
  await expect(
    acrossDeadlines((checkpoints) => checkIds(store, checkpoints, segment, { seed: 'seed.csv', column: 'id' })),
  ).rejects.toMatchObject({
    problems: [{ path: `seed.csv, row ${rows}`, message: expect.stringContaining('repeats 7 from row 8.') }],
  });
});
