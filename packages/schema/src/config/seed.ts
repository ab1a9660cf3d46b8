import * as z from 'zod';
import { boolean, nonBlank, nonNegativeInt, optional, positiveInt, tolerantObject } from './scalars.ts';

/** Settles what a file leaves ambiguous. Each is detected when absent. */
export const readOptionsSchema = z.strictObject({
  format: z.enum(['csv', 'json', 'jsonl', 'parquet', 'xlsx']).optional(),
  delimiter: z.string().length(1).optional(),
  encoding: z.string().optional(),
  decimal: z.enum(['.', ',']).optional(),
  /** The header's line or sheet row, from 1. */
  header_row: positiveInt.optional(),
  sheet: z.string().optional(),
  text_columns: z.array(z.string()).optional(),
  /** Columns whose objects each keep their own keys. */
  json_columns: z.array(z.string()).optional(),
});
export type ReadOptions = z.output<typeof readOptionsSchema>;

const files = { path: nonBlank, file_pattern: z.string().default('*'), recursive: boolean.default(true) };

/** Where each agent keeps its sessions, and how it names them. */
const ROLLOUTS = {
  atif: { path: '', file_pattern: '*.json' },
  claude_code: { path: '~/.claude/projects', file_pattern: '*.jsonl' },
  codex: { path: '~/.codex/sessions', file_pattern: '*.jsonl' },
  hermes_agent: { path: '~/.hermes/sessions', file_pattern: '*.json*' },
  pi_coding_agent: { path: '~/.pi/agent/sessions', file_pattern: '*.jsonl' },
};
const byFormat = optional(nonBlank).transform((given) => given ?? '');

const rolloutSourceSchema = tolerantObject({
  seed_type: z.literal('agent_rollout'),
  format: z.enum(['atif', 'claude_code', 'codex', 'hermes_agent', 'pi_coding_agent']),
  path: byFormat,
  file_pattern: byFormat,
  recursive: files.recursive,
})
  .overwrite((source) => {
    const usual = ROLLOUTS[source.format];
    return { ...source, path: source.path || usual.path, file_pattern: source.file_pattern || usual.file_pattern };
  })
  .refine(({ path }) => path !== '', { path: ['path'], message: 'is required for the format atif' });

export const seedSourceSchema = z.discriminatedUnion('seed_type', [
  /** A file or glob, on disk or under `s3://`. */
  tolerantObject({ seed_type: z.literal('local'), path: nonBlank, read_options: readOptionsSchema.optional() }),
  tolerantObject({
    seed_type: z.literal('hf'),
    path: nonBlank,
    token: optional(z.string()),
    endpoint: z.string().default('https://huggingface.co'),
    read_options: readOptionsSchema.optional(),
  }),
  /** Rows given in the job itself. */
  tolerantObject({
    seed_type: z.literal('df'),
    df: z.array(z.custom<object>((row) => typeof row === 'object' && row !== null, 'must be an object')),
    read_options: readOptionsSchema.pick({ json_columns: true }).optional(),
  }),
  tolerantObject({ seed_type: z.literal('directory'), ...files }),
  tolerantObject({ seed_type: z.literal('file_contents'), ...files, encoding: z.string().default('utf-8') }),
  rolloutSourceSchema,
]);
export type SeedSource = z.output<typeof seedSourceSchema>;

export const samplingSchema = z.enum(['ordered', 'shuffle']);

export const selectionSchema = z.union([
  z
    .strictObject({ start: nonNegativeInt, end: nonNegativeInt })
    .refine(({ start, end }) => start <= end, 'start must not be above end'),
  z
    .strictObject({ index: nonNegativeInt.default(0), num_partitions: positiveInt.default(1) })
    .refine(
      ({ index, num_partitions }) => index < num_partitions,
      'index counts from 0 and must be below num_partitions',
    ),
]);
export type Selection = z.output<typeof selectionSchema>;

export const seedConfigSchema = z.strictObject({
  source: seedSourceSchema,
  sampling_strategy: samplingSchema.default('ordered'),
  selection_strategy: optional(selectionSchema),
});
export type SeedConfig = z.output<typeof seedConfigSchema>;
