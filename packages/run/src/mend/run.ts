/** Before a resume pays for anything, it reads back all that the run has committed, and mends what it can. */
import type { Store } from '#store';
import type { Closer, RunContext } from '../context/context.ts';
import { stageKey } from '../job/paths.ts';
import { damaged } from '../records/io.ts';
import { MEDIA } from '../records/layout.ts';
import { openedRound, type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { phaseRound, roundsOfRows } from '../rounds/reshape.ts';
import { dueRound, isMapped, viewStage } from '../rounds/stage-view.ts';
import { checkInput, checkInputsToCome, mendMatches } from './inputs.ts';
import { NO_REPAIRS, warningsFrom } from './part.ts';
import { hasIntactLists, isCounted, mendPicked, mendRound } from './round.ts';

/** Throws for damage that can't be mended, in a stage that still has work to do. */
export async function verifyRun(context: RunContext, given: State): Promise<State> {
  const { store, job, runtime, generation } = context;
  let state = await mendReshapes(store, given);
  for (const index of given.stages.keys()) {
    const view = viewStage(job, state, index);
    const { repairs, miscounted, rounds } = await mendStage(context, view);
    const warnings = warningsFrom(repairs, generation).map((one) => ({ ...one, ...stageKey(job, view.stage) }));
    for (const { message } of warnings) runtime.onEvent?.({ type: 'notice', message });
    const matches = await mendMatches(context, view);
    state = {
      ...withStage(state, index, { rounds, matches, republish: view.stored.republish || repairs.republish }),
      warnings: [...state.warnings, ...warnings],
      miscounted: [
        ...state.miscounted.filter(({ stage }) => stage !== index),
        ...miscounted.map((round) => ({ stage: index, round })),
      ],
    };
  }
  await checkInputsToCome(context, job, state);
  if (store.detach) for await (const { key } of store.list(MEDIA)) await store.detach(key);
  return { ...state, verified: generation };
}

/** A reshape costs nothing but time, so what is damaged of it is made again where it can be. */
async function mendReshapes(store: Store, given: State): Promise<State> {
  let state = given;
  for (const [index, stored] of given.stages.entries()) {
    const { reshape } = stored;
    if (!reshape) continue;
    // An intake that was cut short begins again, so nothing that its last phase wrote is read.
    const phase = phaseRound(stored);
    if (phase && state.open?.round === phase.id) state = { ...state, open: null };
    // A revision that is out of date calls for another intake, which lists all the lost rows anew.
    const keepsLosses = !reshape.lost || (await hasIntactLists(store, reshape.lost));
    state = withStage(state, index, {
      rounds: roundsOfRows(stored),
      reshape: keepsLosses ? reshape : { ...reshape, revision: '' },
    });
  }
  return state;
}

/** Gives its repairs, the rounds that need a new tally, and the rounds that the stage keeps. */
async function mendStage(context: Closer, view: StageView) {
  const { store } = context;
  const repairs = { ...NO_REPAIRS };
  const miscounted: string[] = [];
  let lost: string | null = null;
  const mapped = view.stored.rounds.filter((round) => isMapped(view, round));
  for (const round of mapped) {
    const report = await mendRound(context, view, round);
    for (const count of ['restored', 'remade', 'edited'] as const) repairs[count] += report[count];
    repairs.republish ||= report.republish;
    lost ??= report.lost;
    const isClosed = round.generation > 0 && round.id !== view.state.open?.round;
    if (isClosed && !report.lost && !(await isCounted(store, round, report))) miscounted.push(round.id);
  }
  if (repairs.remade > 0 || dueRound(view)) {
    if (lost) throw damaged(store, lost, 'is missing or altered, and has no second copy');
    await checkInput(context, view);
  }
  // If rows are to be made again, the callback has to run again on them.
  const keepsPicked =
    mapped.length === view.stored.rounds.length || ((await mendPicked(context, view, repairs)) && repairs.remade === 0);
  repairs.republish ||= !keepsPicked;
  return { repairs, miscounted, rounds: keepsPicked ? view.stored.rounds : mapped };
}

/** Reopens the next round whose tally is wrong, under the generation that closed it, so that reduce adds it up again. */
export function recount(state: State): State | null {
  const [first, ...miscounted] = state.miscounted;
  if (!first) return null;
  const open = { ...first, generation: 0, batches: 0, lanes: 1 };
  return { ...state, miscounted, open: { ...open, generation: openedRound(state, open).generation } };
}
