/** What a run took from an earlier one, what a job would still cost, and how two runs differ. */
import * as z from 'zod';
import type { PlainValue } from '#base';

const count = z.int().min(0);
const anyCell = z.unknown() as z.ZodType<PlainValue>;

export const reuseSummarySchema = z.object({
  /** Where the earlier run was. */
  from: z.string(),
  /** The cells of the rows that went through every column. Skipped cells are neither. */
  columns: z.record(z.string(), z.object({ reused: count, computed: count })),
  /** What the reused cells had cost, by the mean of their column. */
  saved: z.object({ requests: count, total_tokens: count, cost_usd: z.number().nullable() }),
});
export type ReuseSummary = z.output<typeof reuseSummarySchema>;

const whySchema = z.object({ new_row: count, changed_input: count, changed_column: count, unfinished: count });
/** Why a cell has to run. */
export type Cause = keyof z.output<typeof whySchema>;

const spending = {
  requests: count,
  input_tokens: count,
  output_tokens: count,
  /** Null when a model that is to be called has no price. */
  cost_usd: z.number().nullable(),
  /** The same under `batch_api`. `cost_usd` is always for direct calls. */
  batch_cost_usd: z.number().nullable(),
};

const columnEstimateSchema = z.object({
  reused: count,
  /** Below a cell that is to run, an upper bound. */
  to_run: count,
  why: whySchema,
  /** In words, what keeps the whole column from being reused. */
  note: z.string().nullable(),
  /** The model that it calls, and where its token counts come from. Null if it calls none. */
  model: z.object({ provider: z.string(), model: z.string(), tokens: z.enum(['measured', 'guessed']) }).nullable(),
  ...spending,
});
export type ColumnEstimate = z.output<typeof columnEstimateSchema>;

const columnEstimates = z.record(z.string(), columnEstimateSchema);

const stageEstimateSchema = z.object({ name: z.string(), rows: count, columns: columnEstimates, ...spending });
export type StageEstimate = z.output<typeof stageEstimateSchema>;

export const estimateSchema = z.object({
  from: z.string().nullable(),
  /** For a workflow, summed over its stages. */
  columns: columnEstimates,
  ...spending,
  /** Empty for a plain job. */
  stages: z.array(stageEstimateSchema),
  /** What the figures rest on, where it is not certain. */
  notes: z.array(z.string()),
});
export type Estimate = z.output<typeof estimateSchema>;

export const changeCauseSchema = z.enum(['definition', 'inputs', 'neither']);
export type ChangeCause = z.output<typeof changeCauseSchema>;

const rowNameSchema = z.object({ seed_record_id: anyCell, seed_row_index: count });
export type RowName = z.output<typeof rowNameSchema>;

const changedCellSchema = rowNameSchema.extend({ a: anyCell, b: anyCell, cause: changeCauseSchema });
export type ChangedCell = z.output<typeof changedCellSchema>;

const sides = <T extends z.ZodType>(schema: T) => z.object({ a: schema, b: schema });

/** How a category or a score moved, over the rows that both runs have. */
const shiftSchema = z.object({
  /** A column, or a path into one. */
  path: z.string(),
  mean: sides(z.number()).nullable(),
  counts: z.record(z.string(), sides(count)).nullable(),
});
export type Shift = z.output<typeof shiftSchema>;

const stageDiffFields = {
  rows: z.object({ added: count, removed: count, changed: count, same: count }),
  columns: z.record(
    z.string(),
    z.object({
      changed: count,
      why: z.record(changeCauseSchema, count),
      /** The fields of its definition that differ. */
      edited: z.array(z.string()),
      only_in: z.enum(['a', 'b']).nullable(),
      examples: z.array(changedCellSchema),
    }),
  ),
  /** Rows that both runs asked for, and that one lost. They are among `removed` and `added`. */
  lost_only_in: sides(z.object({ count, examples: z.array(rowNameSchema) })),
  shifts: z.array(shiftSchema),
};

const stageDiffSchema = z.object({ name: z.string(), ...stageDiffFields });
export type StageDiff = z.output<typeof stageDiffSchema>;

export const diffSchema = z.object({
  /** Of the two runs' last stages. */
  ...stageDiffFields,
  /** Those that both runs have. Empty for two plain jobs. */
  stages: z.array(stageDiffSchema),
  usage: sides(z.object({ requests: count, total_tokens: count, cost_usd: z.number().nullable() })),
});
export type Diff = z.output<typeof diffSchema>;
