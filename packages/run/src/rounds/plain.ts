/** A stage without a gate: one round, which fills each row once and writes the stage's tables. */
import { hasRowsToFill } from '../records/marker.ts';
import type { Policy, RoundKind } from './kind.ts';
import { tableRound } from './output.ts';
import { hasOldFailures, isWhole, newRound, readBatch } from './round.ts';
import { writeTables } from './tables.ts';

const plain: RoundKind = {
  name: 'rows',
  next(view) {
    const begun = tableRound(view.stored) ?? newRound(view, 'rows', { kind: 'rows', size: 0 });
    const round = { ...begun, size: view.stored.target };
    return isWhole(round) && !hasOldFailures(round, view.retryBefore) ? null : round;
  },
  rows: readBatch,
  hasWork: hasRowsToFill,
  filling: { readsInput: () => true, startingCells: ({ values }) => values, draw: () => 0 },
  write: async (batch, { done }) => (done.length === 0 ? {} : writeTables(batch, done)),
  publishes: true,
};

export const PLAIN_POLICY: Policy = {
  kinds: [plain],
  gate: null,
  rowCopies: 1,
  whyNotRetried: null,
  finalRounds: ({ rounds }) => rounds.filter(({ kind }) => kind === plain.name),
  scope: ({ target }) => ({ requested: target, surplus: 0, repeats: 0 }),
  isShort: (_, { failed }) => failed > 0,
};
