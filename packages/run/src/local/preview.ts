import { type Job, type RecordSelection, type RetryUntil, type Stage, stagesOf } from '#schema';
import { MemoryStore, type Store } from '#store';
import type { LocalOptions, LocalRun, Runtime } from '../contract.ts';
import { overrideFor, overridesIn } from '../job/overrides.ts';
import { inspectSeed, seedSourceOf } from '../job/seed.ts';
import { checkTarget, targetOf } from '../job/target.ts';
import { withScratch } from '../reuse/workplace.ts';
import { Checkpoints } from '../rows/checkpoints.ts';
import { runIn } from './run.ts';

const PREVIEW_ROWS = 10;
/** Under `max_candidate_records`, a preview draws no more candidates than this for each row. */
const CANDIDATES_PER_ROW = 10;

/** Runs a few rows in memory, through the very steps that `create` uses. */
export async function previewJob(
  job: Job,
  runtime: Runtime,
  options: LocalOptions & { rows?: number | undefined } = {},
): Promise<LocalRun & { projected_rows: number }> {
  const source = seedSourceOf(job);
  const seed = source && (await inspectSeed(job, source, runtime, new Checkpoints(null, () => false)));
  const projected_rows = targetOf(job, 0, seed?.profile.rowCount ?? null);
  // Shrinking would hide a bound or a selection that the full run refuses.
  checkTarget(job, 0, projected_rows, null);
  const rows = options.rows ?? Math.min(PREVIEW_ROWS, projected_rows);
  const small = shrunk({ ...job, resume: 'never', batch_api: false }, rows, projected_rows);
  const rowsUsed = stagesOf(small)[0]?.config.record_selection?.max_candidate_records ?? rows;
  const runWith = (scratch?: Store): Promise<LocalRun> =>
    runIn(
      new MemoryStore('preview'),
      small,
      { ...runtime, scratch },
      { ...options, retryFailed: false, seed, rowsUsed },
    );
  const run = await (job.reuse_from === null ? runWith() : withScratch(runWith));
  return { ...run, projected_rows };
}

function shrunk(job: Job, rows: number, fullRows: number): Job {
  if (!('stages' in job)) return { ...job, ...shrunkStage(job, rows, fullRows) };
  let [small, full] = [rows, fullRows];
  const stages = job.stages.map((given, index) => {
    // Reviewed rows don't shrink with the stages before them.
    const stage = overrideFor(job, overridesIn(job), index)
      ? { ...given, num_records: given.num_records ?? rows }
      : given;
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

type Sized = Pick<Stage, 'config' | 'num_records' | 'retry_until'>;

function shrunkStage({ config, retry_until }: Sized, rows: number, fullRows: number): Sized {
  const selection = config.record_selection;
  return {
    num_records: rows,
    config: { ...config, record_selection: selection && shrunkPolicy(selection, rows, fullRows) },
    retry_until: retry_until && shrunkPolicy(retry_until, rows, fullRows),
  };
}

/** Gives each row the share of the bound that it has in the full run. To run out of a bound that was cut is no error. */
function shrunkPolicy<T extends RetryUntil | RecordSelection>(policy: T, rows: number, fullRows: number): T {
  const bound = policy.max_candidate_records;
  if (bound === null) return policy;
  const share = Math.min(Math.ceil((bound * rows) / fullRows), rows * CANDIDATES_PER_ROW);
  const max_candidate_records = Math.max(rows, share);
  return { ...policy, max_candidate_records, ...(max_candidate_records < bound && { on_exhausted: 'return_partial' }) };
}
