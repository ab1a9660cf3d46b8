/** Under `retry_until`, a cohort is the slots that had their first attempt together. Extending a run adds one. */
import { sum } from '#base';
import type { RetryUntil } from '#schema';
import type { Round, StageState } from '../records/state.ts';
import { attemptsOf, candidatesOf } from './judged.ts';
import { isWhole } from './round.ts';

/** The slots of `retry_until` that have had a first attempt. */
export function slotsBegun(stored: StageState): number {
  return sum(attemptsOf(stored), ({ attempt, size }) => (attempt === 0 ? size : 0));
}

/** The latest attempt on each cohort, in slot order. */
export function latestAttempts(stored: StageState): Round[] {
  return [...new Map(attemptsOf(stored).map((round) => [round.start, round])).values()];
}

/** The attempt whose unresolved slots this one takes. */
export function attemptBefore(stored: StageState, round: Round): Round | undefined {
  return attemptsOf(stored).find(({ start, attempt }) => start === round.start && attempt === round.attempt - 1);
}

/** Where a retry is decided. An attempt takes every unresolved slot of its cohort, or none. */
export function mayTryAgain(stored: StageState, settings: RetryUntil, last: Round): boolean {
  const unresolved = last.size - last.tally.accepted;
  return (
    unresolved > 0 &&
    last.attempt + 1 < (settings.max_attempts ?? Infinity) &&
    candidatesOf(stored) + unresolved <= (settings.max_candidate_records ?? Infinity)
  );
}

/** The attempts that no other will follow. */
export function lastAttempts(stored: StageState, settings: RetryUntil): Round[] {
  return latestAttempts(stored).filter((round) => isWhole(round) && !mayTryAgain(stored, settings, round));
}
