/** Moves the files of the stages that `rerun_from` dropped out of the way, since their rows were paid for. */
import { collect, forEachParallel, inGroups } from '#base';
import type { Closer } from '../context/context.ts';
import { padded } from '../records/layout.ts';
import { STORE_WIDTH } from '../records/marker.ts';
import type { State } from '../records/state.ts';
import { Paused } from '../rows/checkpoints.ts';
import { checkNotSuperseded } from './files.ts';

const FILES_AT_A_TIME = 200;

/** Null if there is nothing to move. A file is removed once it is copied, so a next try finds only the rest. */
export async function setAside(context: Closer, state: State): Promise<State | null> {
  const { store, closing } = context;
  const aside = state.set_aside;
  if (!aside?.to_move.length) return null;
  for (const name of aside.to_move) {
    const files = await collect(store.list(`stages/${name}/`));
    for await (const group of inGroups(files, FILES_AT_A_TIME)) {
      const keys = group.map(({ key }) => key);
      await forEachParallel(keys, STORE_WIDTH, async (key) => {
        await store.copy(key, key.replace('stages/', `set-aside/${padded(aside.generation, 3)}/`), { ifTag: null });
      });
      await checkNotSuperseded(context);
      await store.remove(keys);
      if (closing.isDue()) throw new Paused();
    }
  }
  return { ...state, set_aside: { ...aside, to_move: [] } };
}
