/** Which round a stage needs next. Pure functions of the job and the state: nothing here touches the store. */
import { type Job, type RunErrorInfo, type Stage, stagesOf } from '#schema';
import { isStop } from '../records/halt.ts';
import type { Round, StageState, State } from '../records/state.ts';
import { inputRows, strategyOf } from '../rows/order.ts';
import { retryPolicy } from './attempt.ts';
import type { Policy, RoundKind, StageView } from './kind.ts';
import { PLAIN_POLICY } from './plain.ts';
import { withReshape } from './reshape.ts';
import { selectionPolicy } from './selection.ts';

export function policyOf(stage: Stage): Policy {
  return stage.reshape ? withReshape(fillingPolicyOf(stage)) : fillingPolicyOf(stage);
}

function fillingPolicyOf({ retry_until, config }: Stage): Policy {
  if (retry_until) return retryPolicy(retry_until);
  return config.record_selection ? selectionPolicy(config.record_selection) : PLAIN_POLICY;
}

export function viewStage(job: Job, state: State, index: number): StageView {
  const stage = stagesOf(job)[index] as Stage;
  const policy = policyOf(stage);
  const retries = policy.whyNotRetried === null && frozenAfter(stagesOf(job), state, index) === null;
  const retryBefore = retries ? (state.retries.at(-1)?.generation ?? 0) : 0;
  const earlier = (): StageView[] => Array.from({ length: index }, (_, at) => viewStage(job, state, at));
  return { job, state, index, stage, stored: state.stages[index] as StageState, policy, retryBefore, earlier };
}

export function kindOf({ policy }: StageView, round: Round): RoundKind {
  return policy.kinds.find(({ name }) => name === round.kind) as RoundKind;
}

/** Whether batches made the round, each with a marker. A callback's round is written whole by the plan. */
export function isMapped({ policy }: StageView, round: Round): boolean {
  return policy.kinds.some(({ name }) => name === round.kind);
}

/** The round that the stage needs next, among the kinds that `may` run. Null when it needs none. */
export function dueRound(view: StageView, may: (kind: RoundKind) => boolean = () => true): Round | null {
  for (const kind of view.policy.kinds) {
    const round = may(kind) ? kind.next(view) : null;
    if (round) return round;
  }
  return null;
}

/** Whether some rows are still to be filled. */
export function hasRowsDue(view: StageView): boolean {
  return dueRound(view, ({ filling }) => filling !== null) !== null;
}

/** A stopped run still gathers and publishes the rows that it has, since that calls no model. */
export function mayRun(kind: RoundKind, halt: RunErrorInfo | null): boolean {
  if (halt === null) return true;
  if (kind.filling || kind.preparesInput) return false;
  return isStop(halt) && !['superseded', 'store_unavailable', 'interrupted'].includes(halt.code);
}

/** The name of the first later stage that has begun and can't take more input, since its rows would change places. */
export function frozenAfter(stages: Stage[], state: State, index: number, { byCallbacks = true } = {}): string | null {
  for (let later = index + 1; later < state.stages.length; later++) {
    const { input, target, rounds, name, reshape, override } = state.stages[later] as StageState;
    const { shuffle, selection } = strategyOf(stages[later] as Stage, later);
    const reads = reshape?.reads ?? Math.max(target, ...rounds.map(({ start, size }) => start + size));
    const wraps = input !== null && reads > inputRows(input);
    const ranShort = reshape?.lost?.tally.warnings.some(({ code }) => code === 'incomplete_group');
    if (override || shuffle || selection || wraps || ranShort || (byCallbacks && stages[later - 1]?.on_success))
      return name;
  }
  return null;
}
