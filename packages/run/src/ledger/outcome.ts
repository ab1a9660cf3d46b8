import { counted } from '#base';
import type { Job, Loss, RunErrorInfo } from '#schema';
import type { State } from '../records/state.ts';
import { addLoss } from '../records/tally.ts';
import { isEntered } from '../rounds/enter.ts';
import type { StageView } from '../rounds/kind.ts';
import { isCallbackDue } from '../rounds/output.ts';
import { isReshaped } from '../rounds/reshape.ts';
import { dueRound, viewStage } from '../rounds/stage-view.ts';
import { raises, retrySummary } from '../rounds/summary.ts';
import { stageCounts } from './counts.ts';

/** How far a stage has come, and whether the run may go on past it. */
export type StageOutcome = { is: 'unfinished' | 'finished' | 'empty' } | { is: 'failed'; error: RunErrorInfo };

export function lossesOf({ policy, stored }: StageView): Loss[] {
  const losses: Loss[] = [];
  for (const loss of policy.finalRounds(stored).flatMap(({ tally }) => tally.losses)) addLoss(losses, loss, loss.count);
  return losses.sort((a, b) => b.count - a.count);
}

/** Why a stage whose rounds are over can't be taken further, if it can't. */
export function stageError(view: StageView): RunErrorInfo | null {
  const retry = retrySummary(view);
  if (retry && !raises(view)) return null;
  const where = 'stages' in view.job ? ` in stage "${view.stage.name}"` : '';
  const { requested, failed } = stageCounts(view);
  const [most] = lossesOf(view);
  const column = most?.column == null ? '' : ` in column "${most.column}"`;
  const cause = most && `${most.count} of ${requested}${column} (${most.failure_kind}: ${most.reason})`;
  if (!retry || view.policy.gate?.isFaulty(retry)) {
    if (!cause || failed !== requested) return null;
    return { code: 'no_records', message: `Every row failed${where}: ${cause}.` };
  }
  const spent = `${counted(retry.candidates, 'candidate')} in ${counted(retry.attempts.length, 'attempt')}`;
  const message =
    `The bound ran out${where} after ${spent}, with ${retry.accepted} of ${counted(retry.target, 'row')} accepted. ` +
    `${cause ? `Some failed: ${cause}. ` : ''}Raise the bound and resume, or set on_exhausted: return_partial.`;
  return { code: 'retry_exhausted', message };
}

export function outcomeOf(job: Job, state: State, index: number): StageOutcome {
  if (!isEntered(job, state, index)) return { is: 'unfinished' };
  const view = viewStage(job, state, index);
  const { stage, policy } = view;
  if (!isReshaped(view) || dueRound(view)) return { is: 'unfinished' };
  const error = stageError(view);
  if (error) return { is: 'failed', error };
  if (isCallbackDue(view)) return { is: 'unfinished' };
  if (stageCounts(view).produced > 0) return { is: 'finished' };
  const noneAccepted = policy.gate?.mayAcceptNone && retrySummary(view)?.accepted === 0;
  if (stage.allow_empty || noneAccepted || !('stages' in job)) return { is: 'empty' };
  const message = `The output of stage "${stage.name}" is empty. Set allow_empty on it if that is acceptable.`;
  return { is: 'failed', error: { code: 'empty_output', message } };
}
