import type { RunContext } from '../context/context.ts';
import { orderOf } from '../job/target.ts';
import { generationKey } from '../records/layout.ts';
import { type Round, type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { inputRows } from '../rows/order.ts';
import { passesToShuffle, writeShuffledPass } from '../rows/shuffle.ts';

/** For a round that fills rows. Those that a reshape made are read in their own order. */
export async function shuffleFor(
  context: RunContext,
  state: State,
  view: StageView,
  { start, size }: Round,
): Promise<State | null> {
  return view.stored.reshape ? null : shuffleInput(context, state, view, [start, start + size]);
}

/** Writes out the next pass that these positions of a large, shuffled input need. Null if they need no more. */
export async function shuffleInput(
  { store, job, generation, checkpoints }: RunContext,
  state: State,
  { index, stored: { input } }: StageView,
  [start, end]: [number, number],
): Promise<State | null> {
  if (!input || start >= end) return null;
  const order = orderOf(job, index, inputRows(input), state.random_seed);
  const [pass] = passesToShuffle(input, order, start, end);
  if (pass === undefined) return null;
  const prefix = generationKey(generation, `shuffled-${index}-${pass}`);
  const segment = await writeShuffledPass(store, checkpoints, { input, order, pass, prefix });
  return withStage(state, index, { input: { ...input, shuffled: { ...input.shuffled, [pass]: segment } } });
}
