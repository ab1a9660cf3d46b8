/** A reshape costs nothing but time, so what is damaged of it is made again where it can be. */
import type { RunContext } from '../context/context.ts';
import { type State, withStage } from '../records/state.ts';
import { phaseRound } from '../rounds/reshape.ts';
import { hasIntactLists } from './round.ts';

export async function mendReshapes({ store }: RunContext, given: State): Promise<State> {
  let state = given;
  for (const [index, stored] of given.stages.entries()) {
    const { reshape, rounds } = stored;
    if (!reshape) continue;
    // An intake that was cut short begins again, so nothing that its last phase wrote is read.
    const phase = phaseRound(stored);
    if (phase && state.open?.round === phase.id) state = { ...state, open: null };
    // A revision that is out of date calls for another intake, which lists all the lost rows anew.
    const keepsLosses = !reshape.lost || (await hasIntactLists(store, reshape.lost));
    state = withStage(state, index, {
      rounds: rounds.filter((round) => round !== phase),
      reshape: keepsLosses ? reshape : { ...reshape, revision: '' },
    });
  }
  return state;
}
