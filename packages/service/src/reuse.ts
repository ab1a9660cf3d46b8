/** Which run a request may reuse: one of this deployment's own, and no other place. */
import { posix } from 'node:path';
import { inGroups } from '#base';
import { openRun } from '#run';
import { DamagedRunError, InvalidJobError, type Job, type Result, RunNotFoundError, totalUsage } from '#schema';
import type { Store } from '#store';
import { isRunId, runPrefix } from './names.ts';
import { readEntry, runIds } from './registry.ts';

const LATEST = 'latest';
const READ_AT_ONCE = 50;
const MOST_RUNS_SEARCHED = 5000;

/** The job with its run's id turned into that run's location, which is how a stored job names it. */
export function withOwnRun(job: Job, store: Store): Job {
  if (job.reuse_from === null) return job;
  const id = job.reuse_from.split(/[/\\]/).at(-1) ?? '';
  const location = isRunId(id) ? store.child(runPrefix(id)).location : null;
  if (location && [id, location].includes(job.reuse_from)) return { ...job, reuse_from: location };
  const message =
    job.reuse_from === LATEST
      ? `"${LATEST}" is for a standing job in the inbox. Give the id of a run of this deployment.`
      : 'must be the id of a run of this deployment.';
  throw new InvalidJobError({ path: 'reuse_from', message });
}

/** Settles a standing job's `reuse_from: latest`. The folder's first file has nothing to reuse. */
export async function withLatest(job: Job, store: Store, upload: { key: string; run_id: string }): Promise<Job> {
  if (job.reuse_from !== LATEST) return job;
  const latest = await latestRun(store, posix.dirname(upload.key), upload.run_id);
  return { ...job, reuse_from: latest, refresh: latest === null ? [] : job.refresh };
}

/** The newest run of the folder that finished, or else the newest that paid for something. */
async function latestRun(store: Store, folder: string, own: string): Promise<string | null> {
  let unfinished: string | null = null;
  let searched = 0;
  for await (const ids of inGroups(runIds(store), READ_AT_ONCE)) {
    for (const { run_id, source } of await Promise.all(ids.map((id) => readEntry(store, id)))) {
      if (run_id === own || source === null || posix.dirname(source) !== folder) continue;
      const result = await findResult(store, run_id);
      if (result?.status === 'succeeded' || result?.status === 'partial') return run_id;
      if (result && totalUsage(result.usage).requests > 0) unfinished ??= run_id;
    }
    if ((searched += ids.length) >= MOST_RUNS_SEARCHED) break;
  }
  return unfinished;
}

/** Null for a run that has expired or been removed. */
async function findResult(store: Store, runId: string): Promise<Result | null> {
  try {
    return await (await openRun(store.child(runPrefix(runId)))).result();
  } catch (error) {
    if (error instanceof RunNotFoundError || error instanceof DamagedRunError) return null;
    throw error;
  }
}
