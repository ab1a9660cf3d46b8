import { sumUsage } from '#schema';
import { stageKey } from '../job/paths.ts';
import { runUsage } from '../ledger/counts.ts';
import type { RoundContext } from '../rounds/kind.ts';
import { attemptNumber, hasOldFailures } from '../rounds/round.ts';

const REPORT_MS = 200;

/** Reports on the open round until the returned function is called, and once more then. */
export function watchProgress({ context, state, round, kind, view }: RoundContext): () => void {
  const { runtime, job, progress } = context;
  progress.reset();
  if (!runtime.onEvent || !kind.filling) return () => {};
  const failedBefore = hasOldFailures(round, view.retryBefore) ? 0 : round.tally.failed;
  const usageBefore = runUsage(state);
  const report = (): void =>
    runtime.onEvent?.({
      type: 'progress',
      stage: stageKey(job, view.stage).stage ?? null,
      attempt: attemptNumber(view, round),
      total: round.size,
      done: round.tally.settled + failedBefore + progress.done,
      failed: failedBefore + progress.failed,
      usage: sumUsage(usageBefore, progress.usage),
    });
  let cancel: () => void;
  const tick = (): void => {
    report();
    cancel = runtime.clock.after(REPORT_MS, tick);
  };
  tick();
  return () => {
    cancel();
    report();
  };
}
