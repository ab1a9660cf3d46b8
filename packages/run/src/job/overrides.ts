/** The reviewed rows of `stage_output_overrides`. Like the seed, each table is copied into the run before any call. */
import { relative, sep } from 'node:path';
import { type Field, getOwn, setOwn, stringifyJson } from '#base';
import { referencedNames } from '#columns';
import { InvalidJobError, type Job, type SeedSource, stagesOf } from '#schema';
import type { Store } from '#store';
import { openSeed } from '#tables';
import type { Runtime } from '../contract.ts';
import { isRunFile } from '../records/layout.ts';
import type { StageInput, State } from '../records/state.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';
import { ResumeMismatchError } from './errors.ts';
import { copySeed, profileOf, type Seed } from './seed.ts';

/** By the name of the stage whose output they replace. */
type ByStage<T> = Readonly<Record<string, T>> | undefined;

export function overridesIn(job: Job): Record<string, SeedSource> {
  return ('stages' in job && job.stage_output_overrides) || {};
}

/** What a stage takes in place of the output before it, if anything. */
export function overrideFor<T>(job: Job, overrides: ByStage<T>, index: number): T | undefined {
  const before = stagesOf(job)[index - 1];
  return before && getOwn(overrides ?? {}, before.name);
}

async function inspectOverride(job: Job, name: string, runtime: Runtime, checkpoints: Checkpoints): Promise<Seed> {
  const stages = stagesOf(job);
  const config = stages[stages.findIndex((stage) => stage.name === name) + 1]?.config;
  const wanted = config ? referencedNames(config, runtime.plugins) : [];
  const table = await openSeed(overridesIn(job)[name] as SeedSource, {
    path: `stage_output_overrides.${name}`,
    idColumn: job.seed_id_column,
    wanted: wanted.filter((read) => !config?.columns.some((column) => column.name === read)),
    env: runtime.env,
    openStore: (location) => runtime.openStore(location),
  });
  // Its ids may repeat or be blank: a stage may make several rows of a record, and a reviewer may add rows.
  return { table, profile: await profileOf(table, checkpoints), idColumn: null };
}

/** The columns of each table, for a check that copies nothing. */
export async function overrideFields(
  job: Job,
  runtime: Runtime,
  checkpoints: Checkpoints,
): Promise<Record<string, { fields: Field[] }>> {
  const found: Record<string, { fields: Field[] }> = {};
  for (const name of Object.keys(overridesIn(job))) {
    setOwn(found, name, (await inspectOverride(job, name, runtime, checkpoints)).profile);
  }
  return found;
}

export interface OverrideOptions {
  store: Store;
  runtime: Runtime;
  checkpoints: Checkpoints;
  /** Begins the keys of the copies. */
  prefix: string;
  before: { job: Job; state: State } | undefined;
  /** A file that the run has copied before may be gone. */
  keep: boolean;
}

/** Copies each table that the job names. One that it no longer names stands, as the run has it. */
export async function takeOverrides(job: Job, options: OverrideOptions): Promise<State['overrides']> {
  const taken = { ...options.before?.state.overrides };
  for (const name of Object.keys(overridesIn(job))) setOwn(taken, name, await takeOverride(job, name, options));
  return Object.keys(taken).length > 0 ? taken : undefined;
}

/** The run writes its own files again, and a later resume would then take the unreviewed rows for the review. */
function checkApart(store: Store, name: string, source: SeedSource): void {
  if (source.seed_type !== 'local' || !isRunFile(`${relative(store.location, source.path).replaceAll(sep, '/')}/`))
    return;
  const message = `${source.path} is among the run's own files, which it writes again. Copy the reviewed rows elsewhere, and name the copy.`;
  throw new InvalidJobError([{ path: `stage_output_overrides.${name}`, message }]);
}

async function takeOverride(job: Job, name: string, options: OverrideOptions): Promise<StageInput> {
  checkApart(options.store, name, overridesIn(job)[name] as SeedSource);
  const { runtime, before } = options;
  const next = stagesOf(job).findIndex((stage) => stage.name === name) + 1;
  const stored = getOwn(before?.state.overrides ?? {}, name);
  const checkpoints = options.checkpoints.within(`override-${next}`);
  let seed: Seed;
  try {
    seed = await inspectOverride(job, name, runtime, checkpoints);
  } catch (error) {
    const [was, is] = [before?.job ?? job, job].map((one) => stringifyJson(getOwn(overridesIn(one), name)));
    if (error instanceof InvalidJobError && options.keep && stored && was === is) return stored;
    throw error;
  }
  const begun = before?.state.stages[next];
  const { segment, digest } = await copySeed(seed, {
    store: begun ? null : options.store,
    prefix: `${options.prefix}override-${next}`,
    checkpoints,
    chunkRows: begun && stored?.segments[0]?.chunk_rows,
    imageColumns: [],
    runtime,
  });
  const { fields } = seed.profile;
  if (!begun) return { fields, segments: [segment], version: digest, shuffled: {} };
  if (stored?.version === digest && stringifyJson(stored.fields) === stringifyJson(fields)) return stored;
  throw new ResumeMismatchError({
    path: `stage_output_overrides.${name}`,
    message:
      `the stage "${begun.name}" has begun with other rows than those of ${seed.table.name}. ` +
      `To run it again with these, add --rerun-from ${begun.name}.`,
  });
}
