import { stringifyJson } from '#base';
import { InvalidJobError, stagesOf } from '#schema';
import type { RunContext } from '../context/context.ts';
import { mismatch } from '../job/changes.ts';
import type { CompiledStage } from '../job/compile.ts';
import { pathIn, stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import { positionsRead, type State } from '../records/state.ts';
import { checkGrowth } from '../rounds/enter.ts';
import { frozenAfter, hasRowsDue, viewStage } from '../rounds/stage-view.ts';

/** The stages that have begun must keep their schemas, and must be able to take what this generation will add. */
export function checkCanGrow(
  { job, invocation }: RunContext,
  state: State,
  before: RunView,
  compiled: CompiledStage[],
): void {
  state.stages.forEach((stored, index) => {
    const { pipeline, outline, stage } = compiled[index] as CompiledStage;
    if (
      stringifyJson([pipeline.tables, outline.fields]) !==
      stringifyJson([stored.tables, before.state.outline[index]?.fields])
    ) {
      throw mismatch(
        pathIn(job, index, 'config'),
        'a plugin now declares other columns or types than when the run began',
      );
    }
    const target = stage.num_records ?? positionsRead(stored);
    checkGrowth({ job, invocation }, index, target, stored);
    const view = viewStage(job, state, index);
    const warn = (code: string, message: string): number =>
      state.warnings.push({ code, ...stageKey(job, stage), column: null, message, count: 1 });
    const notRetried = (why: string): void => {
      if (!invocation.retry_failed || !stored.rounds.some(({ tally }) => tally.failed > 0)) return;
      warn('not_retried', `Its failed rows were not run again: ${why}.`);
    };
    const frozen = frozenAfter(stagesOf(job), state, index);
    if (frozen === null) {
      if (view.policy.whyNotRetried) notRetried(view.policy.whyNotRetried);
      return;
    }
    const why = `the stage "${frozen}" has begun and shuffles, selects, repeats, has run an incomplete group or has a callback or an override before it, so it can't take more rows`;
    // Rows that were due before are those of a damaged batch, which later stages have already.
    const isBoundRaised = hasRowsDue(view) && !hasRowsDue(viewStage(before.job, before.state, index));
    const onlyCallbacks = frozenAfter(stagesOf(job), state, index, { byCallbacks: false }) === null;
    const was = before.state.stages[index];
    if (target > (was ? positionsRead(was) : 0) || (isBoundRaised && !onlyCallbacks)) {
      throw new InvalidJobError({
        path: `stages[${index}]`,
        message: `would make more rows, but ${why}. Start a new run in another folder.`,
      });
    }
    if (isBoundRaised) {
      warn(
        'callback_rerun',
        `A callback will see the new rows too. The stage "${frozen}" adds those that it picks, and keeps every row that it has.`,
      );
    }
    notRetried(why);
  });
}
