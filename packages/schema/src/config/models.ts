import * as z from 'zod';
import { boolean, jsonObject, number, optional, positiveInt, positiveNumber } from './scalars.ts';

function tunable(max: number) {
  const value = number(z.number().min(0).max(max));
  const uniform = z.strictObject({
    distribution_type: z.literal('uniform').optional(),
    params: z.strictObject({ low: value, high: value }).refine(({ low, high }) => low < high, 'low must be below high'),
  });
  const manual = z.strictObject({
    distribution_type: z.literal('manual').optional(),
    params: z
      .strictObject({ values: z.array(value).min(1), weights: optional(z.array(number(z.number().min(0)))) })
      .refine(
        ({ values, weights }) => !weights || (weights.length === values.length && weights.some((weight) => weight > 0)),
        'give one weight for each value, and at least one above zero',
      ),
  });
  return z.union([value, uniform, manual]).nullish();
}

const ONLY_FOR = {
  temperature: 'chat-completion',
  top_p: 'chat-completion',
  max_tokens: 'chat-completion',
  encoding_format: 'embedding',
  dimensions: 'embedding',
} as const;

const inferenceParameters = z
  .strictObject({
    generation_type: z.enum(['chat-completion', 'embedding', 'image']).optional(),
    max_parallel_requests: positiveInt.default(4),
    /** Seconds. Null means 60. */
    timeout: optional(positiveNumber),
    extra_body: optional(jsonObject),
    temperature: tunable(2),
    top_p: tunable(1),
    max_tokens: positiveInt.nullish(),
    encoding_format: z.enum(['float', 'base64']).optional(),
    dimensions: positiveInt.nullish(),
  })
  .transform((given, context) => {
    const embeds = given.encoding_format !== undefined || given.dimensions !== undefined;
    const generation_type = given.generation_type ?? (embeds ? 'embedding' : 'chat-completion');
    for (const [key, type] of Object.entries(ONLY_FOR)) {
      if (type !== generation_type && given[key as keyof typeof ONLY_FOR] != null) {
        context.addIssue({ code: 'custom', path: [key], message: `applies only to ${type} models; remove it` });
      }
    }
    return { ...given, generation_type };
  });

export const modelConfigSchema = z.strictObject({
  alias: z.string().min(1),
  model: z.string().min(1),
  provider: z.string().min(1),
  inference_parameters: inferenceParameters.prefault({}),
  skip_health_check: boolean.default(false),
});
export type ModelConfig = z.output<typeof modelConfigSchema>;

export const toolConfigSchema = z.strictObject({
  tool_alias: z.string().min(1),
  providers: z.array(z.string()).min(1),
  allow_tools: optional(z.array(z.string())),
  max_tool_call_turns: positiveInt.default(5),
  timeout_sec: optional(positiveNumber),
});
export type ToolConfig = z.output<typeof toolConfigSchema>;
