/** The plan's part in a reshape: it begins an intake, goes from each phase to the next, and takes in the rows. */
import { collect, counted, inGroups, mapOrdered, parseJson, range, sum } from '#base';
import type { StepRecord } from '#reshape';
import { DamagedRunError, type ReshapeCounts, type ReshapeStep } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { chooseBatchSize } from '../job/sizing.ts';
import { checkReshapedTarget } from '../job/target.ts';
import { encodeChecked, readFingerprinted } from '../records/checked.ts';
import { encodeRecords } from '../records/io.ts';
import { roundKey } from '../records/layout.ts';
import { type DatedFailure, type Part, STORE_WIDTH } from '../records/marker.ts';
import {
  type LoadedState,
  loadState,
  type ReshapeState,
  type Round,
  saveState,
  type State,
  withStage,
} from '../records/state.ts';
import { addLoss, addWarnings, failuresKey, readIndex, writeIndex } from '../records/tally.ts';
import { originOf } from '../records/work-row.ts';
import { onceBegun } from '../rounds/enter.ts';
import type { StageView } from '../rounds/kind.ts';
import { isReshaped, phaseRound, reshapeRevision } from '../rounds/reshape.ts';
import { type Delivered, historyKey, openIntake, intakeId } from '../rounds/intake.ts';
import { isWhole, newRound } from '../rounds/round.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { shuffleInput } from './shuffle.ts';

/** A reshape shows no progress, and this many rows take some seconds. */
const ROWS_WORTH_A_NOTICE = 50_000;

/** False when the reshape is done, or waits for a round. */
export async function moveReshape(context: RunContext, loaded: LoadedState, view: StageView): Promise<boolean> {
  const { store, job, generation } = context;
  const { state, tag } = loaded;
  const { index, stored } = view;
  const { reshape } = stored;
  if (!reshape || (!reshape.intake && isReshaped(job, state, index))) return false;

  // An intake costs nothing but time, and the run may have changed under one that was cut short. So it begins again.
  if (reshape.intake?.generation !== generation) {
    const intake = { generation, phases: 0 };
    const shuffled = await shuffleInput(context, state, view, [reshape.taken, reshape.reads]);
    const saved = await saveState(store, shuffled ?? withIntake(state, view, { intake }), tag);
    const rows = reshape.reads - reshape.taken;
    if (saved && !shuffled && rows >= ROWS_WORTH_A_NOTICE) {
      context.runtime.onEvent?.({ type: 'notice', message: `Reshaping ${counted(rows, 'row')} for "${stored.name}".` });
    }
    if (saved && !shuffled && reshape.intake) await clear(store, roundKey(intakeId(view), ''), new Set());
    return true;
  }
  const round = phaseRound(stored);
  if (round && !isWhole(round)) return false;
  try {
    await advance(context, loaded, view, round);
  } catch (error) {
    // A try that another has overtaken finds that what it was to read has been cleared away.
    if (!(error instanceof DamagedRunError) || (await loadState(store))?.tag === tag) throw error;
  }
  return true;
}

/** Runs a stage's first intake from start to end in this process, and saves no state. */
export async function reshapeAtOnce(context: RunContext, state: State, index: number): Promise<State> {
  const { job, generation } = context;
  const begun = withIntake(state, viewStage(job, state, index), { intake: { generation, phases: 0 } });
  const view = viewStage(job, begun, index);
  const intake = await openIntake(context, begun, view, viewStage);
  while (!intake.next.done) {
    intake.finishPhase(await collect(mapOrdered(range(0, intake.next.value.tasks), 1, (task) => intake.runTask(task))));
  }
  return takeIn(context, begun, view, intake.next.value);
}

/** A phase of one task is not worth a map, and runs here. */
async function advance(
  context: RunContext,
  { state, tag }: LoadedState,
  view: StageView,
  ended?: Round,
): Promise<void> {
  const { store, generation, checkpoints } = context;
  const intake = await openIntake(context, state, view, viewStage);
  if (ended) intake.finishPhase(await resultsOf(store, ended));
  while (!intake.next.done && intake.next.value.tasks === 1) {
    intake.finishPhase([await intake.runTask(0)]);
    if (checkpoints.isDue()) break;
  }
  const { next, history } = intake;
  if (next.done) {
    if (!(await saveState(store, await takeIn(context, state, view, next.value), tag))) return;
    const { keysInUse } = await import('#reshape');
    return clear(store, roundKey(intakeId(view), 'spill/'), keysInUse(next.value.records));
  }
  const phases = history.length;
  const { tasks } = next.value;
  await store.put(historyKey(view, phases), encodeChecked(history));
  const round = newRound(view, '', { id: `${intakeId(view)}-${phases}`, kind: 'reshape', size: tasks, batch_size: 1 });
  await saveState(store, withIntake(state, view, { intake: { generation, phases } }, tasks > 1 ? [round] : []), tag);
}

/** The state with the reshape changed, and these in place of the round of its last phase. */
function withIntake(
  state: State,
  { index, stored }: StageView,
  change: Partial<ReshapeState>,
  due: Round[] = [],
): State {
  return withStage(state, index, {
    reshape: { ...(stored.reshape as ReshapeState), ...change },
    rounds: [...stored.rounds.filter(({ kind }) => kind !== 'reshape'), ...due],
  });
}

async function resultsOf(store: Store, round: Round): Promise<unknown[]> {
  const parts = (await readIndex(store, round)).map(({ parts: [part] }) => part as Part);
  return collect(
    mapOrdered(parts, STORE_WIDTH, async (part) =>
      parseJson((await readFingerprinted(store, part.key, part)).toString()),
    ),
  );
}

/** The state with the intake's rows added to the stage's. */
async function takeIn(
  context: RunContext,
  state: State,
  view: StageView,
  { segments, records }: Delivered,
): Promise<State> {
  const { store, job, compiler, invocation } = context;
  const { index, stage, stored, policy } = view;
  const before = stored.reshape as ReshapeState;
  const target = stored.target + sum(segments, ({ rows }) => rows);
  const rows = { ...before.rows, segments: [...before.rows.segments, ...segments] };
  onceBegun(() => checkReshapedTarget(job, index, target + policy.scope(stored).repeats, target, invocation.max_rows));
  const recordsKey = roundKey(intakeId(view), 'steps.json');
  await store.put(recordsKey, encodeChecked(records));
  const reshaped = withIntake(state, view, {
    taken: before.reads,
    revision: reshapeRevision(job, state, index),
    intakes: before.intakes + 1,
    intake: null,
    rows,
    records: recordsKey,
    counts: countsOf(stage.reshape ?? [], records),
    lost: await writeLosses(context, view, records, target),
  });
  const compiled = await compiler.stage(state, index);
  const batch_size = stored.target > 0 ? stored.batch_size : chooseBatchSize(context, compiled, target, rows);
  return withStage(reshaped, index, { target, batch_size, published_by: 0 });
}

function countsOf(steps: ReshapeStep[], records: StepRecord[]): ReshapeCounts[] {
  let lost = 0;
  return records.map((record, at) => {
    const rows_in = record.rowsIn + lost;
    lost += sum(record.lost, ({ rows }) => rows);
    const filtered = sum(record.filtered, ({ rows }) => rows);
    return { type: (steps[at] as ReshapeStep).type, rows_in, rows_out: record.rowsOut + lost, filtered };
  });
}

/** The rows that the steps have lost so far, as a round that has ended. Their positions follow those of the stage's rows. */
async function writeLosses(
  { store, generation }: RunContext,
  view: StageView,
  records: StepRecord[],
  firstPosition: number,
): Promise<Round> {
  const { readPages } = await import('#reshape');
  const round = newRound(view, '', { id: `${intakeId(view)}-lost`, kind: 'reshape', size: 0, generation });
  const { tally } = round;
  async function* failures(): AsyncGenerator<DatedFailure> {
    for await (const page of readPages(
      store,
      records.flatMap(({ lost }) => lost),
    )) {
      for (const { origin, column, failure_kind, reason } of page) {
        const cause = { column, failure_kind, reason };
        addLoss(tally.losses, cause, 1);
        yield {
          seed_row_index: firstPosition + tally.failed++,
          ...originOf(origin),
          ...cause,
          generation,
        } as DatedFailure;
      }
    }
  }
  await store.putStream(failuresKey(round, generation), encodeRecords(failures()));
  await writeIndex(store, round, []);
  for (const { warnings } of records) addWarnings(tally.warnings, warnings);
  return round;
}

async function clear(store: Store, prefix: string, inUse: Set<string>): Promise<void> {
  for await (const found of inGroups(store.list(prefix), 1000)) {
    await store.remove(found.map(({ key }) => key).filter((key) => !inUse.has(key)));
  }
}
