import { extname } from 'node:path';
import * as z from 'zod';
import { suggest } from '#base';
import { InvalidJobError, type Warning } from '#schema';
import type { ExportFormat } from '#tables';

export const EXPORT_FORMATS = ['jsonl', 'csv', 'parquet', 'xlsx'] as const satisfies ExportFormat[];

export interface ExportOptions {
  /** By default the one that the file's name ends in. */
  format?: ExportFormat;
  /** A stage of a workflow, in place of the run's data set. */
  stage?: string;
  /** The table of this `schema_transform` processor, in place of the stage's output. */
  processor?: string;
  /** Those columns alone, in that order. `review.score` names a field of a struct. */
  columns?: string[];
  /** Gives each field of a struct a column. The default for xlsx. */
  flatten?: boolean;
  /** Every input record, in input order, with `_status`, `_stage`, `_column` and `_reason`. */
  account?: boolean;
  /** Puts no `'` before CSV text that a spreadsheet would run as a formula. */
  raw?: boolean;
  /** Writes a file for each label in this column: `data.train.jsonl` for `data.jsonl`. */
  split_by?: string;
}

export interface Exported {
  files: string[];
  /** What could not be written as it is, by column. */
  warnings: Warning[];
}

export const optionsSchema = z
  .object({
    stage: z.string(),
    processor: z.string(),
    columns: z.array(z.string()).min(1),
    flatten: z.boolean(),
    account: z.boolean(),
    raw: z.boolean(),
    split_by: z.string(),
  })
  .partial()
  .refine(({ account, processor }) => !account || processor === undefined, {
    path: ['account'],
    message: "is of a stage's output, so it can't go with processor",
  });

const KEYS = ['format', ...Object.keys(optionsSchema.shape)];

/** Warned of and not refused, since programs written for version 0.1 may pass more than it knew. */
export function unknownOptions(options: ExportOptions): Warning[] {
  return Object.keys(options)
    .filter((key) => !KEYS.includes(key))
    .map((key) => ({
      code: 'unknown_option',
      column: null,
      count: 1,
      message: `export has no option "${key}", and ignored it.${suggest(key, KEYS)}`,
    }));
}

export function formatOf(file: string, { format }: ExportOptions): ExportFormat {
  const wanted = format ?? extname(file).slice(1).toLowerCase();
  const known = EXPORT_FORMATS.find((candidate) => candidate === wanted);
  if (known) return known;
  throw new InvalidJobError({ path: file, message: `needs a format: one of ${EXPORT_FORMATS.join(', ')}` });
}
