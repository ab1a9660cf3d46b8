/** A stage's ledger and a run's usage, as pure functions of the job and the state. */
import { sum } from '#base';
import { type Counts, sumUsage, type Usage } from '#schema';
import type { State } from '../records/state.ts';
import { stageUsage } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { outputOf, rowsIn } from '../rounds/output.ts';

export function runUsage(state: State): Usage {
  return sumUsage(...state.stages.map(stageUsage), state.set_aside?.usage ?? {});
}

/** A stage that has not begun: all that it would have been asked for is cancelled. */
export function untouched(requested: number): Counts {
  return { requested, produced: 0, failed: 0, rejected: 0, filtered: 0, cancelled: requested };
}

/** Each state but `cancelled` is counted from markers, and `cancelled` is what they leave. */
export function stageCounts(view: StageView): Counts {
  const { stored, policy } = view;
  const { requested, surplus } = policy.scope(stored);
  const final = policy.finalRounds(stored);
  const output = outputOf(view);
  const produced = rowsIn(output);
  const filtered = (output.round?.tally.settled ?? 0) - produced + surplus;
  const failed = sum(final, ({ tally }) => tally.failed);
  const rejected = sum(final, ({ tally }) => tally.rejected + tally.undecided);
  const cancelled = requested - produced - failed - rejected - filtered;
  return { requested, produced, failed, rejected, filtered, cancelled };
}
