import { toPlain } from '#base';
import type { Job, TerminalFailure, UnresolvedSlot } from '#schema';
import type { Store } from '#store';
import { placeOfRow } from '#tables';
import { uncommittedUsage } from '../execute/journal.ts';
import { stageKey } from '../job/paths.ts';
import { sequenceOf } from '../job/target.ts';
import { readInvocation } from '../records/invocation.ts';
import type { Marker } from '../records/marker.ts';
import { readRunningTally } from '../records/running-tally.ts';
import { loadState, openedRound, type State, withRound } from '../records/state.ts';
import { readFailures, tallySoFar } from '../records/tally.ts';
import { plainOrigin } from '../records/work-row.ts';
import type { StageView } from '../rounds/kind.ts';
import { viewStage } from '../rounds/stage-view.ts';

/** A run's state with the job that it belongs to. */
export interface RunView {
  job: Job;
  state: State;
}

/**
 * The run as it stands, with an open round's markers counted. Null until a plan has admitted a job.
 * `journals` adds the usage of batches that have not committed, which takes too many reads for a poll.
 * `quick` takes the round's running tally if it keeps one, which can miss a batch for a while.
 */
export async function viewRun(store: Store, { journals = false, quick = false } = {}): Promise<RunView | null> {
  const state = (await loadState(store))?.state;
  if (!state) return null;
  const { job } = await readInvocation(store, state.generation);
  if (!state.open) return { job, state };
  const round = openedRound(state, state.open);
  const settle = async (batch: number, marker: Marker): Promise<Marker> => ({
    ...marker,
    journal_usage: await uncommittedUsage({ store, round: round.id, batch, generation: state.generation }, marker),
  });
  const running = quick && (await readRunningTally(store, state.open));
  const tally = running || (await tallySoFar(store, round, journals ? { settle } : {}));
  return { job, state: withRound(state, state.open.stage, { ...round, generation: 0, tally }) };
}

export function viewStages({ job, state }: RunView): StageView[] {
  return state.stages.map((_, index) => viewStage(job, state, index));
}

/** In order of stage and position: all of them, or `only` those of one generation. The first `from` are passed over. */
export async function* failuresOf(
  store: Store,
  run: RunView,
  { only, from = 0 }: { only?: number; from?: number } = {},
): AsyncGenerator<TerminalFailure> {
  const numbers = run.state.stages[0]?.input?.row_numbers;
  let before = 0;
  for (const { stage, stored, policy } of viewStages(run)) {
    for (const round of policy.finalRounds(stored)) {
      for await (const { generation, ...failure } of readFailures(store, round, Math.max(0, from - before))) {
        const place = numbers && failure.source_row_index !== null && placeOfRow(numbers, failure.source_row_index);
        if (only === undefined || generation === only) yield { ...stageKey(run.job, stage), ...failure, ...place };
      }
      before += round.tally.failed;
    }
  }
}

/** The rows that a gate did not get accepted, in order of stage and position. */
export async function* unresolvedOf(store: Store, run: RunView, hasEnded: boolean): AsyncGenerator<UnresolvedSlot> {
  for (const view of viewStages(run)) {
    const tried = view.policy.gate?.unresolved(store, view.stored, sequenceOf(store, view), hasEnded);
    for await (const { row, attempts, isFinal } of tried ?? []) {
      yield {
        ...stageKey(run.job, view.stage),
        seed_row_index: row.position,
        ...plainOrigin(row),
        state: isFinal ? (row.failed ? 'failed' : 'rejected') : 'cancelled',
        attempts,
        predicate: row.verdict === 'rejected' && !row.failed ? false : null,
        last_attempt: toPlain(row.values),
      };
    }
  }
}
