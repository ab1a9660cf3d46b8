/** The seed's records and each row's fate, stage by stage, for an export that shows them side by side. */
import { counted, range } from '#base';
import type { AccountEntry } from '#schema';
import type { Store } from '#store';
import { predicateOf } from '../job/gate.ts';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StageView } from '../rounds/kind.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { chunkCount, decodeCells, readChunk } from '../rows/snapshot.ts';
import { type Fate, fatesOf } from './fates.ts';

type Outcome = Pick<AccountEntry, 'status' | 'stage' | 'column' | 'reason'>;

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
    const positions = range(index === fromStage - 1 ? from : 0, view.policy.scope(view.stored).requested);
    for await (const fate of fatesOf(store, run, index, positions)) {
      const { position, source_row_index, path, values } = fate.row;
      const outcome = fate.state === 'produced' && index < last ? onwards(run, view) : outcomeOf(fate, run, view);
      const cells = outcome.status === 'passed_on' ? {} : (fate.output ?? values);
      yield { place: [index + 1, position], source_row_index, ...(path && { path }), ...outcome, cells };
    }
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
      yield {
        place: [0, index],
        source_row_index: index,
        status: 'seed',
        stage: null,
        column: null,
        reason: null,
        cells,
      };
    }
  }
}

/** A row that a stage made for the next one, which may not have begun. */
function onwards({ state }: RunView, { index, stage }: StageView): Outcome {
  if (state.stages[index + 1]) return { status: 'passed_on', stage: stage.name, column: null, reason: null };
  return { status: 'cancelled', stage: state.outline[index + 1]?.name ?? null, column: null, reason: UNFINISHED };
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
