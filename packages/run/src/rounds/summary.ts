import { sum } from '#base';
import type { Attempt, RetrySummary } from '#schema';
import type { Round } from '../records/state.ts';
import { acceptedOf, attemptsOf, candidatesOf } from './judged.ts';
import type { StageView } from './kind.ts';
import { hasRowsDue } from './stage-view.ts';

/** Null for a stage without a gate. */
export function retrySummary(view: StageView): RetrySummary | null {
  const { stored, policy } = view;
  if (!policy.gate) return null;
  const byNumber: Round[][] = [];
  for (const round of attemptsOf(stored)) (byNumber[round.attempt] ??= []).push(round);
  const accepted = Math.min(acceptedOf(stored), stored.target);
  const unresolved = stored.target - accepted;
  return {
    attempts: byNumber.map(attemptOf),
    target: stored.target,
    candidates: candidatesOf(stored),
    accepted,
    unresolved,
    exhausted: unresolved > 0 && !hasRowsDue(view),
  };
}

/** Null unless the bounds have run out. */
export function biasWarning(view: StageView): string | null {
  const summary = retrySummary(view);
  return summary?.exhausted ? (view.policy.gate?.bias(summary) ?? null) : null;
}

/** Whether the stage fails because its bounds have run out, under `on_exhausted: raise`. */
export function raises(view: StageView): boolean {
  return view.policy.gate?.settings.on_exhausted === 'raise' && retrySummary(view)?.exhausted === true;
}

function attemptOf(rounds: Round[]): Attempt {
  return {
    candidates: sum(rounds, ({ size }) => size),
    accepted: sum(rounds, ({ tally }) => tally.accepted),
    rejected: sum(rounds, ({ tally }) => tally.rejected),
    undecided: sum(rounds, ({ tally }) => tally.undecided),
    failed: sum(rounds, ({ tally }) => tally.failed),
    cancelled: sum(rounds, ({ size, tally }) => size - tally.settled - tally.failed),
  };
}
