import { type Job, type Stage, stagesOf } from '#schema';
import { MemoryStore, type Store } from '#store';
import type { LocalOptions, LocalRun, Runtime } from '../contract.ts';
import { shrunkStage } from '../job/gate.ts';
import { overrideFor, overridesIn } from '../job/overrides.ts';
import { inspectSeed, seedSourceOf } from '../job/seed.ts';
import { checkTarget, targetOf } from '../job/target.ts';
import { withScratch } from '../reuse/workplace.ts';
import { policyOf } from '../rounds/stage-view.ts';
import { NO_CHECKPOINTS } from '../rows/checkpoints.ts';
import { runIn } from './run.ts';

const PREVIEW_ROWS = 10;

/** Runs a few rows in memory, through the very steps that `create` uses. */
export async function previewJob(
  job: Job,
  runtime: Runtime,
  options: LocalOptions & { rows?: number | undefined } = {},
): Promise<LocalRun & { projected_rows: number }> {
  const source = seedSourceOf(job);
  const seed = source && (await inspectSeed(job, source, runtime, NO_CHECKPOINTS));
  const projected_rows = targetOf(job, 0, seed?.profile.rowCount ?? null);
  // Shrinking would hide a bound or a selection that the full run refuses.
  checkTarget(job, 0, projected_rows, null);
  const rows = options.rows ?? Math.min(PREVIEW_ROWS, projected_rows);
  const small = shrunk({ ...job, resume: 'never', batch_api: false }, rows, projected_rows);
  const rowsUsed = policyOf(stagesOf(small)[0] as Stage).gate?.mostDrawn ?? rows;
  const admitted = { ...options, retryFailed: false, seed, rowsUsed };
  const runWith = (scratch?: Store) => runIn(new MemoryStore('preview'), small, { ...runtime, scratch }, admitted);
  const run = await (job.reuse_from === null ? runWith() : withScratch(runWith));
  return { ...run, projected_rows };
}

function shrunk(job: Job, rows: number, fullRows: number): Job {
  if (!('stages' in job)) return { ...job, ...shrunkStage(job, rows, fullRows) };
  let [small, full] = [rows, fullRows];
  const stages = job.stages.map((given, index) => {
    // Reviewed rows don't shrink with the stages before them.
    const isReviewed = overrideFor(job, overridesIn(job), index) !== undefined;
    const stage = isReviewed ? { ...given, num_records: given.num_records ?? rows } : given;
    if (index === 0) return { ...stage, ...shrunkStage(stage, small, full) };
    if (stage.num_records !== null) [small, full] = [Math.min(stage.num_records, rows), stage.num_records];
    const num_records = stage.num_records && small;
    // A later stage's selection counts rows that a preview does not make.
    return { ...stage, ...shrunkStage(stage, small, full), num_records, selection_strategy: null };
  });
  // That a few rows come to nothing says little about the full run.
  return {
    ...job,
    rerun_from: null,
    stages: stages.map((stage) => ({ ...stage, allow_empty: stage.allow_empty || rows < fullRows })),
  };
}
