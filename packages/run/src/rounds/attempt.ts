/** `retry_until`: each attempt is a round over the slots that the one before left unresolved. */
import { counted, getOwn, type Row, setOwn } from '#base';
import type { RetryUntil } from '#schema';
import { absentRecord } from '#template';
import { isKept } from '../job/kept.ts';
import type { Round } from '../records/state.ts';
import { readIndex } from '../records/tally.ts';
import { attemptBefore, lastAttempts, latestAttempts, mayTryAgain, slotsBegun } from './cohorts.ts';
import { candidatesOf, judgedBy, newAttempt, UNRESOLVED } from './judged.ts';
import { fromEarlierAttempts } from './kept.ts';
import type { Filling, Policy, RoundKind, StageView } from './kind.ts';
import { mergeKind } from './merge.ts';
import { hasOldFailures, isWhole } from './round.ts';
import { packed, partsIn } from './slices.ts';
import { unresolvedSlots } from './unresolved.ts';

/** A retried row holds its previous attempt, and a merge reads several attempts at once. */
const ROW_COPIES = 4;

export function retryPolicy(settings: RetryUntil): Policy {
  return {
    kinds: [attemptKind(settings), mergeKind(slotsBegun)],
    gate: {
      settings,
      metadataKey: 'record_retry',
      mostDrawn: null,
      attemptsPerRow: (rows) =>
        Math.min(settings.max_attempts ?? Infinity, (settings.max_candidate_records ?? Infinity) / rows),
      mayAcceptNone: true,
      isFaulty: ({ attempts }) => attempts.every(({ failed, candidates }) => failed === candidates),
      bias({ unresolved }) {
        const sampled = settings.sampler_retry_mode === 'resample' ? ', and toward sampled values that pass' : '';
        return `${counted(unresolved, 'row')} never passed, so the data set is biased toward the slots that did${sampled}.`;
      },
      unresolved: (store, stored, input, hasEnded) => unresolvedSlots(store, stored, { settings, input, hasEnded }),
    },
    rowCopies: ROW_COPIES,
    whyNotRetried: null,
    finalRounds: (stored) => lastAttempts(stored, settings),
    scope: (stored) => ({ requested: stored.target, surplus: 0, repeats: candidatesOf(stored) - slotsBegun(stored) }),
    isShort: (_, { failed, rejected }) => failed + rejected > 0,
  };
}

function attemptKind(settings: RetryUntil): RoundKind {
  return {
    ...judgedBy(settings.predicate_column),
    next: (view) => nextAttempt(view, settings),
    async sources(store, { stored }, round) {
      const before = attemptBefore(stored, round);
      return before && packed(partsIn(await readIndex(store, before), UNRESOLVED), round);
    },
    filling: {
      readsInput: ({ attempt }) => attempt === 0,
      startingCells,
      ...(settings.keep_columns && { source: (rows) => fromEarlierAttempts(settings.keep_columns ?? [], rows) }),
      draw: ({ config }, { attempt }) => (isKept(config, settings) ? 0 : attempt),
    },
  };
}

function nextAttempt(view: StageView, settings: RetryUntil): Round | null {
  const { stored, retryBefore } = view;
  const latest = latestAttempts(stored);
  const unfinished = latest.find((round) => !isWhole(round));
  if (unfinished) return unfinished;
  const begun = slotsBegun(stored);
  if (begun < stored.target) return newAttempt(view, begun, 0, stored.target - begun);
  for (const round of latest) {
    if (mayTryAgain(stored, settings, round)) {
      return newAttempt(view, round.start, round.attempt + 1, round.size - round.tally.accepted);
    }
    if (hasOldFailures(round, retryBefore)) return round;
  }
  return null;
}

/** The seed's cells, and `retry` for templates to read unless a column has that name. */
const startingCells: Filling['startingCells'] = ({ values, verdict }, { attempt }, { config, outline }) => {
  const previous = verdict ? values : absentRecord(config.fields.map(({ name }) => name));
  const row: Row = { retry: { attempt: attempt + 1, previous } };
  for (const name of outline.seed_columns) setOwn(row, name, getOwn(values, name) ?? null);
  return row;
};
