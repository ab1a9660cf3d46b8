/** The tables that `dedup` steps hold their rows against. Like the seed, each is copied into the run before any call. */
import { InvalidJobError, type Job, type Problem, type ReshapeStepOf, type SeedSource, stagesOf } from '#schema';
import type { Store } from '#store';
import { openSeed } from '#tables';
import type { Runtime } from '../contract.ts';
import type { StageInput, State } from '../records/state.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';
import { mismatch } from './changes.ts';
import { pathIn } from './paths.ts';
import { copySeed, profileOf, type Seed } from './seed.ts';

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
  const table = await openSeed(source, {
    path: `${path}.against`,
    idColumn: null,
    wanted: step.columns,
    env: runtime.env,
    openStore: (location) => runtime.openStore(location),
  });
  const profile = await profileOf(table, checkpoints);
  const problems: Problem[] = [];
  (await import('#reshape')).checkAgainst(step, profile.fields, path, problems);
  if (problems.length === 0) return { table, profile, idColumn: null };
  throw new InvalidJobError(problems.map((one) => ({ ...one, message: `in ${table.name}, ${one.message}` })));
}

export interface AgainstOptions {
  store: Store;
  runtime: Runtime;
  checkpoints: Checkpoints;
  /** Begins the keys of the copies. */
  prefix: string;
  before: State | undefined;
  /** Go on with the copies that the run has, and don't read their sources. */
  keep: boolean;
}

/** Copies each table, or makes sure that it is still what a stage has begun with. */
export async function takeAgainst(job: Job, options: AgainstOptions): Promise<Pick<State, 'against'>> {
  const { runtime, before } = options;
  const taken: Record<string, StageInput> = {};
  for (const against of againstIn(job)) {
    const { name, stage, path } = against;
    const stored = before?.against?.[name];
    if (stored && options.keep) {
      taken[name] = stored;
      continue;
    }
    const inUse = before?.stages[stage] && stored;
    const checkpoints = options.checkpoints.within(name);
    const seed = await inspectAgainst(against, runtime, checkpoints);
    const store = inUse ? null : options.store;
    const copy = await copySeed(seed, { store, prefix: options.prefix + name, checkpoints, imageColumns: [], runtime });
    if (inUse && inUse.version !== copy.digest) {
      throw mismatch(`${path}.against`, `the rows of ${seed.table.name} have changed since the stage began`);
    }
    taken[name] = inUse ?? {
      fields: seed.profile.fields,
      segments: [copy.segment],
      version: copy.digest,
      shuffled: {},
    };
  }
  return Object.keys(taken).length > 0 ? { against: taken } : {};
}
