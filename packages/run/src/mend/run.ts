/** Before a resume pays for anything, it reads back all that the run has committed, and mends what it can. */
import type { RunContext } from '../context/context.ts';
import { stageKey } from '../job/paths.ts';
import { damaged } from '../records/io.ts';
import { MEDIA } from '../records/layout.ts';
import { openedRound, type Round, type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { dueRound, isMapped, viewStage } from '../rounds/stage-view.ts';
import { type Findings, NO_FINDINGS, warningsFrom } from './findings.ts';
import { checkInput, checkInputsToCome, mendMatches } from './inputs.ts';
import { mendReshapes } from './reshape.ts';
import { isCounted, mendPicked, mendRound } from './round.ts';

/** Throws for damage that can't be mended, in a stage that still has work to do. */
export async function verifyRun(context: RunContext, given: State): Promise<State> {
  const { store, job, runtime, generation } = context;
  let state = await mendReshapes(context, given);
  for (const index of given.stages.keys()) {
    const view = viewStage(job, state, index);
    const { findings, miscounted, rounds } = await mendStage(context, state, view);
    const warnings = warningsFrom(findings, generation).map((one) => ({ ...one, ...stageKey(job, view.stage) }));
    for (const { message } of warnings) runtime.onEvent?.({ type: 'notice', message });
    const matches = await mendMatches(context, state, view);
    state = {
      ...withStage(state, index, { rounds, matches, republish: view.stored.republish || findings.republish }),
      warnings: [...state.warnings, ...warnings],
      miscounted: [
        ...state.miscounted.filter(({ stage }) => stage !== index),
        ...miscounted.map((round) => ({ stage: index, round })),
      ],
    };
  }
  await checkInputsToCome(context, state);
  if (store.detach) for await (const { key } of store.list(MEDIA)) await store.detach(key);
  return { ...state, verified: generation };
}

async function mendStage(
  context: RunContext,
  state: State,
  view: StageView,
): Promise<{ findings: Findings; miscounted: string[]; rounds: Round[] }> {
  const { store } = context;
  const findings = { ...NO_FINDINGS };
  const miscounted: string[] = [];
  let lost: string | null = null;
  const mapped = view.stored.rounds.filter((round) => isMapped(view, round));
  for (const round of mapped) {
    const report = await mendRound(context, state, view, round);
    for (const count of ['restored', 'remade', 'edited'] as const) findings[count] += report[count];
    findings.republish ||= report.republish;
    lost ??= report.lost;
    const isClosed = round.generation > 0 && round.id !== state.open?.round;
    if (isClosed && !report.lost && !(await isCounted(store, round, report))) miscounted.push(round.id);
  }
  if (findings.remade > 0 || dueRound(view)) {
    if (lost) throw damaged(store, lost, 'is missing or altered, and has no second copy');
    await checkInput(context, view);
  }
  // A callback picks again from rows that are made again.
  const keepsPicked =
    mapped.length === view.stored.rounds.length ||
    ((await mendPicked(context, state, view, findings)) && findings.remade === 0);
  findings.republish ||= !keepsPicked;
  return { findings, miscounted, rounds: keepsPicked ? view.stored.rounds : mapped };
}

/** Opens a round whose tally no longer holds, in the name of the generation that closed it, for reduce to close again. */
export function recount(state: State): State | null {
  const [first, ...miscounted] = state.miscounted;
  if (!first) return null;
  const open = { ...first, generation: 0, batches: 0, lanes: 1 };
  return { ...state, miscounted, open: { ...open, generation: openedRound(state, open).round.generation } };
}
