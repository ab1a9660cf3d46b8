/** The plan's part in a reshape: it begins an intake, goes from each phase to the next, and takes in the rows. */
import { collect, counted, mapOrdered, parseJson, range, sum } from '#base';
import type { StepRecord } from '#reshape';
import { DamagedRunError, type ReshapeCounts, type ReshapeStep } from '#schema';
import type { Store } from '#store';
import type { Planner, RunContext } from '../context/context.ts';
import { failureRecord } from '../execute/failure.ts';
import { chooseBatchSize } from '../job/sizing.ts';
import { checkReshapedTarget } from '../job/target.ts';
import { encodeChecked, readFingerprinted } from '../records/checked.ts';
import { encodeRecords, removeAll } from '../records/io.ts';
import { roundKey } from '../records/layout.ts';
import { type DatedFailure, type Part, STORE_WIDTH } from '../records/marker.ts';
import { loadState, type ReshapeState, type Round, saveState, type State, withStage } from '../records/state.ts';
import { addLoss, addWarnings, failuresKey, readIndex, writeIndex } from '../records/tally.ts';
import { onceBegun } from './enter.ts';
import { type Delivered, historyKey, intakeId, openIntake } from './intake.ts';
import type { StageView } from './kind.ts';
import { isReshaped, phaseRound, reshapeRevision, roundsOfRows } from './reshape.ts';
import { isWhole, newRound } from './round.ts';
import { shuffleInput } from './shuffle.ts';
import { viewStage } from './stage-view.ts';

/** A reshape shows no progress, and this many rows take some seconds. */
const ROWS_WORTH_A_NOTICE = 50_000;

/** False when the reshape is done, or waits for a round. */
export async function moveReshape(context: RunContext, view: StageView, tag: string): Promise<boolean> {
  const { store, generation } = context;
  const { stored } = view;
  const { reshape } = stored;
  if (!reshape || (!reshape.intake && isReshaped(view))) return false;

  // An intake costs nothing but time, and the run may have changed under one that was cut short. So it begins again.
  if (reshape.intake?.generation !== generation) {
    const intake = { generation, phases: 0 };
    const shuffled = await shuffleInput(context, view, [reshape.taken, reshape.reads]);
    const saved = await saveState(store, shuffled ?? withIntake(view, { intake }), tag);
    const rows = reshape.reads - reshape.taken;
    if (saved && !shuffled && rows >= ROWS_WORTH_A_NOTICE) {
      context.runtime.onEvent?.({ type: 'notice', message: `Reshaping ${counted(rows, 'row')} for "${stored.name}".` });
    }
    if (saved && !shuffled && reshape.intake) await removeAll(store, roundKey(intakeId(view), ''));
    return true;
  }
  const round = phaseRound(stored);
  if (round && !isWhole(round)) return false;
  try {
    await advance(context, view, tag, round);
  } catch (error) {
    // A try that another has overtaken finds that what it was to read has been cleared away.
    if (!(error instanceof DamagedRunError) || (await loadState(store))?.tag === tag) throw error;
  }
  return true;
}

/** Runs a stage's first intake from start to end in this process, and saves no state. */
export async function reshapeAtOnce(context: RunContext, given: StageView): Promise<State> {
  const begun = withIntake(given, { intake: { generation: context.generation, phases: 0 } });
  const view = viewStage(given.job, begun, given.index);
  const intake = await openIntake(context, view);
  while (!intake.next.done) {
    intake.finishPhase(await collect(mapOrdered(range(0, intake.next.value.tasks), 1, (task) => intake.runTask(task))));
  }
  return takeIn(context, view, intake.next.value);
}

/** A phase of one task is not worth a map, and runs here. */
async function advance(context: RunContext, view: StageView, tag: string, ended?: Round): Promise<void> {
  const { store, generation, checkpoints } = context;
  const intake = await openIntake(context, view);
  if (ended) intake.finishPhase(await resultsOf(store, ended));
  while (!intake.next.done && intake.next.value.tasks === 1) {
    intake.finishPhase([await intake.runTask(0)]);
    if (checkpoints.isDue()) break;
  }
  const { next, history } = intake;
  if (next.done) {
    if (!(await saveState(store, await takeIn(context, view, next.value), tag))) return;
    const inUse = (await import('#reshape')).keysInUse(next.value.records);
    return removeAll(store, roundKey(intakeId(view), 'spill/'), (key) => inUse.has(key));
  }
  const phases = history.length;
  const { tasks } = next.value;
  await store.put(historyKey(view, phases), encodeChecked(history));
  const round = newRound(view, '', { id: `${intakeId(view)}-${phases}`, kind: 'reshape', size: tasks, batch_size: 1 });
  await saveState(store, withIntake(view, { intake: { generation, phases } }, tasks > 1 ? [round] : []), tag);
}

/** The state with the reshape changed, and the rounds that are `due` in place of that of its last phase. */
function withIntake({ state, index, stored }: StageView, change: Partial<ReshapeState>, due: Round[] = []): State {
  return withStage(state, index, {
    reshape: { ...(stored.reshape as ReshapeState), ...change },
    rounds: [...roundsOfRows(stored), ...due],
  });
}

async function resultsOf(store: Store, round: Round): Promise<unknown[]> {
  const parts = (await readIndex(store, round)).map(({ parts: [part] }) => part as Part);
  const bodies = await collect(mapOrdered(parts, STORE_WIDTH, (part) => readFingerprinted(store, part.key, part)));
  return bodies.map((body) => parseJson(body.toString()));
}

/** The state with the intake's rows added to the stage's. */
async function takeIn(context: RunContext, view: StageView, { segments, records }: Delivered): Promise<State> {
  const { store, compiler, invocation } = context;
  const { job, state, index, stage, stored, policy } = view;
  const before = stored.reshape as ReshapeState;
  const target = stored.target + sum(segments, ({ rows }) => rows);
  const rows = { ...before.rows, segments: [...before.rows.segments, ...segments] };
  onceBegun(() => checkReshapedTarget(job, index, invocation.max_rows, { ...policy.scope(stored), target }));
  const recordsKey = roundKey(intakeId(view), 'steps.json');
  await store.put(recordsKey, encodeChecked(records));
  const reshaped = withIntake(view, {
    taken: before.reads,
    revision: reshapeRevision(view),
    intakes: before.intakes + 1,
    intake: null,
    rows,
    records: recordsKey,
    counts: countsOf(stage.reshape ?? [], records),
    lost: await writeLosses(context, view, records, target),
  });
  const compiled = await compiler.stage(state, index);
  const load = { rows: target, input: rows, copies: policy.rowCopies };
  const batch_size = stored.target > 0 ? stored.batch_size : chooseBatchSize(context, compiled, load);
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
  { store, generation }: Planner,
  view: StageView,
  records: StepRecord[],
  firstPosition: number,
): Promise<Round> {
  const { readPages } = await import('#reshape');
  const round = newRound(view, '', { id: `${intakeId(view)}-lost`, kind: 'reshape', size: 0, generation });
  const { tally } = round;
  const pages = records.flatMap(({ lost }) => lost);
  async function* failures(): AsyncGenerator<DatedFailure> {
    for await (const page of readPages(store, pages)) {
      for (const { origin, ...cause } of page) {
        addLoss(tally.losses, cause, 1);
        yield failureRecord({ position: firstPosition + tally.failed++, ...origin }, { ...cause, generation });
      }
    }
  }
  await store.putStream(failuresKey(round, generation), encodeRecords(failures()));
  await writeIndex(store, round, []);
  for (const { warnings } of records) addWarnings(tally.warnings, warnings);
  return round;
}
