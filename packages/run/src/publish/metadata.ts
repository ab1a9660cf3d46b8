/** `metadata.json` and `builder_config.json`, as Data Designer writes them, with a few keys of ours. */
import { mapValues, type PlainRow } from '#base';
import { type Job, type Stage, stagesOf } from '#schema';
import type { Store } from '#store';
import { configHash } from '../admit/changes.ts';
import { cellCountsOf } from '../ledger/reuse.ts';
import type { StoredInvocation } from '../records/invocation.ts';
import { DATA_SET } from '../records/layout.ts';
import type { StageState, State } from '../records/state.ts';
import { readIndex, readProfile, stageUsage } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { type Output, outputRevision, rowsIn, tableRound } from '../rounds/output.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { biasWarning, retrySummary } from '../rounds/summary.ts';

/** The release of Data Designer whose formats these are. */
const LIBRARY_VERSION = '0.9.0rc1';
const PROCESSOR_FILES = 'processors-files/';

/** One data set of a stage, which may not have begun. */
export interface Published {
  state: State;
  index: number;
  dataSet: Output;
  /** The published names, by folder. */
  files: Map<string, string[]>;
}

export function builderConfig(job: Job, { state, index }: Published): object {
  const { config } = stagesOf(job)[index] as Stage;
  const seedColumns = (state.outline[index]?.seed_columns ?? []).map((name) => ({
    name,
    drop: false,
    column_type: 'seed-dataset',
    skip: null,
    propagate_skip: true,
  }));
  const columns = [...config.columns.filter(({ column_type }) => column_type !== 'seed-dataset'), ...seedColumns];
  return { data_designer: { ...config, columns }, library_version: LIBRARY_VERSION };
}

export async function metadataOf(store: Store, invocation: StoredInvocation, published: Published): Promise<PlainRow> {
  const { state, index, dataSet, files } = published;
  const { job } = invocation;
  const stored = state.stages[index];
  const batches = files.get(DATA_SET) ?? [];
  const processors = [...files].filter(([folder]) => folder.startsWith(PROCESSOR_FILES));
  const metadata = {
    actual_num_records: rowsIn(dataSet),
    target_num_records: stored?.target ?? 0,
    original_target_num_records: index === 0 ? state.first_target : (stored?.target ?? 0),
    buffer_size: stored?.batch_size ?? null,
    total_num_batches: batches.length,
    num_completed_batches: batches.length,
    dataset_name: invocation.dataset_name,
    preserve_dropped_columns: job.run_config.preserve_dropped_columns,
    file_paths: {
      [DATA_SET]: batches,
      ...(processors.length > 0 && {
        'processor-files': Object.fromEntries(
          processors.map(([folder, names]) => [folder.slice(PROCESSOR_FILES.length), names]),
        ),
      }),
    },
    config_hash: configHash(stagesOf(job)[index] as Stage, state.outline[index]?.model_aliases ?? []),
    config_hash_algo: 'sha256',
    config_hash_version: 2,
    run_id: invocation.run_id,
    random_seed: state.random_seed,
    simulated: state.simulated,
    column_statistics: [],
    ...(stored && (await stageFacts(store, viewStage(job, state, index), dataSet))),
  };
  return Object.fromEntries(Object.entries(metadata).sort(([a], [b]) => (a < b ? -1 : 1))) as PlainRow;
}

async function stageFacts(store: Store, view: StageView, dataSet: Output): Promise<object> {
  const { state, stored } = view;
  const { gate } = view.policy;
  const round = tableRound(stored);
  // The profile is of the stage's own table, so it says nothing of a processor's or a callback's.
  const profile = await readProfile(store, dataSet.round === round && dataSet.table === 0 ? round : undefined);
  const summary = retrySummary(view);
  const summaries = stored.summaries?.revision === outputRevision(stored) ? stored.summaries.profiles : null;
  return {
    column_statistics: profile.statistics(),
    column_profiles: summaries ?? profile.judgeProfiles(),
    value_distributions: profile.valueDistributions(),
    model_usage: stageUsage(stored),
    column_usage: columnUsage(stored),
    ...(state.retries.length > 0 && { retry_failed: await retriesOf(store, view) }),
    ...(summary &&
      gate && {
        [gate.metadataKey]: {
          ...gate.settings,
          target_records: summary.target,
          accepted_records: summary.accepted,
          unresolved_records: summary.unresolved,
          candidate_records: summary.candidates,
          attempts: summary.attempts,
          exhausted: summary.exhausted,
          distribution_warning: biasWarning(view),
        },
      }),
  };
}

/** For each column that called a model. */
function columnUsage(stored: StageState): object {
  const callers = Object.entries(cellCountsOf(stored)).filter(([, { paid }]) => paid > 0);
  return mapValues(Object.fromEntries(callers), ({ requests, corrections, input_tokens, output_tokens, cost_usd }) => ({
    requests,
    corrections,
    input_tokens,
    output_tokens,
    cost_usd,
  }));
}

/** For each `--retry-failed`: what it changed, and the `seed_row_index` of the rows that it made, as inclusive ranges. */
async function retriesOf(store: Store, { state: { retries }, stored }: StageView): Promise<object[]> {
  const made = retries.map((): { start: number; end: number }[] => []);
  for (const round of stored.rounds) {
    for (const { generation, rows } of (await readIndex(store, round)).flatMap(({ recovered }) => recovered)) {
      const ranges = made[retries.findLastIndex((retry) => retry.generation <= generation)];
      for (const [start, length] of rows) ranges?.push({ start, end: start + length - 1 });
    }
  }
  return retries.map(({ generation, changes }, at) => ({ invocation: generation, changes, rows: made[at] }));
}
