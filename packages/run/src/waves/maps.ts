/** How a round passes from a map to a wave, and back. */
import type { Usage } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { budgetLeft, fillPool, hasBudget } from '../execute/budget.ts';
import { runUsage } from '../ledger/counts.ts';
import { viewRun } from '../ledger/run-view.ts';
import { CANCELLED } from '../records/halt.ts';
import { removeAll } from '../records/io.ts';
import { roundKey } from '../records/layout.ts';
import {
  type LoadedState,
  loadState,
  openedRound,
  type OpenRound,
  saveState,
  type State,
  withRound,
} from '../records/state.ts';
import { cancelJobsKey, mapOf, type MapState, type Wave, waveKey } from '../records/wave.ts';
import { listAsks } from './asks.ts';

/** More than a line's own tries can take, its try without a schema included. */
const MOST_IDLE_WAVES = 5;

export function usesBatchApis({ job, invocation }: Pick<RunContext, 'job' | 'invocation'>): boolean {
  return job.batch_api === true && !invocation.simulate;
}

/** What the driver calls a round's map by. Each map has its own, so that a late call from an earlier one is ignored. */
export function mapName(open: OpenRound): string {
  const { number } = mapOf(open);
  return number > 0 ? `${open.round}#${number}` : open.round;
}

/** Whether this map is the one that is under way. */
export function isMapUnderWay(state: State | undefined, open: OpenRound): boolean {
  if (state?.generation !== open.generation || state.open?.generation !== open.generation) return false;
  return mapName(state.open) === mapName(open) && !openedRound(state, state.open).wave;
}

/** After a map, begins a wave of what its batches asked for. False if the round is to be closed instead. */
export async function beginWave(context: RunContext, { state, tag }: LoadedState, open: OpenRound): Promise<boolean> {
  const { store, job, control, runtime, generation } = context;
  const { number, halt } = mapOf(open);
  if (halt) control.raise(halt);
  if (!usesBatchApis(context)) return false;
  if (await store.stat(cancelJobsKey(generation))) control.raise(CANCELLED);
  if (await control.sync()) return false;
  const queue = await listAsks({ store, round: open.round, wave: { generation, number } });
  // A late duplicate finds none because they have been answered and removed, and must not close the round.
  if (queue.length === 0) return !isMapUnderWay((await loadState(store))?.state, open);
  const wave: Wave = {
    generation,
    number,
    began_at: runtime.clock.now(),
    queue,
    jobs: [],
    sent: 0,
    collected: 0,
    has_answers: false,
    room: hasBudget(job.budget) ? budgetLeft(job.budget, await spentSoFar(store), state) : null,
    failing_since: null,
  };
  await saveState(store, withRound(state, open.stage, { ...openedRound(state, open), wave }), tag);
  return true;
}

/** Once every job has been collected, opens the next map. */
export async function endWave(context: RunContext, { state, tag }: LoadedState, open: OpenRound): Promise<void> {
  const { store, job } = context;
  const { wave, ...round } = openedRound(state, open);
  if (!wave) return;
  const next = { ...open, sweep: mapAfter(mapOf(open), wave) };
  if (hasBudget(job.budget)) await fillPool(store, next, budgetLeft(job.budget, await spentSoFar(store), state));
  await saveState(store, { ...withRound(state, open.stage, round), open: next }, tag);
  if (isStillOut(wave, open, (await loadState(store))?.state)) return;
  const nextWave = waveKey(round.id, { ...wave, number: wave.number + 1 });
  await removeAll(store, roundKey(round.id, 'waves/'), (key) => key >= nextWave);
}

function isStillOut({ generation, number }: Wave, open: OpenRound, state: State | undefined): boolean {
  const wave = state && openedRound(state, open).wave;
  return wave?.generation === generation && wave.number === number;
}

function mapAfter({ number, idle_waves: before, halt }: MapState, wave: Wave): MapState {
  const idle_waves = wave.has_answers ? 0 : before + 1;
  const message = `${MOST_IDLE_WAVES} waves of batch jobs in a row brought no answer. Check the provider's status, and resume.`;
  const outage = idle_waves >= MOST_IDLE_WAVES ? ({ code: 'provider_outage', message } as const) : null;
  return { number: number + 1, idle_waves, halt: halt ?? outage };
}

/** No batch has committed the replies of earlier waves, so the journals are read. */
async function spentSoFar(store: Store): Promise<Usage> {
  const run = await viewRun(store, { journals: true });
  return run ? runUsage(run.state) : {};
}
