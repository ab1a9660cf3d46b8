import type { Planner } from '../context/context.ts';
import { orderOf } from '../job/target.ts';
import { generationKey } from '../records/layout.ts';
import { type State, withStage } from '../records/state.ts';
import { inputRows } from '../rows/order.ts';
import { passesToShuffle, writeShuffledPass } from '../rows/shuffle.ts';
import type { StageView } from './kind.ts';

/** Writes out the next pass that these positions of a large, shuffled input need. Null if they need no more. */
export async function shuffleInput(
  { store, generation, checkpoints }: Planner,
  { job, state, index, stored: { input } }: StageView,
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
