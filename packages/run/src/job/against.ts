/** The tables that `dedup` steps hold their rows against. Like the seed, each is copied into the run before any call. */
import { InvalidJobError, type Job, type Problem, type ReshapeStepOf, type SeedSource, stagesOf } from '#schema';
import type { Runtime } from '../contract.ts';
import { generationKey } from '../records/layout.ts';
import type { StageInput, State } from '../records/state.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';
import { mismatch } from './errors.ts';
import { pathIn } from './paths.ts';
import { type CopyPlace, copySeed, inspectTable, type Seed } from './seed.ts';

interface Against {
  stage: number;
  /** Its key in the state. */
  name: string;
  /** Of its step, in the job. */
  path: string;
  step: ReshapeStepOf<'dedup'>;
  source: SeedSource;
}

export function againstName(stage: number, step: number): string {
  return `against-${stage}-${step}`;
}

export function againstIn(job: Job): Against[] {
  return stagesOf(job).flatMap(({ reshape }, stage) =>
    (reshape ?? []).flatMap((step, at) => {
      if (step.type !== 'dedup' || !step.against) return [];
      const path = pathIn(job, stage, `reshape[${at}]`);
      return [{ stage, name: againstName(stage, at), path, step, source: step.against }];
    }),
  );
}

/** Reads the table once, and refuses it if it lacks what the step compares. */
export async function inspectAgainst(against: Against, runtime: Runtime, checkpoints: Checkpoints): Promise<Seed> {
  const { step, source, path } = against;
  const options = { path: `${path}.against`, idColumn: null, wanted: step.columns };
  const seed = await inspectTable(source, options, runtime, checkpoints);
  const problems: Problem[] = [];
  (await import('#reshape')).checkAgainst(step, seed.profile.fields, path, problems);
  if (problems.length === 0) return seed;
  throw new InvalidJobError(problems.map((one) => ({ ...one, message: `in ${seed.table.name}, ${one.message}` })));
}

/** Copies each table, or makes sure that it is still what a stage has begun with. */
export async function takeAgainst(job: Job, place: CopyPlace, before?: State): Promise<State['against']> {
  const taken: Record<string, StageInput> = {};
  for (const against of againstIn(job)) {
    const { name, stage, path } = against;
    const stored = before?.against?.[name];
    if (stored && place.keep) {
      taken[name] = stored;
      continue;
    }
    const inUse = before?.stages[stage] && stored;
    const checkpoints = place.checkpoints.within(name);
    const seed = await inspectAgainst(against, place.runtime, checkpoints);
    const prefix = generationKey(place.generation, name);
    const copy = await copySeed(seed, { store: inUse ? null : place.store, prefix, checkpoints });
    if (inUse && inUse.version !== copy.version) {
      throw mismatch(`${path}.against`, `the rows of ${seed.table.name} have changed since the stage began`);
    }
    taken[name] = inUse ?? copy;
  }
  return Object.keys(taken).length > 0 ? taken : undefined;
}
