import { DamagedRunError, InvalidJobError, type Job, StoreError } from '#schema';
import type { Store } from '#store';
import type { Runtime } from '../contract.ts';
import { type RunView, viewRun } from '../ledger/run-view.ts';
import { findRunId } from '../records/invocation.ts';

/** A run that is only read. */
export interface SourceRun extends RunView {
  store: Store;
}

function refusal(message: string): InvalidJobError {
  return new InvalidJobError({ path: 'reuse_from', message });
}

/** The run that the job names, if it names one. Refuses one that can't feed this job. */
export async function openEarlier(job: Job, runtime: Runtime, simulate: boolean): Promise<SourceRun | null> {
  if (job.reuse_from === null) return null;
  const store = runtime.openStore(job.reuse_from);
  const { location } = store;
  const run = await readingEarlier(async () => {
    if ((await findRunId(store)) === null)
      throw refusal(`there is no run at ${location}. Give the folder that holds its _work.`);
    return viewRun(store);
  }).catch((error: unknown) => {
    // With a deadline, the step is tried again.
    throw error instanceof StoreError && runtime.deadline === undefined ? refusal(error.message) : error;
  });
  if (!run) throw refusal(`the run at ${location} never began its rows, so it has nothing to reuse.`);
  if (run.state.simulated && !simulate) {
    throw refusal(
      `the replies in ${location} are simulated, and can't stand in for real ones. Name a real run, or none.`,
    );
  }
  return { ...run, store };
}

/** Damage to the earlier run is a fault of the job that names it, and none of the run that is beginning. */
export async function readingEarlier<T>(read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw error instanceof DamagedRunError ? refusal(`the earlier run is damaged: ${error.message}`) : error;
  }
}
