import * as z from 'zod';
import { isRow, type Row } from '#base';

/** A seed record, or what became of a row in one stage. An export with `account` sorts these into its lines. */
export const accountEntrySchema = z.object({
  /** Its stage, with 0 for the seed, and its place there. Entries come in this order. */
  place: z.tuple([z.int().min(0), z.int().min(0)]),
  source_row_index: z.int().min(0).nullable(),
  path: z.array(z.int()).optional(),
  /** A row that was `passed_on` has its fate in a later stage, and one that was `grouped` has its group's. */
  status: z.enum(['seed', 'passed_on', 'produced', 'failed', 'rejected', 'filtered', 'cancelled', 'grouped']),
  stage: z.string().nullable(),
  column: z.string().nullable(),
  reason: z.string().nullable(),
  /** A produced row's output. For any other, what it entered its stage with. */
  cells: z.custom<Row>(isRow),
});
export type AccountEntry = z.output<typeof accountEntrySchema>;
