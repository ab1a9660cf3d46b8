/** A resume must be given the seed that the run began with. */
import { stringifyJson } from '#base';
import { FanmillError, type Job } from '#schema';
import type { Store } from '#store';
import type { Runtime, SeedCheck } from '../contract.ts';
import { mismatch } from '../job/errors.ts';
import { pathIn } from '../job/paths.ts';
import { copySeed, inspectSeed, olderCopyNote, type Seed, seedSourceOf } from '../job/seed.ts';
import { removeAll } from '../records/io.ts';
import { seedCheckKey } from '../records/layout.ts';
import type { StageInput } from '../records/state.ts';
import { Checkpoints, Paused } from '../rows/checkpoints.ts';

export function checkSameColumns(job: Job, stored: StageInput, seed: Seed | null): void {
  if (seed && stringifyJson(seed.profile.fields) !== stringifyJson(stored.fields)) {
    throw changed(job, `the columns of ${seed.table.name} or their types`);
  }
}

export function checkSameRows(job: Job, stored: StageInput, seed: Seed, copy: StageInput): void {
  if (copy.version !== stored.version) throw changed(job, `the rows of ${seed.table.name}`);
}

/** The plan's check, made before a generation begins. Out of time, it saves its place and throws `checking_seed`. */
export async function checkSameSeed(
  store: Store,
  job: Job,
  stored: StageInput,
  runtime: Runtime,
  { name, pauseAt }: SeedCheck,
): Promise<void> {
  const source = seedSourceOf(job);
  if (!source) return;
  const saved = store.child(seedCheckKey(name));
  const checkpoints = new Checkpoints(saved, () => runtime.clock.now() >= pauseAt);
  let isPaused = false;
  try {
    const seed = await inspectSeed(job, source, runtime, checkpoints);
    if (olderCopyNote(seed, stored)) return;
    checkSameColumns(job, stored, seed);
    checkSameRows(job, stored, seed, await copySeed(seed, { store: null, prefix: 'seed', checkpoints }));
  } catch (error) {
    isPaused = error instanceof Paused;
    if (!isPaused) throw error;
    const message = "The seed is still being compared with the run's. Send the same request again to go on.";
    throw new FanmillError('checking_seed', message);
  } finally {
    // The same request may come again after the file has been mended.
    if (!isPaused) await removeAll(saved, '');
  }
}

function changed(job: Job, what: string): Error {
  return mismatch(pathIn(job, 0, 'config.seed_config.source'), `${what} have changed since the run began`);
}
