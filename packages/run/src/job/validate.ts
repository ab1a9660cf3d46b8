import type { Field } from '#base';
import type { Job } from '#schema';
import { MemoryStore } from '#store';
import type { Runtime, Validation } from '../contract.ts';
import { NO_CHECKPOINTS } from '../rows/checkpoints.ts';
import { againstIn, inspectAgainst } from './against.ts';
import { compileStages, warningsOf } from './check.ts';
import { type CompiledStage, compileStage } from './compile.ts';
import { type OverrideFields, overrideFields, overridesIn } from './overrides.ts';
import { gatewayFor } from './providers.ts';
import { copySeed, inspectSeed, type Seed, seedSourceOf } from './seed.ts';
import { checkTarget, targetOf } from './target.ts';

export interface ValidateOptions {
  simulate?: boolean | undefined;
  /** False checks all that needs no seed, quickly. */
  readSeed?: boolean | undefined;
  /** The ceiling that a run of it would be held to. */
  maxRows?: number;
}

export interface CallOptions {
  /** The run would be simulated. */
  simulate?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export function today({ clock }: Runtime): string {
  return new Date(clock.now()).toISOString().slice(0, 10);
}

/** Makes every check that a run makes before its first model call, and writes nothing. */
export async function validateJob(
  job: Job,
  runtime: Runtime,
  { simulate = false, readSeed = true, maxRows }: ValidateOptions = {},
): Promise<Validation> {
  const source = seedSourceOf(job);
  const checkpoints = NO_CHECKPOINTS;
  const seed = source && readSeed ? await inspectSeed(job, source, runtime, checkpoints) : null;
  const overrides = readSeed ? await overrideFields(job, runtime, checkpoints) : undefined;
  return withCompiled(job, runtime, { simulate, seed, overrides }, async (compiled) => {
    const stages = compiled.map(({ outline }) => outline);
    if (stages[0] && (seed || !source)) {
      stages[0].num_records = targetOf(job, 0, seed?.profile.rowCount ?? null);
      checkTarget(job, 0, stages[0].num_records, maxRows ?? null);
    }
    for (const against of readSeed ? againstIn(job) : []) await inspectAgainst(against, runtime, checkpoints);
    if (seed && seed.idColumn !== null) {
      await copySeed(seed, { store: new MemoryStore(), prefix: 'seed', checkpoints, isUsed: () => false });
    }
    return { stages, warnings: warningsOf(job, compiled, seed?.profile.notes ?? [], runtime) };
  });
}

/** The health check alone. Returns the aliases that answered. */
export function checkJobModels(job: Job, runtime: Runtime, options: CallOptions = {}): Promise<string[]> {
  const { simulate = false, signal = new AbortController().signal } = options;
  return withCompiled(job, runtime, { simulate, seed: null }, async (compiled) => {
    for (const { config, outline } of compiled) {
      const gateway = gatewayFor(config.models, job, { ...runtime, simulate });
      await gateway.healthCheck(outline.model_aliases, signal).finally(() => gateway.close());
      await config.checkTools(signal);
    }
    const models = compiled.flatMap(({ config }) => config.models);
    return [...new Set(models.filter(({ skip_health_check }) => !skip_health_check).map(({ alias }) => alias))];
  });
}

async function withCompiled<T>(
  job: Job,
  runtime: Runtime,
  { simulate, seed, overrides }: { simulate: boolean; seed: Seed | null; overrides?: OverrideFields },
  use: (compiled: CompiledStage[]) => Promise<T>,
): Promise<T> {
  const isUnread = seedSourceOf(job) !== null && seed === null;
  const seedUnknown = isUnread || (!overrides && Object.keys(overridesIn(job)).length > 0);
  const options = { ...runtime, simulate, seedUnknown, today: today(runtime) };
  const seedFields = isUnread ? [] : (seed?.profile.fields ?? null);
  const compile = (index: number, fields: readonly Field[] | null) => compileStage(job, index, fields, options);
  const compiled = await compileStages(job, seedFields, compile, overrides);
  try {
    return await use(compiled);
  } finally {
    await Promise.allSettled(compiled.map(({ config }) => config.close()));
  }
}
