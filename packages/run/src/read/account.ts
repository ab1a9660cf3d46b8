/** The seed's records and each row's fate, stage by stage, for an export that shows them side by side. */
import { counted, range, stringifyJson } from '#base';
import type { AccountEntry } from '#schema';
import type { Store } from '#store';
import { predicateOf } from '../job/gate.ts';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { Origin } from '../records/work-row.ts';
import type { StageView } from '../rounds/kind.ts';
import { removedByReview } from '../rounds/reviewed.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { chunkCount, decodeCells, readChunk } from '../rows/snapshot.ts';
import { type Fate, fatesOf } from './fates.ts';
import { filteredByReshape, mergedByReshape } from './reshaped.ts';

type Outcome = Pick<AccountEntry, 'status' | 'stage' | 'column' | 'reason'>;

const SEED: Outcome = { status: 'seed', stage: null, column: null, reason: null };
const UNFINISHED = 'The run has not finished it.';

/** The entries up to the stage `last`, from a place on. */
export async function* accountOf(
  store: Store,
  run: RunView,
  last: number,
  [fromStage, from]: AccountEntry['place'] = [0, 0],
): AsyncGenerator<AccountEntry> {
  if (fromStage === 0) yield* seedEntries(store, run, from);
  for (const index of range(Math.max(0, fromStage - 1), Math.min(last + 1, run.state.stages.length))) {
    const view = viewStage(run.job, run.state, index);
    const [first, { requested }] = [index === fromStage - 1 ? from : 0, view.policy.scope(view.stored)];
    const positions = range(first, requested);
    for await (const fate of fatesOf(store, run, index, positions)) {
      const { position, source_row_index, path, values } = fate.row;
      const outcome = fate.state === 'produced' && index < last ? onwards(run, index + 1) : outcomeOf(fate, run, view);
      const cells = outcome.status === 'passed_on' ? {} : (fate.output ?? values);
      yield { place: [index + 1, position], source_row_index, ...(path && { path }), ...outcome, cells };
    }
    let position = requested;
    for await (const { origin, ...outcome } of reshapedAway(store, run, index)) {
      const { source_row_index, path } = origin;
      const entry = { source_row_index, ...(path && { path }), stage: view.stage.name, column: null, cells: {} };
      if (position >= first) yield { place: [index + 1, position], ...entry, ...outcome };
      position++;
    }
  }
}

/** The rows that a review or a stage's reshape removed, or that went in a group of several records, which have no position in it. */
async function* reshapedAway(
  store: Store,
  run: RunView,
  index: number,
): AsyncGenerator<{ origin: Origin } & Pick<Outcome, 'status' | 'reason'>> {
  for await (const origin of removedByReview(store, run, index)) {
    yield { origin, status: 'filtered', reason: 'A review removed it.' };
  }
  for await (const { origin, cause, match } of filteredByReshape(store, run, index)) {
    const kept = cause === 'duplicate' && match ? (match.seed_record_id ?? match.source_row_index) : null;
    yield { origin, status: 'filtered', reason: kept === null ? cause : `${cause} of ${stringifyJson(kept)}` };
  }
  for await (const { into, from } of mergedByReshape(store, run, index)) {
    const reason = `It went into the group ${stringifyJson(into.group_key ?? {})}.`;
    for (const origin of from) if (origin.source_row_index !== null) yield { origin, status: 'grouped', reason };
  }
}

async function* seedEntries(store: Store, { state }: RunView, from: number): AsyncGenerator<AccountEntry> {
  const { segments: [segment] = [], fields = [] } = state.stages[0]?.input ?? {};
  if (!segment) return;
  for (const chunk of range(Math.floor(from / segment.chunk_rows), chunkCount(segment))) {
    for (const [offset, line] of (await readChunk(store, segment, chunk)).entries()) {
      const index = chunk * segment.chunk_rows + offset;
      if (index < from) continue;
      const cells = decodeCells(line, fields);
      yield { place: [0, index], source_row_index: index, ...SEED, cells };
    }
  }
}

/** A row that a stage made for the next one, which may not have begun. */
function onwards({ state }: RunView, next: number): Outcome {
  const stage = state.outline[next]?.name ?? null;
  if (state.stages[next]) return { status: 'passed_on', stage, column: null, reason: null };
  return { status: 'cancelled', stage, column: null, reason: UNFINISHED };
}

function outcomeOf({ state: status, failure, tried }: Fate, { job }: RunView, { stage }: StageView): Outcome {
  const outcome = { status, stage: stageKey(job, stage).stage ?? null, column: null, reason: null };
  if (failure) {
    const { column, failure_kind, reason } = failure.record;
    return { ...outcome, column, reason: `${failure_kind}: ${reason}` };
  }
  if (status === 'rejected') {
    return {
      ...outcome,
      column: predicateOf(stage),
      reason: `It was not accepted in ${counted(tried?.attempts ?? 1, 'attempt')}.`,
    };
  }
  if (status === 'filtered') return { ...outcome, reason: 'A processor, a callback or a full selection left it out.' };
  return status === 'cancelled' ? { ...outcome, reason: UNFINISHED } : outcome;
}
