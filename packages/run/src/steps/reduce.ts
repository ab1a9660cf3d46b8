import type { RunContext } from '../context/context.ts';
import { writeLongFile } from '../context/long-file.ts';
import { batchKey } from '../records/layout.ts';
import { type DatedFailure, type Marker, newestGenerations, scanMarkers } from '../records/marker.ts';
import { uniqueName } from '../records/names.ts';
import { type LoadedState, type OpenRound, saveState, type Tally, withRound } from '../records/state.ts';
import { failuresKey, RoundSum, type RoundSumSoFar } from '../records/tally.ts';
import { createRoundContext } from '../rounds/round-context.ts';
import { seal } from './commit.ts';

/**
 * Closes the open round: seals the batches that never committed, and adds up the markers.
 * A generation also closes the round that a killed one left open, under the killed one's number.
 * Throws `Paused` near a deadline.
 */
export async function closeRound(context: RunContext, { state, tag }: LoadedState, open: OpenRound): Promise<void> {
  const { store, control, runtime, driver } = context;
  const opened = createRoundContext(context, state, open);
  const { round, view, kind, work } = opened;
  const wasHalted = open.generation < context.generation || (await control.sync()) !== null;
  const journalled = await newestGenerations(store, batchKey(round.id, 'journals'), open.generation);

  const settle = async (batch: number, prior: Marker): Promise<Marker> => {
    if (prior.generation === open.generation || !kind.hasWork(round, batch, prior, view.retryBefore)) return prior;
    // A round that fills no columns loses no row: its sources still hold them, and the batch stays to be done.
    const lost = !wasHalted && kind.filling !== null;
    // In one process no try can come late, so a batch that never began needs no seal.
    if (!lost && !driver.separateProcesses && !journalled.has(batch)) return prior;
    const item = lost ? await work.find(batch) : { batch };
    if (!item) return prior;
    return seal({ ...opened, item, prior, name: uniqueName(runtime) }, lost, journalled.has(batch));
  };

  const file = { name: `reduce-${round.id}-${open.generation}`, key: failuresKey(round, open.generation) };
  const tally = await writeLongFile<RoundSumSoFar, Tally>(context, file, (saved) => {
    const total = new RoundSum(saved);
    async function* groups(): AsyncGenerator<DatedFailure[]> {
      for await (const marked of scanMarkers(store, round, { from: saved?.batches, upTo: open.generation, settle })) {
        total.add(marked);
        yield marked.marker.failures;
      }
    }
    return { groups: groups(), place: () => total.soFar(), end: () => total.write(store, round, open.generation) };
  });
  const closed = withRound(state, open.stage, { ...round, generation: open.generation, tally });
  await saveState(store, { ...closed, open: null }, tag);
}
