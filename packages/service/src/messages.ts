import * as z from 'zod';
import { type Field, isRow, type PlainValue, type Row } from '#base';
import {
  accountEntrySchema,
  durationSchema,
  explanationSchema,
  filteredRowSchema,
  resultSchema,
  type ReviewInput,
  scoreSchema,
  terminalFailureSchema,
  unresolvedSlotSchema,
  warningSchema,
} from '#schema';

const fieldsSchema = z.array(
  z.looseObject({ name: z.string(), type: z.looseObject({ kind: z.string() }) }),
) as z.ZodType<Field[]>;
// A record schema would leave out a column named `__proto__`.
const rowSchema = z
  .unknown()
  .refine((row) => isRow(row))
  .meta({ type: 'object' }) as z.ZodType<Row>;
const metadataSchema = z.record(z.string(), z.unknown()).nullable() as z.ZodType<Record<string, PlainValue> | null>;

const outlineSchema = z.array(
  z.object({
    name: z.string(),
    seed_columns: z.array(z.string()),
    columns: z.array(
      z.object({
        name: z.string(),
        column_type: z.string(),
        outputs: z.array(z.string()),
        inputs: z.array(z.string()),
        drop: z.boolean(),
      }),
    ),
    fields: fieldsSchema,
    model_aliases: z.array(z.string()),
    num_records: z.int().nullable(),
  }),
);

export const errorReplySchema = z.object({
  error: z.object({
    code: z.string(),
    message: z.string(),
    problems: z.array(z.object({ path: z.string(), message: z.string() })),
  }),
});

export const acceptedSchema = z.object({
  run_id: z.string(),
  generation: z.int().describe('1 for a new run, and one more for each resume.'),
});
export type Accepted = z.output<typeof acceptedSchema>;

export const runStateSchema = resultSchema.extend({
  generation: z.int(),
  capture_terminal_failures: z
    .boolean()
    .describe('The job asked for its failures. Either way, they have a route of their own.'),
  queued: z.boolean().describe('The run is waiting for its turn. Its status is "running".'),
});
export type RunState = z.output<typeof runStateSchema>;

const next_cursor = z.string().nullable().describe('Pass it as "cursor" for the next page. Null on the last.');

export const runsPageSchema = z.object({
  runs: z.array(
    runStateSchema
      .pick({ run_id: true, status: true, counts: true, error: true, started_at: true, ended_at: true })
      .extend({ source: z.string().nullable().describe('The key of the upload that started it.') }),
  ),
  next_cursor,
});
export type RunsPage = z.output<typeof runsPageSchema>;

export const failuresPageSchema = z.object({ failures: z.array(terminalFailureSchema), next_cursor });
export const filteredPageSchema = z.object({ filtered: z.array(filteredRowSchema), next_cursor });
export const accountPageSchema = z.object({
  seed_fields: fieldsSchema,
  entries: z.array(accountEntrySchema.extend({ cells: rowSchema })),
  next_cursor,
});
export const unresolvedPageSchema = z.object({ unresolved: z.array(unresolvedSlotSchema), next_cursor });

export const filesPageSchema = z.object({
  files: z.array(z.object({ path: z.string(), size: z.int(), url: z.string() })),
  next_cursor,
});
export type FilesPage = z.output<typeof filesPageSchema>;

export const datasetSchema = z.object({
  outline: outlineSchema,
  fields: fieldsSchema,
  metadata: metadataSchema,
  seed_id_column: z.string().nullable().default(null),
});

export const savedScoreSchema = z.object({ score: scoreSchema.nullable().describe('Its lists are cut to 100 items.') });

export const cancelledSchema = z.object({ cancelled: z.boolean().describe('False if the run had already ended.') });

const bound = z.int().min(1).optional();

export const resumeBodySchema = z.strictObject({
  retry_failed: z.boolean().default(false).describe('Run the failed rows again too.'),
  num_records: bound,
  retry_until: z.strictObject({ max_attempts: bound, max_candidate_records: bound }).optional(),
  budget: z.strictObject({ max_total_tokens: bound, max_cost_usd: z.number().positive().optional() }).optional(),
  wait_for_provider: durationSchema.optional(),
  wait: z.boolean().optional().describe('False ends the run as `waiting` while batch jobs are running.'),
  targets: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe('End the workflow after this stage.'),
  stage_output_overrides: (z.record(z.string(), z.unknown()) as z.ZodType<ReviewInput['stage_output_overrides']>)
    .optional()
    .describe('By stage, the "seed_path" of an upload that the next stage takes in place of its output.'),
  rerun_from: z.string().optional().describe('Run this stage and those after it again.'),
  job: z.unknown().optional().describe('The whole job again, with larger bounds. By default, the one that was stored.'),
});
export type ResumeBody = z.output<typeof resumeBodySchema>;

export const validationSchema = z.object({
  stages: outlineSchema,
  warnings: z.array(warningSchema),
  checked_models: z.array(z.string()).describe('The aliases that answered, under check_models.'),
});

const previewedSchema = z.object({ records: z.array(rowSchema), fields: fieldsSchema, metadata: metadataSchema });

export const previewSchema = resultSchema.extend({
  ...previewedSchema.shape,
  projected_rows: z.int().describe('The rows that a run would request in its first stage.'),
  outline: outlineSchema,
  failures: z.array(terminalFailureSchema),
  unresolved: z.array(unresolvedSlotSchema),
  filtered: z.array(filteredRowSchema).default([]),
  explanations: z.array(explanationSchema).default([]).describe('Of the first ten records that lost a row.'),
  outputs: z.array(previewedSchema.extend({ stage: z.string() })).describe('The output of each stage before the last.'),
});
export type Preview = z.output<typeof previewSchema>;

export const uploadBodySchema = z.strictObject({
  filename: z
    .string()
    .max(500)
    .regex(
      /^(?!(?:.*\/)?\.{0,2}(?:\/|$))[^\\\p{Cc}]+$/u,
      'must be a file name or a relative path, with no "..", backslash or control character',
    )
    .describe('Its ending tells the format.'),
  upload_id: z.uuid().optional().describe('Puts the file beside those of an earlier upload.'),
});

export const uploadLinkSchema = z.object({
  upload_id: z.string(),
  url: z.string().describe('PUT the file here, with no other credentials.'),
  seed_path: z.string().describe('The "path" of a "local" seed that reads the file.'),
  expires_at: z.string(),
});
