import type { Part } from '../records/marker.ts';
import { toRanges } from '../records/ranges.ts';
import type { StageState } from '../records/state.ts';
import { readIndex } from '../records/tally.ts';
import { ACCEPTED, acceptedOf, attemptsOf } from './judged.ts';
import type { RoundKind } from './kind.ts';
import { tableRound } from './output.ts';
import { newRound, pendingRows, readBatch, spanOf } from './round.ts';
import { byPosition, packed, partsIn } from './slices.ts';
import { writeTables } from './tables.ts';

/**
 * The round that gathers a gate's accepted rows into the stage's tables. With `slots`, each row keeps its position
 * among that many; without, the first rows to be accepted are packed together.
 */
export function mergeKind(slots?: (stored: StageState) => number): RoundKind {
  return {
    name: 'merge',
    next(view) {
      const accepted = acceptedOf(view.stored);
      const kept = Math.min(accepted, view.stored.target);
      const revision = `${kept} of ${accepted}`;
      const merge = tableRound(view.stored);
      if (accepted === 0 || merge?.tally.revision === revision) return null;
      const size = slots?.(view.stored) ?? kept;
      return { ...(merge ?? newRound(view, 'merge', { kind: 'merge', size })), size, revision };
    },
    async sources(store, { stored }, round) {
      const parts: Part[][] = [];
      for (const attempt of attemptsOf(stored)) parts.push(partsIn(await readIndex(store, attempt), ACCEPTED));
      return (slots ? byPosition : packed)(parts.flat(), round);
    },
    rows(batch) {
      const [start, end] = spanOf(batch);
      return readBatch(batch, ({ position }) => !slots || (position >= start && position < end));
    },
    hasWork: (round, _, marker) => marker.revision !== round.revision,
    filling: null,
    async write(batch, { done }) {
      const positions = new Set(done.map(({ position }) => position));
      // Processors see only the rows that are new to the tables.
      const tables = await writeTables(batch, pendingRows(batch, done), (position) => positions.has(position));
      return { ...tables, settled: toRanges(positions), revision: batch.round.revision };
    },
    publishes: true,
  };
}
