import * as z from 'zod';
import { configSchema, plainJobSchema, reshapeSchema, stageSchema, workflowJobSchema } from '#schema';

/** The JSON Schema of a job file, for editors: a job, a workflow, or a bare config. */
export function jobJsonSchema(): Record<string, unknown> {
  const $schema = z.string().optional();
  const enveloped = z.strictObject({ $schema, data_designer: configSchema, library_version: z.string().nullish() });
  const config = z.union([configSchema, enveloped, z.string().describe('The path of a config file')]);
  const stage = z.union([
    stageSchema.extend({ config }),
    stageSchema.extend({ config: z.union([config, configSchema.partial()]).optional(), reshape: reshapeSchema }),
  ]);
  const file = z.union([
    plainJobSchema.extend({ $schema, config }),
    workflowJobSchema.extend({ $schema, stages: z.array(stage).min(1) }),
    enveloped,
    configSchema.extend({ $schema }),
  ]);
  const options = { io: 'input', target: 'draft-7', unrepresentable: 'any', reused: 'ref' } as const;
  return { title: 'Fanmill job', ...z.toJSONSchema(file, options) };
}
