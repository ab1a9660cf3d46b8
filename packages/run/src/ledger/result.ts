import { type Counts, type Result, type RunErrorInfo, type Stage, type StageResult, stagesOf } from '#schema';
import type { Invocation } from '../contract.ts';
import { stageKey } from '../job/paths.ts';
import { isStop } from '../records/halt.ts';
import { stageUsage } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { retrySummary } from '../rounds/summary.ts';
import { runUsage, stageCounts, untouched } from './counts.ts';
import { lossesOf, outcomeOf, type StageOutcome } from './outcome.ts';
import { reuseOf } from './reuse.ts';
import { type RunView, viewStages } from './run-view.ts';
import { runWarnings } from './warnings.ts';
import { haltAsSeen } from './waves.ts';

export interface Ending {
  /** In the clock's time; null if it is not known. */
  at: number | null;
  halt: RunErrorInfo | null;
  /** Whether the halt is the run's error even if every row is done. If not, a stop that came too late is ignored. */
  overrides: boolean;
}

/** The result of an invocation that has ended so, or else the counts so far. Its status comes from the ledger. */
export function buildResult(invocation: Invocation, run: RunView | null, ending: Ending | null): Result {
  const job = run?.job ?? invocation.job;
  const views = run ? viewStages(run) : [];
  const outcomes = outcomesOf(run, stagesOf(job));
  const failed = outcomes.find((outcome) => outcome.is === 'failed');
  const halted =
    ending?.halt && (ending.overrides || !isStop(ending.halt) || outcomes.some(({ is }) => is === 'unfinished'));
  const error = ending && (halted ? haltAsSeen(ending.halt, run?.state) : (failed?.error ?? null));
  const cutShort = ending === null ? 'running' : error && isStop(error) ? 'stopped' : 'failed';

  const stages: StageResult[] = [];
  for (const [index, stage] of stagesOf(job).entries()) {
    const [view, outcome, before] = [views[index], outcomes[index], stages.at(-1)];
    const skipped = !outcome && outcomes.at(-1)?.is === 'empty';
    const expected = skipped ? 0 : (stage.num_records ?? (before ? rowsExpectedOf(before) : 0));
    const counts = view ? stageCounts(view) : untouched(expected);
    const retry = view ? retrySummary(view) : null;
    const status = view ? statusOf(outcome, view, counts, cutShort) : skipped ? 'skipped_empty_upstream' : 'pending';
    const reshape = view?.stored.reshape?.counts;
    stages.push({
      name: stage.name,
      status,
      counts,
      usage: view ? stageUsage(view.stored) : {},
      retry,
      ...(view?.stored.override && { override: view.stored.override }),
      ...(reshape && { reshape }),
      ...reuseOf(run, view ? [view] : []),
    });
  }
  // While it runs, rows that are not done are not cancelled.
  if (!ending) for (const { counts } of stages) counts.cancelled = 0;

  const last = stages.at(-1) as StageResult;
  const hasLosses = views.some(({ policy, stored, index }) =>
    policy.isShort(stored, (stages[index] as StageResult).counts),
  );
  return {
    run_id: invocation.run_id,
    status: !ending || error ? cutShort : hasLosses ? 'partial' : 'succeeded',
    early_shutdown: error?.code === 'early_shutdown',
    simulated: invocation.simulate,
    counts: last.counts,
    terminal_failures: null,
    losses: views.flatMap((view) => lossesOf(view).map((loss) => ({ ...stageKey(job, view.stage), ...loss }))),
    warnings: run ? runWarnings(run) : [],
    usage: run ? runUsage(run.state) : {},
    retry: stages.findLast(({ retry }) => retry !== null)?.retry ?? null,
    ...reuseOf(run, views),
    stages: 'stages' in job ? stages : [],
    error,
    started_at: invocation.started_at,
    ended_at: ending?.at == null ? null : new Date(ending.at).toISOString(),
  };
}

/** The rows that a stage would pass on, if it lost no more. Under `record_selection` its counts are of candidates. */
function rowsExpectedOf({ counts, retry }: StageResult): number {
  if (!retry) return counts.produced + counts.cancelled;
  const toCome = retry.exhausted ? 0 : retry.unresolved;
  return Math.min(retry.target, counts.produced + Math.max(counts.cancelled, toCome));
}

/** Up to and including the first stage that the run can't go past. */
function outcomesOf(run: RunView | null, stages: Stage[]): StageOutcome[] {
  const outcomes: StageOutcome[] = [];
  for (const index of stages.keys()) {
    outcomes.push(run ? outcomeOf(run.job, run.state, index) : { is: 'unfinished' });
    if (outcomes.at(-1)?.is !== 'finished') break;
  }
  return outcomes;
}

function statusOf(
  outcome: StageOutcome | undefined,
  view: StageView,
  counts: Counts,
  cutShort: StageResult['status'],
): StageResult['status'] {
  if (outcome?.is === 'finished') return view.policy.isShort(view.stored, counts) ? 'partial' : 'succeeded';
  if (outcome?.is === 'empty') return 'completed_empty';
  if (outcome?.is === 'failed') return 'failed';
  return outcome ? cutShort : 'pending';
}
