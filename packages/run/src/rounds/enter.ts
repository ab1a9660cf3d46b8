/** How a stage begins, or grows: its input, its target and its first state. */
import { Halt, InvalidJobError, type Job, type Stage, stagesOf } from '#schema';
import type { Planner, RunContext } from '../context/context.ts';
import type { CompiledStage } from '../job/compile.ts';
import { overrideFor } from '../job/overrides.ts';
import { chooseBatchSize } from '../job/sizing.ts';
import { checkTarget, targetOf } from '../job/target.ts';
import type { StoredInvocation } from '../records/invocation.ts';
import { positionsRead, type ReshapeState, type StageInput, type StageState, type State } from '../records/state.ts';
import { inputRows } from '../rows/order.ts';
import { encodeLine, type LinePage, takenRows } from '../rows/snapshot.ts';
import type { StageView } from './kind.ts';
import { outputOf, outputRevision, traceOutput, writeNextInput } from './output.ts';
import { takeReviewed } from './reviewed.ts';
import { policyOf, viewStage } from './stage-view.ts';

/** A stage's state for this input and this job: new, or grown from what it was. */
export function enterStage(
  context: Pick<RunContext, 'job' | 'invocation' | 'driver' | 'runtime'>,
  compiled: CompiledStage,
  input: StageInput | null,
  before?: StageState,
): StageState {
  const { job } = context;
  const { index, stage, pipeline } = compiled;
  const target = targetOf(job, index, input && inputRows(input));
  checkGrowth(context.invocation, index, target, before);
  if (before?.reshape) return { ...before, input, reshape: { ...before.reshape, reads: target } };
  if (before) return { ...before, input, target };
  return {
    name: stage.name,
    ...(compiled.reshape ? { target: 0, reshape: beginReshape(compiled, target) } : { target }),
    batch_size: chooseBatchSize(context, compiled, { rows: target, input, copies: policyOf(stage).rowCopies }),
    input,
    tables: [...pipeline.tables],
    selected: pipeline.selected,
    rounds: [],
    published_by: 0,
    summaries: null,
  };
}

function beginReshape({ stage, reshape }: CompiledStage, reads: number): ReshapeState {
  const rows = { fields: reshape?.fields ?? [], segments: [], version: '', shuffled: {} };
  const counts = (stage.reshape ?? []).map(({ type }) => ({ type, rows_in: 0, rows_out: 0, filtered: 0 }));
  return { reads, taken: 0, revision: '', intakes: 0, intake: null, rows, records: null, counts, lost: null };
}

/** Refuses a target that a stage can't take, be it new or begun. */
export function checkGrowth(invocation: StoredInvocation, index: number, target: number, before?: StageState): void {
  const { job, max_rows } = invocation;
  const begun = before && { target: positionsRead(before), ...policyOf(stagesOf(job)[index] as Stage).scope(before) };
  checkTarget(job, index, target, max_rows, begun);
}

/** Seeds a stage from the one before. */
export async function enterLaterStage(context: RunContext, state: State, index: number): Promise<StageState> {
  const before = state.stages[index];
  const reviewed = overrideFor(context.job, state.overrides, index);
  const previous = viewStage(context.job, state, index - 1);
  const { input, ...review } = !reviewed
    ? { input: await takeOutput(context, previous) }
    : before?.input
      ? { input: before.input }
      : await takeReviewed(context, previous, reviewed);
  const compiled = await context.compiler.stage(state, index);
  const entered = { ...onceBegun(() => enterStage(context, compiled, input, before)), ...review };
  return before ? entered : apartFromEarlier(entered, state, context.generation);
}

/** After `rerun_from`, a new stage may have the index of one that was dropped. It gets round ids that differ from those. */
export function apartFromEarlier(stage: StageState, state: State | undefined, generation: number): StageState {
  return state?.set_aside ? { ...stage, rerun_in: generation } : stage;
}

/** Turns a refusal of the job into a halt, for a check that is made after rows have been paid for. */
export function onceBegun<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof InvalidJobError)) throw error;
    throw new Halt('step_failed', `${error.message} Then resume the run: its earlier stages are kept.`);
  }
}

/** Whether a later stage has begun, with all of the output before it and the row count that the job now asks for. */
export function isEntered(job: Job, state: State, index: number): boolean {
  const stored = state.stages[index];
  if (!stored?.input || index === 0) return stored !== undefined;
  const isCurrent =
    stored.override !== undefined || stored.input.version === outputRevision(state.stages[index - 1] as StageState);
  return isCurrent && positionsRead(stored) === targetOf(job, index, inputRows(stored.input));
}

/** Makes a stage's output the next one's input. Rows that it has gained since go at the end, so none moves. */
async function takeOutput(planner: Planner, view: StageView): Promise<StageInput> {
  const { fields } = outputOf(view);
  const version = outputRevision(view.stored);
  const before = view.state.stages[view.index + 1]?.input ?? { fields, segments: [], version: '', shuffled: {} };
  if (before.version === version) return before;
  async function* read(fromBatch: number | undefined): AsyncGenerator<LinePage<number>> {
    const isTaken = await takenRows(planner.store, before);
    for await (const { batch, rows } of traceOutput(planner.store, view, { fromBatch })) {
      const fresh = rows.filter(({ origin }) => !isTaken(origin.from));
      yield { cursor: batch, lines: fresh.map(({ row, origin }) => encodeLine(origin, row, fields)) };
    }
  }
  const segment = await writeNextInput(planner, view, read);
  return { ...before, version, segments: segment.rows > 0 ? [...before.segments, segment] : before.segments };
}
