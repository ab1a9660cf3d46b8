import { sep } from 'node:path';
import { fromPlain, messageOf, stringifyJson } from '#base';
import { type Config, InvalidJobError, type Job, mapAgainst, type SeedSource } from '#schema';
import type { Store } from '#store';
import type { BeginOptions, Runtime } from '../contract.ts';
import { runExists } from '../job/errors.ts';
import { withoutRerun } from '../job/review.ts';
import { seedSourceOf } from '../job/seed.ts';
import {
  claimRunId,
  findLatestInvocation,
  findRunId,
  readInvocation,
  type StoredInvocation,
} from '../records/invocation.ts';
import { IF_ABSENT } from '../records/io.ts';
import { DATA_SET, generationKey, invocationKey, TOP_FILES, WORK } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import { loadState } from '../records/state.ts';
import { checkResumable, isBinding } from './changes.ts';
import { checkSameSeed } from './same-seed.ts';

/** Records a new generation of the run in this store. It is quick: the plan reads the seed. */
export async function beginRun(
  store: Store,
  job: Job,
  runtime: Runtime,
  options: BeginOptions & { checkMayFollow?: (latest: StoredInvocation) => Promise<void> } = {},
): Promise<StoredInvocation> {
  const { simulate = false, retryFailed = false, keepSeed = false, token = uniqueName(runtime) } = options;
  checkApart(store, job);
  const knownId = await findRunId(store);
  const latest = knownId === null ? null : await findLatestInvocation(store);
  if (latest?.token === token) return latest;
  if (latest) await options.checkMayFollow?.(latest);

  const mode = retryFailed ? 'always' : job.resume;
  if (mode === 'never' && 'stages' in job && job.rerun_from) {
    throw new InvalidJobError({ path: 'rerun_from', message: 'is for a run that is resumed. Add --resume.' });
  }
  if (latest && mode === 'never') {
    throw runExists(store, 'already holds a run. Add --resume to go on with it, or choose another folder.');
  }
  if (knownId === null) await checkIsFree(store, mode === 'always');
  const stored = latest && (await loadState(store))?.state;
  const state = stored && withoutRerun(stored, job);
  if (state && isBinding(state, keepSeed)) {
    checkResumable(state, (await readInvocation(store, state.generation)).job, job, { simulate, retryFailed });
    const stored = state.stages[0]?.input;
    if (stored && options.checkSeed && !keepSeed) await checkSameSeed(store, job, stored, runtime, options.checkSeed);
  }

  const started_at = new Date(runtime.clock.now()).toISOString();
  const madeUpId = `${started_at.slice(0, 19).replace(/[-:]/g, '').replace('T', '-')}-${uniqueName(runtime).slice(-6)}`;
  const invocation: StoredInvocation = {
    run_id: knownId ?? (await claimRunId(store, options.runId ?? madeUpId)),
    generation: (latest?.generation ?? 0) + 1,
    started_at,
    token,
    dataset_name: options.datasetName ?? latest?.dataset_name ?? 'dataset',
    simulate,
    retry_failed: retryFailed,
    keep_seed: keepSeed,
    max_lanes: options.maxLanes ?? null,
    max_rows: options.maxRows ?? null,
    driver: options.driver ?? null,
    job: storable(job),
  };
  const source = seedSourceOf(job);
  if (source?.seed_type === 'df' && source.df.length > 0) {
    await store.put(inlineRowsKey(invocation), inlineRowsText(source.df));
  } else if (source?.seed_type === 'df' && latest && !state && (await store.stat(inlineRowsKey(latest)))) {
    // The run stopped before it took its snapshot, so the stored job's rows are only here.
    await store.copy(inlineRowsKey(latest), inlineRowsKey(invocation));
  }
  if (await store.put(invocationKey(invocation.generation), stringifyJson(invocation), IF_ABSENT)) return invocation;
  const winner = await readInvocation(store, invocation.generation);
  if (winner.token === token) return winner;
  throw runExists(store, 'another process has just begun to work on this run. Wait for it to end.');
}

/**
 * Where a generation keeps the rows of an in-memory seed, so that not every step has to read them with the job.
 * The token keeps two processes that race for one generation from overwriting each other's rows.
 */
export function inlineRowsKey({ generation, token }: StoredInvocation): string {
  return generationKey(generation, `${Buffer.from(token).toString('base64url').slice(-100)}-inline-rows.json`);
}

function inlineRowsText(rows: object[]): string {
  try {
    return stringifyJson(fromPlain(rows));
  } catch (error) {
    throw new InvalidJobError({ path: 'seed_config.source.df', message: `${messageOf(error)}. Give plain values.` });
  }
}

/** The earlier run is never written to. */
function checkApart(store: Store, { reuse_from }: Job): void {
  const { location } = store;
  if (reuse_from === null) return;
  const advice = 'which is only read. Choose another folder for the new run.';
  if (location === reuse_from) throw runExists(store, `is the run to reuse, ${advice}`);
  if ([sep, '/'].some((slash) => location.startsWith(reuse_from + slash))) {
    throw new InvalidJobError({ path: location, message: `is inside the run to reuse, ${advice}` });
  }
}

async function checkIsFree(store: Store, mustExist: boolean): Promise<void> {
  for (const name of [`${DATA_SET}/`, ...TOP_FILES, `${WORK}state`]) {
    for await (const { key } of store.list(name)) {
      if (key !== name && !name.endsWith('/') && !name.startsWith(WORK)) continue;
      throw runExists(store, `holds ${key}, but no run that Fanmill can resume. Choose another folder.`);
    }
  }
  const message = 'holds no run to resume. Check the path, or use --resume if_possible to start one if need be.';
  if (mustExist) throw new InvalidJobError({ path: store.location, message });
}

/** The job as the run stores it: with no key, no rows, and no seed where the stage before stands in for it. */
function storable(job: Job): Job {
  const strip = (source: SeedSource): SeedSource => {
    if (source.seed_type === 'df') return { ...source, df: [] };
    return source.seed_type === 'hf' && !/^[A-Z][A-Z0-9_]*$/.test(source.token ?? '')
      ? { ...source, token: null }
      : source;
  };
  const stripped = <T extends { config: Config }>(holder: T, index: number): T => {
    const seed = index === 0 ? holder.config.seed_config : null;
    return { ...holder, config: { ...holder.config, seed_config: seed && { ...seed, source: strip(seed.source) } } };
  };
  if (!('stages' in job)) return stripped(job, 0);
  const withoutKey = (source: SeedSource): SeedSource =>
    source.seed_type === 'df' ? { ...source, df: fromPlain(source.df) as object[] } : strip(source);
  return { ...job, stages: job.stages.map((stage, index) => stripped(mapAgainst(stage, withoutKey), index)) };
}
