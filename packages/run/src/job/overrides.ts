/** The reviewed rows of `stage_output_overrides`. Like the seed, each table is copied into the run before any call. */
import { relative, sep } from 'node:path';
import { type Field, getOwn, setOwn, stringifyJson } from '#base';
import { referencedNames } from '#columns';
import { InvalidJobError, type Job, type SeedSource, stagesOf } from '#schema';
import type { Store } from '#store';
import type { Runtime } from '../contract.ts';
import { generationKey, isRunFile } from '../records/layout.ts';
import type { StageInput, State } from '../records/state.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';
import { ResumeMismatchError } from './errors.ts';
import { type CopyPlace, copySeed, inspectTable, type Seed } from './seed.ts';

/** By the name of the stage whose output they replace. */
type ByStage<T> = Readonly<Record<string, T>> | undefined;
export type OverrideFields = Record<string, { fields: Field[] }>;

export function overridesIn(job: Job): Record<string, SeedSource> {
  return ('stages' in job && job.stage_output_overrides) || {};
}

/** What a stage takes in place of the output before it, if anything. */
export function overrideFor<T>(job: Job, overrides: ByStage<T>, index: number): T | undefined {
  const before = stagesOf(job)[index - 1];
  return before && getOwn(overrides ?? {}, before.name);
}

function inspectOverride(job: Job, name: string, runtime: Runtime, checkpoints: Checkpoints): Promise<Seed> {
  const stages = stagesOf(job);
  const config = stages[stages.findIndex((stage) => stage.name === name) + 1]?.config;
  const named = config ? referencedNames(config, runtime.plugins) : [];
  const wanted = named.filter((read) => !config?.columns.some((column) => column.name === read));
  const options = { path: `stage_output_overrides.${name}`, idColumn: job.seed_id_column, wanted };
  // Its ids may repeat or be blank: a stage may make several rows of a record, and a reviewer may add rows.
  return inspectTable(overridesIn(job)[name] as SeedSource, options, runtime, checkpoints);
}

/** The columns of each table, for a check that copies nothing. */
export async function overrideFields(job: Job, runtime: Runtime, checkpoints: Checkpoints): Promise<OverrideFields> {
  const found: OverrideFields = {};
  for (const name of Object.keys(overridesIn(job))) {
    setOwn(found, name, { fields: (await inspectOverride(job, name, runtime, checkpoints)).profile.fields });
  }
  return found;
}

/** The run as the generation before left it. */
type Before = { job: Job; state: State };

/** Copies each table that the job names. One that it no longer names stands, as the run has it. */
export async function takeOverrides(job: Job, place: CopyPlace, before?: Before): Promise<State['overrides']> {
  const taken = { ...before?.state.overrides };
  for (const name of Object.keys(overridesIn(job))) setOwn(taken, name, await takeOverride(job, name, place, before));
  return Object.keys(taken).length > 0 ? taken : undefined;
}

/** The run writes its own files again, and a later resume would then take the unreviewed rows for the review. */
function checkApart(store: Store, name: string, source: SeedSource): void {
  if (source.seed_type !== 'local' || !isRunFile(`${relative(store.location, source.path).replaceAll(sep, '/')}/`))
    return;
  const message = `${source.path} is among the run's own files, which it writes again. Copy the reviewed rows elsewhere, and name the copy.`;
  throw new InvalidJobError([{ path: `stage_output_overrides.${name}`, message }]);
}

async function takeOverride(job: Job, name: string, place: CopyPlace, before?: Before): Promise<StageInput> {
  checkApart(place.store, name, overridesIn(job)[name] as SeedSource);
  const next = stagesOf(job).findIndex((stage) => stage.name === name) + 1;
  const stored = getOwn(before?.state.overrides ?? {}, name);
  const checkpoints = place.checkpoints.within(`override-${next}`);
  let seed: Seed;
  try {
    seed = await inspectOverride(job, name, place.runtime, checkpoints);
  } catch (error) {
    const [was, is] = [before?.job ?? job, job].map((one) => stringifyJson(getOwn(overridesIn(one), name)));
    if (error instanceof InvalidJobError && place.keep && stored && was === is) return stored;
    throw error;
  }
  const begun = before?.state.stages[next];
  const prefix = generationKey(place.generation, `override-${next}`);
  const chunkRows = begun && stored?.segments[0]?.chunk_rows;
  const copy = await copySeed(seed, { store: begun ? null : place.store, prefix, checkpoints, chunkRows });
  if (!begun) return copy;
  if (stored?.version === copy.version && stringifyJson(stored.fields) === stringifyJson(copy.fields)) return stored;
  throw new ResumeMismatchError({
    path: `stage_output_overrides.${name}`,
    message:
      `the stage "${begun.name}" has begun with other rows than those of ${seed.table.name}. ` +
      `To run it again with these, add --rerun-from ${begun.name}.`,
  });
}
