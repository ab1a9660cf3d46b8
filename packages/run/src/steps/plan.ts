import { Interrupted, type RunErrorInfo, stagesOf } from '#schema';
import { admit } from '../admit/admit.ts';
import type { RunContext } from '../context/context.ts';
import type { PlanOutcome } from '../contract.ts';
import { outcomeOf, stageError } from '../ledger/outcome.ts';
import { recount, verifyRun } from '../mend/run.ts';
import { publishResult } from '../publish/result.ts';
import { setAside } from '../publish/set-aside.ts';
import { publishStage } from '../publish/stage.ts';
import { haltFor, SUPERSEDED } from '../records/halt.ts';
import { findEnding } from '../records/invocation.ts';
import { type LoadedState, openedRound, saveState, type State } from '../records/state.ts';
import { WorkList } from '../records/work-list.ts';
import { runCallback } from '../rounds/callback.ts';
import { enterLaterStage, isEntered } from '../rounds/enter.ts';
import { isCallbackDue } from '../rounds/output.ts';
import { moveReshape } from '../rounds/reshape-moves.ts';
import { dueRound, mayRun, viewStage } from '../rounds/stage-view.ts';
import { Paused } from '../rows/checkpoints.ts';
import { moveWave, roundToCancel } from '../waves/plan.ts';
import { mapName } from '../waves/maps.ts';
import { openRound } from './open-round.ts';
import { closeRound } from './reduce.ts';
import { needsSummaries, summarise } from './summaries.ts';

const DONE: PlanOutcome = { next: 'done' };

/**
 * Takes the run forward until it needs a map, or has ended. Each move is decided from the stored state alone and
 * ends in one conditional write of it, so any crash or overlap at worst repeats a move.
 */
export async function plan(context: RunContext): Promise<PlanOutcome> {
  const { store, control, generation } = context;
  await control.checkFolder();
  if (await findEnding(store, generation)) return DONE;
  for (;;) {
    const halt = await control.sync();
    try {
      const outcome = await move(context, halt);
      if (outcome) return outcome;
      if (context.closing.isDue()) return { next: 'plan' };
    } catch (error) {
      const cause = haltFor(error);
      if (cause && halt) return end(context, cause, true); // It failed while it was stopping, so it can do no more.
      if (cause) control.raise(cause);
      else if (!(error instanceof Paused || error instanceof Interrupted)) throw error;
      else if (!control.halt || context.closing.isDue()) return { next: 'plan' };
    }
  }
}

/** `overrides` is as in `Ending`. */
async function end(context: RunContext, halt: RunErrorInfo | null, overrides: boolean): Promise<PlanOutcome> {
  try {
    await publishResult(context, { halt, overrides });
    return DONE;
  } catch (error) {
    if (error instanceof Paused) return { next: 'plan' };
    throw error;
  }
}

/** Makes one move. Null means that the state has changed, or is to be read again. */
async function move(context: RunContext, halt: RunErrorInfo | null): Promise<PlanOutcome | null> {
  const { store, generation } = context;
  const loaded = await context.progress.loadState(store);
  if (!loaded || loaded.state.generation < generation) {
    if (halt) return end(context, halt, true);
    await admit(context, loaded);
    return null;
  }
  if (loaded.state.generation > generation) return end(context, SUPERSEDED, true);
  const { state, tag } = loaded;
  const { open } = state;
  const verifies = state.verified < generation && halt?.code !== 'damaged_run' && !context.control.isAbandoned;
  let mended = await setAside(context, state);
  if (verifies) mended ??= await verifyRun(context, state);
  else if (!open) mended ??= recount(state);
  if (mended) {
    await saveState(store, mended, tag);
    return null;
  }
  const isOurs = open?.generation === generation && !context.control.isAbandoned;
  if (isOurs && openedRound(state, open).wave) {
    const outcome = await moveWave(context, loaded);
    if (outcome !== 'close') return outcome;
  } else if (isOurs) {
    const items = new WorkList(store, open).ordinalsKey;
    return { next: 'map', round: mapName(open), items, batches: open.batches, lanes: open.lanes };
  }
  if (open) {
    await closeRound(context, loaded, open);
    return null;
  }
  const toCancel = await roundToCancel(context, state);
  if (toCancel) {
    await openRound(context, viewStage(context.job, state, toCancel.stage), toCancel.round, tag);
    return null;
  }
  for (const index of stagesOf(context.job).keys()) {
    if (await moveStage(context, loaded, index, halt)) return null;
    // After a halt, later stages that have begun still get their files brought up to date.
    if (!halt && outcomeOf(context.job, loaded.state, index).is !== 'finished') break;
  }
  return end(context, halt, false);
}

/** False when the stage needs nothing more from this generation. */
async function moveStage(
  context: RunContext,
  { state, tag }: LoadedState,
  index: number,
  halt: RunErrorInfo | null,
): Promise<boolean> {
  const { store, job, generation, control } = context;
  const save = async (next: State): Promise<true> => {
    await saveState(store, next, tag);
    return true;
  };
  if (!halt && !isEntered(job, state, index)) {
    return save({ ...state, stages: state.stages.toSpliced(index, 1, await enterLaterStage(context, state, index)) });
  }
  if (index >= state.stages.length) return false;

  const view = viewStage(job, state, index);
  if (!halt && (await moveReshape(context, view, tag))) return true;
  const round = control.isAbandoned ? null : dueRound(view, (kind) => mayRun(kind, halt));
  if (round && !(halt && round.generation === generation)) {
    await openRound(context, view, round, tag);
    return true;
  }
  if (!halt && needsSummaries(view)) return save(await summarise(context, view));
  if (view.stored.published_by !== generation) return save(await publishStage(context, view));
  const callsBack = !halt && isCallbackDue(view) && !stageError(view);
  return callsBack && save(await runCallback(context, view));
}
