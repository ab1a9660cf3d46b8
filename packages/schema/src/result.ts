import * as z from 'zod';
import { type PlainValue } from '#base';
import { reuseSummarySchema } from './reuse.ts';

const count = z.int().min(0);

/** `requested = produced + failed + rejected + filtered + cancelled`, in every result that has ended. */
export const countsSchema = z.object({
  requested: count,
  produced: count,
  failed: count,
  rejected: count,
  filtered: count,
  cancelled: count,
});
export type Counts = z.output<typeof countsSchema>;

export const failureKindSchema = z.enum([
  'rate_limited',
  'timeout',
  'provider_unavailable',
  'provider_rejected',
  'auth',
  'context_too_long',
  'content_filtered',
  'truncated',
  'invalid_output',
  'template_error',
  'cast_error',
  'constraint_unsatisfied',
  'validator_error',
  'tool_error',
  'custom_error',
  'batch_lost',
  'incomplete_group',
  'too_large',
]);
export type FailureKind = z.output<typeof failureKindSchema>;

const anyCell = z.unknown() as z.ZodType<PlainValue>;

const rowOrigin = {
  source_row_index: count.nullable(),
  seed_record_id: anyCell,
  /** After a reshape: the indices that led from the record to the row. */
  path: z.array(count).optional(),
  /** For a group that is of no one record: its `by` columns. */
  group_key: z.record(z.string(), anyCell).optional(),
};
export type RowOrigin = z.output<z.ZodObject<typeof rowOrigin>>;

const rowIdentity = {
  /** Only in workflows. */
  stage: z.string().optional(),
  seed_row_index: count,
  ...rowOrigin,
};

export const filterCauseSchema = z.enum([
  'empty',
  'filter',
  'duplicate',
  'against',
  'processor',
  'callback',
  'surplus',
]);
export type FilterCause = z.output<typeof filterCauseSchema>;

/** A row that was removed on purpose. */
export const filteredRowSchema = z.object({
  stage: z.string().optional(),
  ...rowOrigin,
  cause: filterCauseSchema,
  /** Its place in the stage's `reshape`, if a step of that removed it. */
  step: count.optional(),
  /** For a duplicate: the id of the row that stays, and the rest of that row's origin. */
  duplicate_of: anyCell.optional(),
  kept: z.object(rowOrigin).optional(),
  /** The row of `against` that it matches, from 0. */
  against_row_index: count.optional(),
  similarity: z.number().optional(),
});
export type FilteredRow = z.output<typeof filteredRowSchema>;

/** Rows that a step lost count among those that it and the later steps give, as they do in the stage's ledger. */
export const reshapeCountsSchema = z.object({ type: z.string(), rows_in: count, rows_out: count, filtered: count });
export type ReshapeCounts = z.output<typeof reshapeCountsSchema>;

export const terminalFailureSchema = z.object({
  ...rowIdentity,
  column: z.string().nullable(),
  failure_kind: failureKindSchema,
  reason: z.string(),
  /** For a CSV or Excel seed: the record's row as a spreadsheet numbers it, and its file if there are several. */
  file_row: count.optional(),
  file: z.string().optional(),
});
export type TerminalFailure = z.output<typeof terminalFailureSchema>;

/** A slot that no attempt got accepted. Unlike a failure record it holds cells: those of its last attempt. */
export const unresolvedSlotSchema = z.object({
  ...rowIdentity,
  /** `cancelled` if the run stopped while the slot had attempts left. */
  state: z.enum(['rejected', 'failed', 'cancelled']),
  attempts: count,
  predicate: z.boolean().nullable(),
  last_attempt: z.record(z.string(), anyCell),
});
export type UnresolvedSlot = z.output<typeof unresolvedSlotSchema>;

export const modelUsageSchema = z.object({
  /** Calls that were answered, usable or not. */
  requests: count,
  /** Requests that ended in an error or a timeout, 429s included. */
  failed_requests: count,
  throttled_requests: count,
  /** Answered calls whose reply gave no token counts; they are missing from the figures below. */
  requests_without_usage: count,
  input_tokens: count,
  output_tokens: count,
  total_tokens: count,
  /** The part of `input_tokens` that the provider read from its cache. Absent when there was none. */
  cached_input_tokens: count.optional(),
  /** The part of `output_tokens` that was reasoning. Absent when there was none. */
  reasoning_tokens: count.optional(),
  /** Null when the model's price is not known. */
  cost_usd: z.number().nullable(),
  /** Requests that timed out, with a guess at what the provider bills for them. It is not in the figures above. */
  timed_out: z.object({ requests: count, tokens: count, cost_usd: z.number() }).optional(),
});
export type ModelUsage = z.output<typeof modelUsageSchema>;

/** By model id. */
export const usageSchema = z.record(z.string(), modelUsageSchema);
export type Usage = z.output<typeof usageSchema>;

export const attemptSchema = z.object({
  candidates: count,
  accepted: count,
  /** The predicate was false. */
  rejected: count,
  /** The predicate was null. */
  undecided: count,
  failed: count,
  cancelled: count,
});
export type Attempt = z.output<typeof attemptSchema>;

export const retrySummarySchema = z.object({
  attempts: z.array(attemptSchema),
  target: count,
  candidates: count,
  accepted: count,
  unresolved: count,
  /** The bounds ran out with slots unresolved. */
  exhausted: z.boolean(),
});
export type RetrySummary = z.output<typeof retrySummarySchema>;

/** Failed rows by root column and kind, with the reason of the first. */
export const lossSchema = z.object({
  stage: z.string().optional(),
  column: z.string().nullable(),
  failure_kind: failureKindSchema,
  count,
  reason: z.string(),
});
export type Loss = z.output<typeof lossSchema>;

export const warningSchema = z.object({
  code: z.string(),
  stage: z.string().optional(),
  column: z.string().nullable(),
  message: z.string(),
  count,
});
export type Warning = z.output<typeof warningSchema>;

/** What a review made of the rows before a stage. Without the job's id column, its rows can't be told apart. */
export const overrideCountsSchema = z.object({
  rows_in: count,
  rows_out: count,
  removed: count.nullable(),
  added: count.nullable(),
});
export type OverrideCounts = z.output<typeof overrideCountsSchema>;

export const stageResultSchema = z.object({
  name: z.string(),
  status: z.enum([
    'pending',
    'running',
    'succeeded',
    'partial',
    'failed',
    'stopped',
    'completed_empty',
    'skipped_empty_upstream',
  ]),
  counts: countsSchema,
  usage: usageSchema,
  retry: retrySummarySchema.nullable(),
  /** Only for a stage that took rows from `stage_output_overrides`. */
  override: overrideCountsSchema.optional(),
  /** Only for a stage that has a `reshape`: one for each step. */
  reshape: z.array(reshapeCountsSchema).optional(),
  reuse: reuseSummarySchema.optional(),
});
export type StageResult = z.output<typeof stageResultSchema>;

/** Why a run stopped. Each can be resumed. */
export const stopCodeSchema = z.enum([
  'cancelled',
  'early_shutdown',
  'budget_exceeded',
  'auth',
  'unknown_model',
  'quota_exhausted',
  'provider_outage',
  'throttled',
  'network_error',
  'waiting',
  'batch_refused',
  'timeout',
  'health_check_failed',
  'store_unavailable',
  'superseded',
  'interrupted',
]);
export type StopCode = z.output<typeof stopCodeSchema>;

/** Why a run failed. `invalid_job` is for a run that was accepted before its seed could be read. */
export const failCodeSchema = z.enum([
  'no_records',
  'retry_exhausted',
  'invalid_predicate',
  'processor_failed',
  'empty_output',
  'invalid_job',
  'damaged_run',
  'step_failed',
]);
export type FailCode = z.output<typeof failCodeSchema>;

export const runErrorSchema = z.object({ code: z.union([stopCodeSchema, failCodeSchema]), message: z.string() });
export type RunErrorInfo = z.output<typeof runErrorSchema>;

export const resultSchema = z.object({
  run_id: z.string(),
  status: z.enum(['running', 'succeeded', 'partial', 'failed', 'stopped']),
  early_shutdown: z.boolean(),
  simulated: z.boolean(),
  counts: countsSchema,
  /** This invocation's failures, or null unless capture is on. `result.json` leaves it out. */
  terminal_failures: z.array(terminalFailureSchema).nullable().default(null),
  losses: z.array(lossSchema),
  warnings: z.array(warningSchema),
  usage: usageSchema,
  retry: retrySummarySchema.nullable(),
  /** Only with `reuse_from`. For a workflow, summed over its stages. */
  reuse: reuseSummarySchema.optional(),
  /** Empty for a plain job. */
  stages: z.array(stageResultSchema),
  error: runErrorSchema.nullable(),
  /** ISO times of the latest invocation. */
  started_at: z.string(),
  ended_at: z.string().nullable(),
});
export type Result = z.output<typeof resultSchema>;
