/**
 * An open round's tally for whoever polls, at a cost that does not grow with the round. Every few batches, one that
 * begins adds the markers committed since to a stored tally, and a reader adds the few that came after that. Nothing
 * is decided by it: reduce adds up the markers afresh.
 */
import * as z from 'zod';
import { collect, mapOrdered, range } from '#base';
import { FanmillError } from '#schema';
import type { Store } from '#store';
import { encodeChecked, findChecked } from './checked.ts';
import { IF_ABSENT } from './io.ts';
import { openingKey } from './layout.ts';
import { findMarker, markerUpTo, NO_MARKER, STORE_WIDTH } from './marker.ts';
import { fromRanges, rangesSchema, toRanges } from './ranges.ts';
import { type OpenRound, type Round, type Tally, tallySchema } from './state.ts';
import { withMarker } from './tally.ts';
import { WorkList } from './work-list.ts';

const LEAST_STRIDE = 8;

const runningSchema = z.object({
  /** The ordinal of the batch that wrote it. */
  at: z.int(),
  /** The ordinals whose markers are in the tally. */
  counted: rangesSchema,
  tally: tallySchema,
});
type Running = z.output<typeof runningSchema>;

export async function beginRunningTally(store: Store, open: OpenRound, { tally }: Round): Promise<void> {
  await store.put(keyOf(open), encodeChecked({ at: 0, counted: [], tally }), IF_ABSENT);
}

/** For each batch as it begins. */
export async function keepRunningTally(store: Store, open: OpenRound, ordinal: number): Promise<void> {
  if (ordinal === 0 || ordinal % strideOf(open) !== 0) return;
  try {
    const found = await findChecked(store, keyOf(open), runningSchema);
    if (!found) return;
    const running = await advance(store, open, { ...found.record, at: ordinal }, 0);
    await store.put(keyOf(open), encodeChecked(running), { ifTag: found.tag });
  } catch (error) {
    // A later batch catches up, and no count is worth this one's rows.
    if (!(error instanceof FanmillError)) throw error;
  }
}

/** Null for a round that keeps none. */
export async function readRunningTally(store: Store, open: OpenRound): Promise<Tally | null> {
  const found = await findChecked(store, keyOf(open), runningSchema);
  return found && (await advance(store, open, found.record, 2 * strideOf(open))).tally;
}

/** Looks for the markers of the latest batches before `at` that are not counted, and of `ahead` batches from it on. */
async function advance(store: Store, open: OpenRound, running: Running, ahead: number): Promise<Running> {
  const counted = new Set(fromRanges(running.counted));
  const uncounted = (start: number, end: number): number[] =>
    [...range(start, Math.min(end, open.batches))].filter((ordinal) => !counted.has(ordinal));
  const { at } = running;
  const ordinals = [...uncounted(0, at).slice(-2 * strideOf(open)), ...uncounted(at, at + ahead)];
  const work = new WorkList(store, open);
  const items: { ordinal: number; batch: number }[] = [];
  for (const ordinal of ordinals) items.push({ ordinal, batch: (await work.at(ordinal)).batch });
  const found = mapOrdered(items, STORE_WIDTH, async ({ ordinal, batch }) => {
    const marker = await findMarker(store, open.round, batch, open.generation);
    if (marker === NO_MARKER) return [];
    return [{ ordinal, batch, marker, old: await markerUpTo(store, open.round, batch, open.generation - 1) }];
  });
  let { tally } = running;
  for (const { ordinal, batch, old, marker } of (await collect(found)).flat()) {
    tally = withMarker(tally, batch, old, marker);
    counted.add(ordinal);
  }
  return { at, counted: toRanges([...counted].sort((a, b) => a - b)), tally };
}

/** At least the lanes, so that the batches under way at any time are within one stride's worth. */
function strideOf({ lanes }: OpenRound): number {
  return Math.max(LEAST_STRIDE, lanes);
}

function keyOf({ round, generation }: OpenRound): string {
  return openingKey(round, generation, 'running-tally.json');
}
