import * as z from 'zod';
import { type PlainValue, stringifyJson } from '#base';
import { InvalidJobError, parseJob, type Result, resultSchema, RunNotFoundError } from '#schema';
import type { Store } from '#store';
import type { Invocation } from '../contract.ts';
import { findRecord, IF_ABSENT, readRecord } from './io.ts';
import { generationKey, invocationKey, INVOCATIONS, RESULT, RUN } from './layout.ts';

/** The version of everything under `_work/`. Raise it with any change that an older release would misread. */
export const FORMAT_VERSION = 2;

const runSchema = z.object({ format_version: z.int(), run_id: z.string().default('') });

const invocationSchema = z.object({
  run_id: z.string(),
  generation: z.int(),
  started_at: z.string(),
  token: z.string(),
  dataset_name: z.string(),
  simulate: z.boolean(),
  retry_failed: z.boolean(),
  keep_seed: z.boolean(),
  /** Null when every batch runs in the driver's own process. */
  max_lanes: z.int().nullable(),
  max_rows: z.int().nullable(),
  driver: z.unknown() as z.ZodType<PlainValue>,
  job: z.unknown().transform((job) => parseJob(job)),
});
export type StoredInvocation = Invocation & z.output<typeof invocationSchema>;

/** The id of the run in this store, or null if there is none. Refuses a format that it can't read. */
export async function findRunId(store: Store): Promise<string | null> {
  const run = await findRecord(store, RUN, runSchema);
  if (run && run.format_version > FORMAT_VERSION) {
    const message = `this run has format version ${run.format_version}, and this Fanmill reads up to ${FORMAT_VERSION}. Upgrade Fanmill to open it.`;
    throw new InvalidJobError({ path: `${store.location}/${RUN}`, message });
  }
  return run && run.run_id;
}

/** Marks the store as a run's, and returns the id that stands: another process may have been first. */
export async function claimRunId(store: Store, run_id: string): Promise<string> {
  if (await store.put(RUN, stringifyJson({ format_version: FORMAT_VERSION, run_id }), IF_ABSENT)) return run_id;
  return (await readRecord(store, RUN, runSchema)).run_id;
}

/** Every older format opens as it is, so this only keeps an older release from misreading what is written next. */
export async function raiseFormat(store: Store): Promise<void> {
  const run = await readRecord(store, RUN, runSchema);
  if (run.format_version < FORMAT_VERSION)
    await store.put(RUN, stringifyJson({ ...run, format_version: FORMAT_VERSION }));
}

export function readInvocation(store: Store, generation: number): Promise<StoredInvocation> {
  return readRecord(store, invocationKey(generation), invocationSchema);
}

export async function findLatestInvocation(store: Store): Promise<StoredInvocation | null> {
  let latest: string | undefined;
  for await (const { key } of store.list(INVOCATIONS)) {
    if (/\/\d+\.json$/.test(key)) latest = key;
  }
  return latest ? findRecord(store, latest, invocationSchema) : null;
}

export async function latestInvocation(store: Store): Promise<StoredInvocation> {
  const invocation = await findLatestInvocation(store);
  if (invocation) return invocation;
  throw new RunNotFoundError(store.location);
}

/** A generation's own copy of its result. It is written last, so it also says that the generation has ended. */
export function findEnding(store: Store, generation: number): Promise<Result | null> {
  return findRecord(store, generationKey(generation, RESULT), resultSchema);
}
