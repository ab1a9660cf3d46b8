/**
 * A stage with a `reshape`. Each phase of it that has several tasks is a round, whose batches are those tasks.
 * `reshape-moves.ts` opens them in turn, and takes them out of the state again when the intake has ended.
 */
import { stringifyJson, sum } from '#base';
import { DamagedRunError } from '#schema';
import { spareKey } from '../records/layout.ts';
import { putPart } from '../records/parts.ts';
import { toRanges } from '../records/ranges.ts';
import { loadState, type Round, type StageState } from '../records/state.ts';
import { hasGroups, openIntake } from './intake.ts';
import type { Policy, RoundKind, StageView } from './kind.ts';
import { outputRevision } from './output.ts';
import { isWhole, partPrefix } from './round.ts';

/** The policy, with the reshape before it. The rows that the reshape lost or has yet to read are in its ledger too. */
export function withReshape(policy: Policy): Policy {
  const lostIn = ({ reshape }: StageState): number => reshape?.lost?.tally.failed ?? 0;
  return {
    ...policy,
    kinds: [phaseKind, ...policy.kinds],
    finalRounds: (stored) => [...policy.finalRounds(stored), ...(stored.reshape?.lost ? [stored.reshape.lost] : [])],
    scope(stored) {
      const scope = policy.scope(stored);
      const unread = (stored.reshape?.reads ?? 0) - (stored.reshape?.taken ?? 0);
      return { ...scope, requested: scope.requested + lostIn(stored) + unread };
    },
    isShort: (stored, counts) => lostIn(stored) > 0 || policy.isShort(stored, counts),
  };
}

/** The round of the phase that is under way. */
export function phaseRound({ rounds }: StageState): Round | undefined {
  return rounds.find(({ kind }) => kind === 'reshape');
}

/** All its rounds but that one: those that hold the stage's rows, or have been opened to make them. */
export function roundsOfRows({ rounds }: StageState): Round[] {
  return rounds.filter(({ kind }) => kind !== 'reshape');
}

/** Changes whenever a reshape has more to do: its input has grown, or a group may lack other rows than it did. */
export function reshapeRevision(view: StageView): string {
  const losses = (hasGroups(view) ? view.state.stages.slice(0, view.index) : []).map((stored) => {
    const lost = sum(stored.rounds, ({ tally }) => tally.failed + tally.rejected + tally.undecided);
    return `${outputRevision(stored)} ${lost} ${stored.reshape?.intakes ?? 0}`;
  });
  return [view.stored.reshape?.reads, ...losses].join(', ');
}

export function isReshaped(view: StageView): boolean {
  const { reshape } = view.stored;
  return !reshape || reshape.revision === reshapeRevision(view);
}

const phaseKind: RoundKind = {
  name: 'reshape',
  next({ stored }) {
    const round = phaseRound(stored);
    return round && !isWhole(round) ? round : null;
  },
  rows: async () => [],
  hasWork: (_round, _batch, marker) => marker.parts.length === 0,
  filling: null,
  preparesInput: true,
  async write(batch) {
    const { context, view, item, round } = batch;
    const { store } = context;
    let result: unknown;
    try {
      result = await (await openIntake(context, view)).runTask(item.batch);
    } catch (error) {
      // A try that comes late finds that what it was to read has been cleared away.
      if (error instanceof DamagedRunError && (await loadState(store))?.state.open?.round !== round.id) return {};
      throw error;
    }
    const body = Buffer.from(stringifyJson(result));
    const part = await putPart(store, `${partPrefix(batch)}.json`, body, [item.batch], false);
    await store.put(spareKey(part.key), body);
    return { parts: [part], settled: toRanges([item.batch]) };
  },
  publishes: false,
};
