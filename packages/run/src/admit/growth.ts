import { stringifyJson } from '#base';
import { InvalidJobError, stagesOf } from '#schema';
import type { CompiledStage } from '../job/compile.ts';
import { mismatch } from '../job/errors.ts';
import { pathIn, stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StoredInvocation } from '../records/invocation.ts';
import { positionsRead, type State } from '../records/state.ts';
import { checkGrowth } from '../rounds/enter.ts';
import { frozenAfter, hasRowsDue, viewStage } from '../rounds/stage-view.ts';

/** The stages that have begun must keep their schemas, and must be able to take what this generation will add. */
export function checkCanGrow(asked: StoredInvocation, state: State, before: RunView, compiled: CompiledStage[]): void {
  const { job, retry_failed } = asked;
  state.stages.forEach((stored, index) => {
    const { pipeline, outline, stage } = compiled[index] as CompiledStage;
    const declared = stringifyJson([pipeline.tables, outline.fields]);
    if (declared !== stringifyJson([stored.tables, before.state.outline[index]?.fields])) {
      const message = 'a plugin now declares other columns or types than when the run began';
      throw mismatch(pathIn(job, index, 'config'), message);
    }
    const target = stage.num_records ?? positionsRead(stored);
    checkGrowth(asked, index, target, stored);
    const view = viewStage(job, state, index);
    const warn = (code: string, message: string): number =>
      state.warnings.push({ code, ...stageKey(job, stage), column: null, message, count: 1 });
    const notRetried = (why: string): void => {
      if (!retry_failed || !stored.rounds.some(({ tally }) => tally.failed > 0)) return;
      warn('not_retried', `Its failed rows were not run again: ${why}.`);
    };
    const frozen = frozenAfter(stagesOf(job), state, index);
    if (frozen === null) {
      if (view.policy.whyNotRetried) notRetried(view.policy.whyNotRetried);
      return;
    }
    const why = `the stage "${frozen}" has begun and shuffles, selects, repeats, has run an incomplete group or has a callback or an override before it, so it can't take more rows`;
    // Rows that were due under the old job too are a damaged batch's. Later stages have those, so they are no growth.
    const isBoundRaised = hasRowsDue(view) && !hasRowsDue(viewStage(before.job, before.state, index));
    const onlyCallbacks = frozenAfter(stagesOf(job), state, index, { byCallbacks: false }) === null;
    const was = before.state.stages[index];
    if (target > (was ? positionsRead(was) : 0) || (isBoundRaised && !onlyCallbacks)) {
      const message = `would make more rows, but ${why}. Start a new run in another folder.`;
      throw new InvalidJobError({ path: `stages[${index}]`, message });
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
