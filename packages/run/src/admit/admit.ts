import * as z from 'zod';
import { type Field, namesOf, randomAt, randomKey } from '#base';
import type { Job, SeedSource } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { takeAgainst } from '../job/against.ts';
import { compileStages, warningsOf } from '../job/check.ts';
import type { CompiledStage } from '../job/compile.ts';
import { takeOverrides } from '../job/overrides.ts';
import { checkTargets, withoutRerun } from '../job/review.ts';
import { type CopyPlace, copySeed, inspectSeed, olderCopyNote, READING, type Seed, seedSourceOf } from '../job/seed.ts';
import { checkTarget, orderOf, targetOf } from '../job/target.ts';
import { today } from '../job/validate.ts';
import { SUPERSEDED, writeHalt } from '../records/halt.ts';
import { raiseFormat, readInvocation, type StoredInvocation } from '../records/invocation.ts';
import { findRecord } from '../records/io.ts';
import { generationKey } from '../records/layout.ts';
import { type LoadedState, positionsRead, saveState, type StageInput, type State } from '../records/state.ts';
import { openEarlier } from '../reuse/earlier.ts';
import { bindingsFor } from '../reuse/recipes.ts';
import { takeEarlier } from '../reuse/take.ts';
import { apartFromEarlier, enterStage } from '../rounds/enter.ts';
import { inlineRowsKey } from './begin.ts';
import { checkResumable, isBinding } from './changes.ts';
import { checkCanGrow } from './growth.ts';
import { checkSameColumns, checkSameRows } from './same-seed.ts';

export interface AdmitOptions {
  /** The seed's source as the caller gave it, with what the stored job leaves out. */
  source?: SeedSource | null;
  /** Likewise the job, for the other sources that it names. */
  job?: Job;
  /** For a preview: the seed, inspected already. */
  seed?: Seed | null;
  /** For a preview: only this many rows are ever read, so no others are kept. */
  rowsUsed?: number | undefined;
}

/**
 * Checks the job against its seed and against the run so far, and makes this generation the current one.
 * Until that last write nothing that the run had is touched.
 */
export async function admit(
  context: RunContext,
  loaded: LoadedState | null,
  options: AdmitOptions = {},
): Promise<void> {
  const { store, runtime, job, invocation, generation } = context;
  const kept = loaded ? withoutRerun(loaded.state, job) : undefined;
  const before = kept && isBinding(kept, invocation.keep_seed) ? kept : undefined;
  const beforeJob = before && (await readInvocation(store, before.generation)).job;
  const { simulate, retry_failed: retryFailed } = invocation;
  const changes = before && beforeJob ? checkResumable(before, beforeJob, job, { simulate, retryFailed }) : [];
  const earlier = before ? null : await openEarlier(job, runtime, simulate);
  const stored = (invocation.keep_seed ? loaded?.state : before)?.stages[0]?.input ?? null;
  const source = stored && invocation.keep_seed ? null : (options.source ?? (await storedSource(store, invocation)));
  const inspected =
    source && (options.seed ?? (await inspectSeed(job, source, runtime, context.checkpoints, context.control.stop)));
  const olderCopy = inspected && stored && olderCopyNote(inspected, stored);
  const seed = olderCopy ? null : inspected;

  const began = before?.today ?? today(runtime);
  const seedFields = seed?.profile.fields ?? stored?.fields ?? null;
  if (stored) checkSameColumns(job, stored, seed);
  const place = { ...context, keep: invocation.keep_seed };
  const overrides = await takeOverrides(job, place, beforeJob && { job: beforeJob, state: before });
  if (before) checkTargets(before, job);
  const compile = (index: number, fields: readonly Field[] | null) => context.compiler.compile(index, began, fields);
  const compiled = await compileStages(job, seedFields, compile, overrides);
  if (seed) checkTarget(job, 0, targetOf(job, 0, seed.profile.rowCount), invocation.max_rows);
  // Drawn from the token, so that overlapping tries of the plan draw the same.
  const random_seed =
    job.random_seed ??
    earlier?.state.random_seed ??
    loaded?.state.random_seed ??
    Math.floor(randomAt(randomKey(invocation.token), 0)() * 2 ** 31);
  const used = seed ? usedRows(job, seed, random_seed, options) : null;
  const input = seed ? await takeSeed(job, place, seed, stored, compiled, used) : stored;
  const against = await takeAgainst(options.job ?? job, place, before);

  const first = enterStage(context, compiled[0] as CompiledStage, input, before?.stages[0]);
  const state: State = {
    generation,
    random_seed,
    today: began,
    simulated: simulate,
    first_target: before?.first_target ?? positionsRead(first),
    retries: [...(before?.retries ?? []), ...(retryFailed ? [{ generation, changes }] : [])],
    healthy: 0,
    verified: before?.verified ?? generation,
    miscounted: before?.miscounted ?? [],
    outline: compiled.map(({ outline, index }) =>
      index === 0 ? { ...outline, num_records: positionsRead(first) } : outline,
    ),
    warnings: warningsOf(job, compiled, olderCopy ? [olderCopy] : (seed?.profile.notes ?? []), runtime),
    against,
    overrides,
    set_aside: kept?.set_aside,
    stages: [before ? first : apartFromEarlier(first, kept, generation), ...(before?.stages.slice(1) ?? [])],
    open: before?.open ?? null,
    bindings: bindingsFor(compiled, runtime.plugins, before),
  };
  state.reuse = earlier ? await takeEarlier(context, earlier, state) : before?.reuse;
  if (before && beforeJob) checkCanGrow(invocation, state, { job: beforeJob, state: before }, compiled);
  if (generation > 1) await raiseFormat(store);
  if (loaded) await writeHalt(store, loaded.state.generation, SUPERSEDED);
  await saveState(store, state, loaded?.tag ?? null);
}

async function storedSource(store: Store, invocation: StoredInvocation): Promise<SeedSource | null> {
  const source = seedSourceOf(invocation.job);
  if (source?.seed_type !== 'df') return source;
  const rows = await findRecord(store, inlineRowsKey(invocation), z.array(z.custom<object>()));
  return { ...source, df: rows ?? [] };
}

function usedRows(job: Job, seed: Seed, randomSeed: number, { rowsUsed }: AdmitOptions): Set<number> | null {
  if (rowsUsed === undefined || rowsUsed >= seed.profile.rowCount) return null;
  const order = orderOf(job, 0, seed.profile.rowCount, randomSeed);
  return new Set(Array.from({ length: rowsUsed }, (_, position) => order.rowAt(position)));
}

/** Copies the seed into a new run, or makes sure that it is still what an older one copied. */
async function takeSeed(
  job: Job,
  { store, generation, checkpoints, runtime }: CopyPlace,
  seed: Seed,
  stored: StageInput | null,
  compiled: CompiledStage[],
  used: Set<number> | null,
): Promise<StageInput> {
  const imageInputs = new Set(compiled.flatMap(({ config }) => config.columns.flatMap((column) => column.imageInputs)));
  const copy = await copySeed(seed, {
    store: stored ? null : store,
    prefix: generationKey(generation, 'seed'),
    checkpoints,
    chunkRows: stored?.segments[0]?.chunk_rows,
    images: { columns: namesOf(seed.profile.fields).filter((name) => imageInputs.has(name)), runtime },
    isUsed: (row) => used?.has(row) ?? true,
  });
  if (stored) checkSameRows(job, stored, seed, copy);
  return stored ?? { ...copy, reading: READING, row_numbers: seed.profile.rowNumbers };
}
