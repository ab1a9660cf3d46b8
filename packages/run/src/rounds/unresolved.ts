/** The slots that `retry_until` did not get accepted, read from its attempts. */
import type { RetryUntil } from '#schema';
import type { Store } from '#store';
import type { Round, StageState } from '../records/state.ts';
import { readIndex } from '../records/tally.ts';
import { readWorkRows, type WorkRow } from '../records/work-row.ts';
import type { Sequence } from '../rows/sequence.ts';
import { attemptBefore, lastAttempts, latestAttempts, slotsBegun } from './cohorts.ts';
import { unresolvedIn } from './judged.ts';
import type { TriedRow } from './kind.ts';

const PAGE_SLOTS = 1000;

/** In order of position. Slots that still have attempts left are listed only once the run has ended. */
export async function* unresolvedSlots(
  store: Store,
  stored: StageState,
  { settings, input, hasEnded }: { settings: RetryUntil; input: Sequence; hasEnded: boolean },
): AsyncGenerator<TriedRow> {
  async function* fresh(start: number, end: number): AsyncGenerator<WorkRow> {
    for (let from = start; from < end; from += PAGE_SLOTS)
      yield* await input.between(from, Math.min(end, from + PAGE_SLOTS));
  }
  const final = lastAttempts(stored, settings);
  for (const round of latestAttempts(stored)) {
    if (final.includes(round)) {
      for await (const row of unresolvedIn(store, round)) yield { row, attempts: round.attempt + 1, isFinal: true };
    } else if (hasEnded) {
      const before = attemptBefore(stored, round);
      const given = before ? unresolvedIn(store, before) : fresh(round.start, round.start + round.size);
      yield* cutShort(store, round, given);
    }
  }
  if (!hasEnded) return;
  for await (const row of fresh(slotsBegun(stored), stored.target)) yield { row, attempts: 0, isFinal: false };
}

/** The slots that an attempt was given and has not accepted, each as its latest finished try left it. */
async function* cutShort(store: Store, round: Round, given: AsyncIterable<WorkRow>): AsyncGenerator<TriedRow> {
  const partsOf = new Map((await readIndex(store, round)).map(({ batch, parts }) => [batch, parts]));
  let ended = new Map<number, WorkRow>();
  let dealt = 0;
  for await (const row of given) {
    if (dealt % round.batch_size === 0) {
      const parts = (partsOf.get(dealt / round.batch_size) ?? []).filter((part) => part !== null);
      const rows = await Promise.all(parts.map((part) => readWorkRows(store, part)));
      ended = new Map(rows.flat().map((one) => [one.position, one]));
    }
    dealt++;
    const tried = ended.get(row.position);
    if (tried?.verdict === 'accepted') continue;
    yield { row: tried ?? row, attempts: round.attempt + (tried ? 1 : 0), isFinal: false };
  }
}
