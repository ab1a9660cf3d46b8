import * as z from 'zod';
import { configSchema, onExhaustedSchema, processorSchema } from './config/config.ts';
import { samplingSchema, selectionSchema } from './config/seed.ts';
import { reshapeSchema } from './reshape.ts';
import { reviewSchema, stagesToRun } from './review.ts';
import { runConfigSchema } from './run-config.ts';
import {
  boolean,
  folderName,
  list,
  nonBlank,
  number,
  optional,
  positiveInt,
  positiveNumber,
  strictPositiveInt,
} from './config/scalars.ts';

export const retryUntilSchema = z
  .strictObject({
    predicate_column: nonBlank,
    max_attempts: optional(strictPositiveInt),
    max_candidate_records: optional(strictPositiveInt),
    sampler_retry_mode: z.enum(['preserve', 'resample']).default('preserve'),
    /** Columns that are made once for each slot, and kept through its attempts. */
    keep_columns: z.array(nonBlank).optional(),
    on_exhausted: onExhaustedSchema,
  })
  .refine(
    (policy) => policy.max_attempts !== null || policy.max_candidate_records !== null,
    'needs a bound: set max_attempts, max_candidate_records or both',
  );
export type RetryUntil = z.output<typeof retryUntilSchema>;

export const stageSchema = z.strictObject({
  name: folderName,
  /** Changes the set of rows before the columns run. */
  reshape: reshapeSchema.nullish(),
  config: configSchema,
  num_records: optional(positiveInt),
  retry_until: optional(retryUntilSchema),
  /** How the previous stage's output is read. */
  sampling_strategy: samplingSchema.default('ordered'),
  selection_strategy: optional(selectionSchema),
  output_processors: list(processorSchema),
  output: z
    .string()
    .regex(/^(final|processor:.+)$/, 'must be "final" or "processor:<name>"')
    .default('final'),
  /** The name of a plugin callback, whose rows become the stage's output. */
  on_success: optional(z.string()),
  on_success_version: optional(z.string()),
  allow_empty: boolean.default(false),
});
export type Stage = z.output<typeof stageSchema>;
export type StageInput = z.input<typeof stageSchema>;

export const resumeModeSchema = z.enum(['never', 'always', 'if_possible']);
export type ResumeMode = z.output<typeof resumeModeSchema>;

const budgetSchema = z.strictObject({
  max_total_tokens: optional(positiveInt),
  max_cost_usd: optional(positiveNumber),
});
export type Budget = z.output<typeof budgetSchema>;

const settings = {
  seed_id_column: optional(z.string().min(1)),
  capture_terminal_failures: boolean.default(false),
  random_seed: optional(number(z.int())),
  resume: resumeModeSchema.default('never'),
  run_config: runConfigSchema.prefault({}),
  budget: optional(budgetSchema),
  /** An earlier run, whose cells are taken wherever they still hold. */
  reuse_from: optional(nonBlank),
  /** Columns to run again all the same. */
  refresh: list(z.string()),
  /** Sends model calls through the providers' batch APIs. */
  batch_api: boolean.optional(),
  /** False ends the run as `waiting`, where it would wait for a provider's batch jobs. */
  wait: boolean.optional(),
};

export const plainJobSchema = z.strictObject({
  config: configSchema,
  num_records: optional(positiveInt),
  retry_until: optional(retryUntilSchema),
  ...settings,
});

export const workflowJobSchema = z.strictObject({
  stages: z.array(stageSchema).min(1),
  ...settings,
  ...reviewSchema.shape,
});

/** A checked job with its defaults filled in. It parses to itself, so it can be stored and read again. */
export type Job = z.output<typeof plainJobSchema> | z.output<typeof workflowJobSchema>;
export type JobInput = z.input<typeof plainJobSchema> | z.input<typeof workflowJobSchema>;

export const PLAIN_STAGE_NAME = 'main';

/** The stages that the run goes through, which end at its `targets`. */
export function stagesOf(job: Job): Stage[] {
  if (!('stages' in job) || !job.targets) return allStagesOf(job);
  const names = job.stages.map(({ name }) => name);
  return job.stages.slice(0, stagesToRun(names, job));
}

/** A plain job is a workflow of one stage. */
export function allStagesOf(job: Job): Stage[] {
  if ('stages' in job) return job.stages;
  const { config, num_records, retry_until } = job;
  return [
    {
      name: PLAIN_STAGE_NAME,
      config,
      num_records,
      retry_until,
      sampling_strategy: 'ordered',
      selection_strategy: null,
      output_processors: [],
      output: 'final',
      on_success: null,
      on_success_version: null,
      allow_empty: false,
    },
  ];
}
