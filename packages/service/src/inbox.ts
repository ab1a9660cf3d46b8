import { posix } from 'node:path';
import { isRow } from '#base';
import { asJobDocument, checkDocumentSize, InvalidJobError, type Job, parseDocument, withSeed } from '#schema';
import type { Store } from '#store';
import { MOST_UPLOAD_BYTES } from './host.ts';
import { newRunId } from './names.ts';
import { claim } from './registry.ts';
import { withLatest } from './reuse.ts';
import type { Runs } from './runs.ts';
import { parseRequestedJob } from './trust.ts';

const JOB_FILES = ['job.yaml', 'job.yml', 'job.json'];

/** One write of one object. */
export interface Upload {
  key: string;
  /** The store's tag for what was written. */
  tag: string;
  /** Tells this write from any other of the same key, even one of the same bytes. */
  version: string;
}

/** Starts the one run that a file in the inbox is due, or leaves a failed one. Null for a file that is no seed. */
export async function receiveUpload(runs: Runs, upload: Upload): Promise<string | null> {
  const { key, tag, version } = upload;
  if (!isSeedKey(key)) return null;
  const { store, runtime } = runs.host;
  const run_id = await claim(store, ['upload', key, tag, version], null, newRunId(runtime.clock));
  const entry = { run_id, source: key };
  try {
    if (/\/\.{0,2}\//.test(key)) throw new InvalidJobError({ path: key, message: 'has an empty, "." or ".." folder' });
    // The run reads a copy, since the file may be overwritten while the run waits. A `*` would make it a glob.
    const copy = `uploads/${run_id}/${posix.basename(key).replace(/[*\\]/g, '_')}`;
    const standing = await standingJob(store, posix.dirname(key), `${store.location}/${copy}`);
    const job = await runs.checkNew(await withLatest(standing, store, { key, run_id }), false);
    await keepCopy(store, upload, copy);
    await runs.accept(entry, job);
  } catch (error) {
    if (!(error instanceof InvalidJobError)) throw error;
    await runs.refuse(entry, `The upload of ${key} could not start a run. ${error.message}`);
  }
  return run_id;
}

/** Nothing that the service writes is under `inbox/`. Folder markers, hidden files and standing jobs start no run. */
function isSeedKey(key: string): boolean {
  const name = key.slice(key.lastIndexOf('/') + 1);
  return key.startsWith('inbox/') && name !== '' && !name.startsWith('.') && !JOB_FILES.includes(name);
}

async function standingJob(store: Store, folder: string, seedPath: string): Promise<Job> {
  const found: string[] = [];
  for (const key of JOB_FILES.map((name) => `${folder}/${name}`)) {
    const stat = await store.stat(key);
    if (!stat) continue;
    checkDocumentSize(stat.size, key);
    found.push(key);
  }
  if (found.length > 1) throw new InvalidJobError({ path: folder, message: 'holds more than one job file; keep one' });
  const [key] = found;
  const file = key ? await store.get(key) : null;
  if (!key || !file) {
    throw new InvalidJobError({
      path: folder,
      message: 'has no job.yaml or job.json; add one and upload the file again',
    });
  }
  const job = asJobDocument(await parseDocument(file.body, key));
  if (!Array.isArray(job.stages)) return parseRequestedJob(withSeed(job, seedPath));
  const stages = job.stages.map((stage, index) => (index === 0 && isRow(stage) ? withSeed(stage, seedPath) : stage));
  return parseRequestedJob({ ...job, stages });
}

async function keepCopy(store: Store, { key, tag }: Upload, copy: string): Promise<void> {
  const file = await store.stat(key);
  if (file?.tag === tag) {
    if (file.size > MOST_UPLOAD_BYTES)
      throw new InvalidJobError({ path: key, message: 'is over the limit of 5 GiB; split it' });
    await store.copy(key, copy, { ifTag: null });
    if ((await store.stat(key))?.tag === tag) return;
  }
  const message = 'was overwritten or deleted before it could be read. What replaced it gets a run of its own.';
  throw new InvalidJobError({ path: key, message });
}
