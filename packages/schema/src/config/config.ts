import * as z from 'zod';
import {
  cellValue,
  folderName,
  jsonObject,
  list,
  nonBlank,
  optional,
  positiveInt,
  strictPositiveInt,
} from './scalars.ts';
import { columnSchema } from './columns.ts';
import { modelConfigSchema, toolConfigSchema } from './models.ts';
import { constraintSchema } from './samplers.ts';
import { seedConfigSchema } from './seed.ts';

export const processorSchema = z.discriminatedUnion('processor_type', [
  z.strictObject({ processor_type: z.literal('drop_columns'), name: folderName, column_names: z.array(z.string()) }),
  z.strictObject({
    processor_type: z.literal('schema_transform'),
    name: folderName,
    template: z.record(z.string(), cellValue),
  }),
  z.strictObject({
    processor_type: z.literal('custom'),
    name: folderName,
    processor_function: z.string(),
    processor_params: optional(jsonObject),
  }),
]);
export type ProcessorConfig = z.output<typeof processorSchema>;

const profilerSchema = z.strictObject({
  model_alias: z.string(),
  summary_score_sample_size: positiveInt.nullable().default(20),
});
export type ProfilerConfig = z.output<typeof profilerSchema>;

export const onExhaustedSchema = z.enum(['raise', 'return_partial']).default('raise');

const recordSelectionSchema = z.strictObject({
  predicate_column: nonBlank,
  max_candidate_records: strictPositiveInt,
  on_exhausted: onExhaustedSchema,
});
export type RecordSelection = z.output<typeof recordSelectionSchema>;

/** A Data Designer config: what stands under its `data_designer` key. */
export const configSchema = z.strictObject({
  columns: z.array(columnSchema),
  model_configs: list(modelConfigSchema),
  tool_configs: list(toolConfigSchema),
  seed_config: optional(seedConfigSchema),
  constraints: list(constraintSchema),
  profilers: list(profilerSchema),
  processors: list(processorSchema),
  record_selection: recordSelectionSchema.nullish(),
});
export type Config = z.output<typeof configSchema>;
export type ConfigInput = z.input<typeof configSchema>;
