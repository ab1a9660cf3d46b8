import * as z from 'zod';
import {
  boolean,
  cellScalar,
  jsonObject,
  nonBlank,
  nonNegativeInt,
  number,
  optional,
  positiveInt,
  positiveNumber,
  tolerantObject,
} from './scalars.ts';
import { type SamplerType, samplerShapes } from './samplers.ts';

const common = {
  name: z.string().min(1),
  drop: boolean.default(false),
  skip: optional(z.strictObject({ when: nonBlank, value: optional(cellScalar) })),
  propagate_skip: boolean.default(true),
};

function sampler<T extends SamplerType>(type: T) {
  const params = z.strictObject(samplerShapes[type]).extend({ sampler_type: z.literal(type).optional() });
  return z.strictObject({
    ...common,
    column_type: z.literal('sampler'),
    sampler_type: z.literal(type),
    params,
    conditional_params: z.record(z.string(), params).default({}),
    convert_to: optional(z.string()),
  });
}

const samplerColumn = z.discriminatedUnion('sampler_type', [
  sampler('uuid'),
  sampler('category'),
  sampler('subcategory'),
  sampler('uniform'),
  sampler('gaussian'),
  sampler('bernoulli'),
  sampler('bernoulli_mixture'),
  sampler('binomial'),
  sampler('poisson'),
  sampler('scipy'),
  sampler('datetime'),
  sampler('timedelta'),
  sampler('person'),
  sampler('person_from_faker'),
]);

export const mediaContextSchema = tolerantObject({
  modality: z.enum(['image', 'audio', 'video']).optional(),
  column_name: z.string(),
  data_type: optional(z.enum(['url', 'base64'])),
  image_format: z.enum(['png', 'jpg', 'jpeg', 'gif', 'webp']).nullish(),
  audio_format: z.enum(['mp3', 'wav']).nullish(),
  video_format: z.enum(['mp4', 'mov', 'webm']).nullish(),
});

const prompted = {
  ...common,
  prompt: z.string(),
  model_alias: z.string(),
  multi_modal_context: optional(z.array(mediaContextSchema)),
};

const llm = {
  ...prompted,
  system_prompt: optional(z.string()),
  tool_alias: optional(z.string()),
  with_trace: z.enum(['none', 'last_message', 'all_messages']).default('none'),
  extract_reasoning_content: boolean.default(false),
};

// biome-ignore format: one line per family
const codeLang = z.enum([
  'bash', 'c', 'cobol', 'cpp', 'csharp', 'go', 'java', 'javascript', 'kotlin', 'python', 'ruby', 'rust', 'scala', 'swift', 'typescript',
  'sql:sqlite', 'sql:tsql', 'sql:bigquery', 'sql:mysql', 'sql:postgres', 'sql:ansi',
]);

const score = z.strictObject({
  name: z.string().min(1),
  description: z.string(),
  options: z.record(z.string(), z.string()),
  /** `int` stores the chosen key as a number, as Data Designer does for the keys of a dict in Python. */
  dtype: z.enum(['str', 'int']).optional(),
});

function validation<T extends string, Params extends z.ZodRawShape>(type: T, params: Params) {
  return z.strictObject({
    ...common,
    column_type: z.literal('validation'),
    target_columns: z.array(z.string()).min(1),
    validator_type: z.literal(type),
    validator_params: z.strictObject(params).extend({ validator_type: z.literal(type).optional() }),
    batch_size: positiveInt.default(10),
  });
}

const validationColumn = z.discriminatedUnion('validator_type', [
  validation('code', { code_lang: codeLang }),
  validation('local_callable', { validation_function: z.string(), output_schema: optional(jsonObject) }),
  validation('remote', {
    endpoint_url: nonBlank,
    output_schema: optional(jsonObject),
    timeout: positiveNumber.default(30),
    max_retries: nonNegativeInt.default(3),
    retry_backoff: number(z.number().gt(1)).default(2),
    max_parallel_requests: positiveInt.default(4),
  }),
]);

export const columnSchema = z.discriminatedUnion('column_type', [
  samplerColumn,
  validationColumn,
  z.strictObject({
    ...llm,
    column_type: z.literal('llm-text'),
    on_truncation: z.enum(['keep', 'fail']).optional(),
    keep_thinking: boolean.optional(),
  }),
  z.strictObject({ ...llm, column_type: z.literal('llm-code'), code_lang: codeLang }),
  z.strictObject({ ...llm, column_type: z.literal('llm-structured'), output_format: jsonObject }),
  z.strictObject({ ...llm, column_type: z.literal('llm-judge'), scores: z.array(score).min(1) }),
  z.strictObject({ ...prompted, column_type: z.literal('image') }),
  z.strictObject({
    ...common,
    column_type: z.literal('embedding'),
    target_column: z.string(),
    model_alias: z.string(),
  }),
  z.strictObject({
    ...common,
    column_type: z.literal('expression'),
    expr: nonBlank,
    dtype: z.enum(['str', 'int', 'float', 'bool']).default('str'),
  }),
  z.strictObject({
    ...common,
    column_type: z.literal('custom'),
    generator_function: z.string(),
    generation_strategy: z.enum(['cell_by_cell', 'full_column']).optional(),
    generator_params: optional(jsonObject),
  }),
  // A saved `builder_config.json` lists these; they are derived from the seed again.
  z.strictObject({ ...common, column_type: z.literal('seed-dataset') }),
]);

export type ColumnConfig = z.output<typeof columnSchema>;
export type ColumnConfigOf<T extends ColumnConfig['column_type']> = Extract<ColumnConfig, { column_type: T }>;
export type MediaContext = z.output<typeof mediaContextSchema>;
export type CodeLang = z.output<typeof codeLang>;
