import * as z from 'zod';
import { modelConfigSchema } from './config/models.ts';
import { boolean, jsonObject, list, nonBlank, number, optional, positiveInt } from './config/scalars.ts';

const price = number(z.number().min(0));

const limits = {
  requests_per_minute: positiveInt.optional(),
  tokens_per_minute: positiveInt.optional(),
};

/** How requests are written. A model's setting overrides its provider's. */
const wireSettings = {
  /** Whether structured and judge columns put their schema in the API's own field. True unless set. */
  native_schema: boolean.optional(),
  /** Which of OpenAI's two APIs serves chat. Unless set, Responses is used only for the models that need it. */
  api: z.enum(['chat_completions', 'responses']).optional(),
  /** The most texts in one request for embeddings. */
  max_embedding_inputs: positiveInt.optional(),
};

export const providerSchema = z.strictObject({
  name: nonBlank,
  /** Optional only for Bedrock, which is found by region. */
  endpoint: optional(nonBlank),
  provider_type: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['openai', 'anthropic', 'bedrock']))
    .default('openai'),
  /** The name of an environment variable (capitals, digits and `_`), or else the key itself. */
  api_key: optional(z.string()),
  region: z.string().optional(),
  extra_body: optional(jsonObject),
  extra_headers: optional(z.record(z.string(), z.string())),
  /** Which request field carries a config's `max_tokens`. */
  max_tokens_field: z.enum(['max_tokens', 'max_completion_tokens']).optional(),
  /** It has a batch API of its type's kind. True by default for OpenAI's and Anthropic's own endpoints. */
  batch_api: boolean.optional(),
  ...wireSettings,
  /** Limits for a whole run, over all of this provider's models. */
  ...limits,
  /** Prices, and limits for a whole run, by model id. */
  models: z
    .record(
      z.string(),
      z.strictObject({
        input_usd_per_million_tokens: price.optional(),
        cached_input_usd_per_million_tokens: price.optional(),
        cache_write_usd_per_million_tokens: price.optional(),
        output_usd_per_million_tokens: price.optional(),
        usd_per_image: price.optional(),
        ...wireSettings,
        ...limits,
      }),
    )
    .default({}),
});
export type Provider = z.output<typeof providerSchema>;

export const mcpProviderSchema = z.discriminatedUnion('provider_type', [
  z.strictObject({
    provider_type: z.enum(['sse', 'streamable_http']),
    name: nonBlank,
    endpoint: nonBlank,
    api_key: optional(z.string()),
  }),
  z.strictObject({
    provider_type: z.literal('stdio'),
    name: nonBlank,
    command: nonBlank,
    args: list(z.string()),
    env: z.record(z.string(), z.string()).default({}),
  }),
]);
export type McpProvider = z.output<typeof mcpProviderSchema>;

/**
 * What the operator, never the job, decides. Data Designer's `model_providers.yaml` is one of these.
 * It holds keys, so it is never written to a run, a log or a state payload.
 */
export const operatorSchema = z.strictObject({
  providers: list(providerSchema),
  mcp_providers: list(mcpProviderSchema),
  /** Used by a config that has no `model_configs` of its own. */
  model_configs: list(modelConfigSchema),
  /** Remote validators by name. A config's `endpoint_url` may be one of these names. */
  validators: z.record(z.string(), nonBlank).default({}),
  /** The folder or `s3://` prefix that holds `<locale>.parquet` for the `person` sampler. */
  personas: optional(nonBlank),
  /** The hosts that generated images may be downloaded from. Null allows any. */
  download_hosts: optional(z.array(nonBlank)),
});
export type Operator = z.output<typeof operatorSchema>;
export type OperatorInput = z.input<typeof operatorSchema>;
