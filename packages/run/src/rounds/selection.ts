/** `record_selection`: each round draws fresh candidates, until enough have passed. */
import { counted } from '#base';
import type { RecordSelection } from '#schema';
import type { Round } from '../records/state.ts';
import { acceptedOf, attemptsOf, candidatesOf, judgedBy, newAttempt, unresolvedIn } from './judged.ts';
import type { Policy, RoundKind, StageView } from './kind.ts';
import { mergeKind } from './merge.ts';
import { isWhole } from './round.ts';

/** With this many rows accepted, the rate is known well enough to draw most of the rest in one round. */
const RATE_IS_KNOWN = 30;

export function selectionPolicy(settings: RecordSelection): Policy {
  const selection: RoundKind = {
    ...judgedBy(settings.predicate_column),
    next: (view) => attemptsOf(view.stored).find((round) => !isWhole(round)) ?? nextCandidates(view, settings),
    // A failed row is stored as it came, since which cells it got before failing is a matter of timing.
    filling: { readsInput: () => true, startingCells: ({ values }) => ({ ...values }), draw: () => 0 },
  };
  return {
    kinds: [selection, mergeKind()],
    gate: {
      settings,
      metadataKey: 'record_selection',
      mostDrawn: settings.max_candidate_records,
      attemptsPerRow: () => 1,
      mayAcceptNone: false,
      isFaulty: () => false,
      bias: ({ accepted, target }) =>
        `Only ${accepted} of ${counted(target, 'row')} passed, and the data set is biased toward the candidates that did.`,
      async *unresolved(store, stored) {
        for (const round of attemptsOf(stored)) {
          for await (const row of unresolvedIn(store, round)) yield { row, attempts: 1, isFinal: true };
        }
      },
    },
    rowCopies: null,
    whyNotRetried: 'record_selection draws fresh candidates in their place',
    finalRounds: attemptsOf,
    scope: (stored) => ({
      // Candidates that a stop kept from being drawn count as requested while the target is not reached.
      requested: Math.max(candidatesOf(stored), stored.target),
      surplus: Math.max(0, acceptedOf(stored) - stored.target),
      repeats: 0,
    }),
    // Reaching the target is success, whatever became of other candidates.
    isShort: (stored) => acceptedOf(stored) < stored.target,
  };
}

/** Draws whole batches as Data Designer does, but fewer or more where the acceptance rate shows what is needed. */
function nextCandidates(view: StageView, settings: RecordSelection): Round | null {
  const { stored } = view;
  const [accepted, candidates] = [acceptedOf(stored), candidatesOf(stored)];
  const missing = stored.target - accepted;
  if (missing <= 0 || candidates >= settings.max_candidate_records) return null;
  const batch = Math.min(stored.batch_size, stored.target);
  const expected = accepted === 0 ? Infinity : (missing * candidates) / accepted;
  const cautious = Math.min(Math.ceil(missing / batch) * batch, expected * 1.2);
  // While the rate is unknown, rounds still grow with what has been drawn, so their number stays small.
  const bold = accepted >= RATE_IS_KNOWN ? expected * 0.8 : Math.min(candidates / 8, expected / 2);
  const size = Math.min(Math.ceil(Math.max(cautious, bold)), settings.max_candidate_records - candidates);
  return newAttempt(view, candidates, attemptsOf(stored).length, size);
}
