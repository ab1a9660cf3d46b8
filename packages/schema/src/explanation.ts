import * as z from 'zod';
import { isRow, type PlainRow, type PlainValue } from '#base';
import { cellDetail } from './cell-detail.ts';
import { filteredRowSchema, terminalFailureSchema } from './result.ts';

/** A state of the ledger, or `pending` while the run is still going. */
export const rowStateSchema = z.enum(['produced', 'failed', 'rejected', 'filtered', 'cancelled', 'pending']);
export type RowState = z.output<typeof rowStateSchema>;

/** One input record by its id, or one row by its `seed_row_index` in a stage, which is the first by default. */
export type ExplainQuery = { id: string } | { row: number; stage?: string | undefined };

/** As the SDK takes it. */
export type ExplainTarget = string | number | bigint | Exclude<ExplainQuery, { id: string }>;

// A record schema would leave out a column named `__proto__`.
const cellsSchema = z
  .unknown()
  .refine((cells) => isRow(cells))
  .meta({ type: 'object' }) as z.ZodType<PlainRow>;

const cause = { column: true, failure_kind: true, reason: true } as const;

const explainedRowSchema = terminalFailureSchema.omit({ stage: true, ...cause }).extend({
  state: rowStateSchema,
  /** Only for a row that `retry_until` or `record_selection` did not get accepted. */
  attempts: z.int().optional(),
  /** As the stage passed it on; or else its input, with the cells that it had when it ended. */
  cells: cellsSchema,
  failure: terminalFailureSchema.pick(cause).nullable(),
  /** Null for a row that did not fail, and where the run kept none. */
  detail: cellDetail.nullable(),
});
export type ExplainedRow = z.output<typeof explainedRowSchema>;

/** What became of one input record. Unlike a failure record it holds cells, prompts, replies and others' messages. */
export const explanationSchema = z.object({
  seed_record_id: z.unknown() as z.ZodType<PlainValue>,
  source_row_index: z.int().nullable(),
  /** Each stage that has begun. A plain job has one, with no name. */
  stages: z.array(
    z.object({
      stage: z.string().optional(),
      /** Its rows in this stage, by state. There are none if it did not get this far, and several if it was split. */
      counts: z.partialRecord(rowStateSchema, z.int()),
      /** The first few of them, lost ones before others. */
      rows: z.array(explainedRowSchema),
      /** The first few that the stage's reshape removed. `counts` has them as `filtered`. */
      filtered: z.array(filteredRowSchema).optional(),
    }),
  ),
});
export type Explanation = z.output<typeof explanationSchema>;
