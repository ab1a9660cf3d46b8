import * as z from 'zod';
import { rowStateSchema } from './explanation.ts';
import { failureKindSchema } from './result.ts';

const count = z.int().min(0);
/** Null where there is nothing to divide by. */
const rate = z.number().nullable();

/** The user's own labels. `labels[n]` is of the record `ids[n]`, and null where they gave none. */
export const scoreRequestSchema = z
  .strictObject({
    /** Where the labels came from, for people. */
    against: z.string().max(1000),
    stage: z.string().optional(),
    ids: z.array(z.string()),
    columns: z
      .array(z.strictObject({ predicted: z.string(), truth: z.string(), labels: z.array(z.string().nullable()) }))
      .min(1),
  })
  .refine(({ ids, columns }) => columns.every(({ labels }) => labels.length === ids.length), {
    message: 'each column needs one label for each id',
  });
export type ScoreRequest = z.output<typeof scoreRequestSchema>;

const classScoreSchema = z.object({
  precision: rate,
  recall: rate,
  f1: rate,
  /** The rows with this label, lost ones included. */
  support: count,
  /** The rows for which the run said this. */
  predicted: count,
  lost: count,
});
export type ClassScore = z.output<typeof classScoreSchema>;

const lostRowSchema = z.object({
  id: z.string(),
  truth: z.string(),
  state: rowStateSchema.exclude(['produced']),
  stage: z.string().optional(),
  column: z.string().nullable().optional(),
  failure_kind: failureKindSchema.optional(),
});
export type LostRow = z.output<typeof lostRowSchema>;

const columnScoreSchema = z.object({
  /** The labels' column. */
  truth: z.string(),
  right: count,
  wrong: count,
  lost: count,
  /** `right / (right + wrong + lost)`. */
  accuracy: z.number(),
  /** Its two-sided 95% Clopper-Pearson bounds. */
  interval: z.tuple([z.number(), z.number()]),
  classes: z.record(z.string(), classScoreSchema),
  /** Rows by their label, and then by what the run said. An empty cell is `""`, and lost rows are not here. */
  confusion: z.record(z.string(), z.record(z.string(), count)),
  disagreements: z.array(z.object({ id: z.string(), truth: z.string(), predicted: z.string().nullable() })),
  lost_rows: z.array(lostRowSchema),
  /** Labels that are none of the column's classes, with their rows. They count as wrong. */
  unknown_labels: z.record(z.string(), count),
  /** Records whose label is blank. They are not counted. */
  unlabelled: count,
});
export type ColumnScore = z.output<typeof columnScoreSchema>;

export const scoreSchema = z.object({
  run_id: z.string(),
  against: z.string(),
  stage: z.string().optional(),
  /** By the run's column. */
  columns: z.record(z.string(), columnScoreSchema),
  /** Ids with a label that the run did not ask for, and how many there are. They are not counted. */
  unmatched_ids: z.array(z.string()),
  unmatched: count,
  /** Records with several rows, each of which is counted. */
  repeated: count,
  /** Whether the run now holds this score for its report. */
  saved: z.boolean(),
});
export type Score = z.output<typeof scoreSchema>;
