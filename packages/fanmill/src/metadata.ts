/** The parts of a run's `metadata.json` that the report and the data set card are written from. */
import * as z from 'zod';
import { DamagedRunError } from '#schema';
import type { RunHandle } from './backend.ts';

/** The file has `--` for whatever could not be measured. */
const measured = <T extends z.ZodType>(schema: T) => schema.nullish().catch(null);
const figure = measured(z.union([z.number(), z.bigint().transform(Number)]));

const histogramSchema = z.object({
  categories: z.array(z.union([z.string(), z.number(), z.bigint()])),
  counts: z.array(z.number()),
});
export type Histogram = z.output<typeof histogramSchema>;

const distributionSchema = z.object({
  histogram: histogramSchema.optional(),
  min: figure,
  median: figure,
  mean: figure,
  max: figure,
  stddev: figure,
});
export type Distribution = z.output<typeof distributionSchema>;

const statisticsSchema = z.object({
  column_name: z.string(),
  column_type: z.string(),
  sampler_type: z.string().optional(),
  simple_dtype: z.string(),
  num_records: z.number(),
  num_null: z.number(),
  num_unique: z.number(),
  num_valid_records: figure,
  output_tokens_mean: figure,
  estimated: z.array(z.string()).default([]),
  distribution: measured(distributionSchema),
});
export type ColumnStatistics = z.output<typeof statisticsSchema>;

const judgeProfileSchema = z.object({
  column_name: z.string(),
  summaries: z.record(z.string(), z.object({ summary: z.string() })),
  score_distributions: z.object({ histograms: z.record(z.string(), measured(histogramSchema)) }),
});
export type JudgeProfile = z.output<typeof judgeProfileSchema>;

const columnUsageSchema = z.object({
  requests: z.number(),
  corrections: z.number(),
  input_tokens: z.number(),
  output_tokens: z.number(),
  cost_usd: z.number().nullable(),
});
export type ColumnUsage = z.output<typeof columnUsageSchema>;

const policySchema = z.object({ predicate_column: z.string() }).optional();

const metadataSchema = z.object({
  actual_num_records: z.number(),
  dataset_name: z.string(),
  file_paths: z.object({
    'parquet-files': z.array(z.string()),
    'processor-files': z.record(z.string(), z.array(z.string())).default({}),
  }),
  column_statistics: z.array(statisticsSchema),
  column_profiles: z.array(judgeProfileSchema).default([]),
  value_distributions: z
    .array(distributionSchema.extend({ name: z.string(), estimated: z.array(z.string()).default([]) }))
    .default([]),
  column_usage: z.record(z.string(), columnUsageSchema).default({}),
  record_retry: policySchema,
  record_selection: policySchema,
});
export type Metadata = z.output<typeof metadataSchema>;

/** Null until it has been written. */
export async function readMetadata(handle: RunHandle, stage?: string): Promise<Metadata | null> {
  const parsed = metadataSchema.nullable().safeParse(await handle.metadata(stage));
  if (parsed.success) return parsed.data;
  throw new DamagedRunError('metadata.json', `has been altered at ${parsed.error.issues[0]?.path.join('.')}`);
}
