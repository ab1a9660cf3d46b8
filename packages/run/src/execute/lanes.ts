import { sleep } from '#base';
import type { Gateway } from '#models';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { batchKey, parseBatchKey } from '../records/layout.ts';
import type { OpenRound } from '../records/state.ts';

/** A listing costs as much as a write, so the waits double, and a long batch makes few. */
const POLL_MS = { first: 5000, longest: 20_000 };

/** As the last batches of a map finish, lets this one use their shares of the limits. Runs until `done` aborts. */
export async function growShare(
  { store, runtime, driver }: Pick<RunContext, 'store' | 'runtime' | 'driver'>,
  open: OpenRound,
  gateway: Gateway,
  ordinal: number,
  done: AbortSignal,
): Promise<void> {
  // A lane is left empty only once every batch has begun, and by then as a rule only the last are still running.
  if (!driver.separateProcesses || ordinal < open.batches - open.lanes) return;
  const countCommitted = commitCounter(store, open);
  for (let [lanes, waitMs] = [open.lanes, POLL_MS.first]; lanes > 1; waitMs = Math.min(2 * waitMs, POLL_MS.longest)) {
    await sleep(runtime.clock, waitMs, done);
    if (done.aborted) return;
    lanes = Math.max(1, Math.min(lanes, open.batches - (await countCommitted())));
    if (!done.aborted) gateway.setLanes(lanes);
  }
}

/** Counts the batches that this generation has committed, or fewer. */
function commitCounter(store: Store, open: OpenRound): () => Promise<number> {
  // Batches below this one are known to be committed, so no later listing has to go through them again.
  let unbroken = 0;
  return async () => {
    let committed = unbroken;
    try {
      const listing = store.list(batchKey(open.round, 'markers'), batchKey(open.round, 'markers', unbroken));
      for await (const { key } of listing) {
        const named = parseBatchKey(key);
        if (named?.generation !== open.generation) continue;
        committed++;
        if (named.batch === unbroken) unbroken++;
      }
    } catch {
      // What was counted is still a lower bound, and the batch's own writes will report a store that is down.
    }
    return committed;
  };
}
