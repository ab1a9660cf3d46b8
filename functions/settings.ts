import * as z from 'zod';
import type { Plugins } from '#columns';
import { LIMITS, operatorSchema, parseWith } from '#schema';

const SECRET_NAME = /^[A-Z][A-Z\d_]+$/;
/** A secret is read into `process.env`, where these are Lambda's and the stack's. */
const RESERVED_NAME =
  /^(?:AWS_(?:(?:DEFAULT_)?REGION|ACCESS_KEY(?:_ID)?|SECRET_ACCESS_KEY|SESSION_TOKEN|EXECUTION_ENV|LAMBDA_\w+)|LAMBDA_(?:TASK_ROOT|RUNTIME_DIR)|FANMILL_(?:STAGE|BUCKET|STATE_MACHINE_ARN|SECRETS_ID|SECRETS_VERSION)|SST_\w+)$/;

const secretName = z
  .string()
  .regex(SECRET_NAME, 'must name a secret, such as OPENAI_API_KEY. Give it its value with `sst secret set`')
  .refine((name) => !RESERVED_NAME.test(name), 'is a variable that the functions have already; choose another name');

const s3Prefix = z
  .string()
  .regex(/^s3:\/\/[a-z\d][a-z\d.-]+(\/[^*?$]*)?$/, 'must be an s3://bucket/prefix URL, without wildcards')
  .transform((url) => (url.endsWith('/') ? url : `${url}/`));

const positiveInt = z.int().min(1);

const ceilingsSchema = z.strictObject({
  /** Rows in one stage of a run. */
  max_rows: positiveInt.max(LIMITS.rows).default(1_000_000),
  /** Runs at once. Later ones wait their turn. */
  max_runs: positiveInt.max(500).default(5),
  /** Batch functions at once for one run. Both are lowered to fit the account's Lambda quota. */
  max_lanes: positiveInt.max(10_000).default(20),
  /** Model requests in flight for one run, over all of its models. */
  max_parallel_requests: positiveInt.default(2_000),
  /** The most that one run may spend, and the budget of a job that sets none. */
  budget: z
    .strictObject({ max_total_tokens: positiveInt.optional(), max_cost_usd: z.number().positive().optional() })
    .nullable()
    .default(null),
});

const deployedOperatorSchema = operatorSchema
  .extend({
    personas: s3Prefix.nullable().default(null),
    /** A deployment downloads from no host until it is named here. */
    download_hosts: z.array(z.string().min(1)).default([]),
  })
  .superRefine((operator, context) => {
    for (const list of ['providers', 'mcp_providers'] as const) {
      operator[list].forEach((provider, index) => {
        if (!('api_key' in provider) || provider.api_key === null) return;
        const message = secretName.safeParse(provider.api_key).error?.issues[0]?.message;
        if (message) context.addIssue({ code: 'custom', path: [list, index, 'api_key'], message });
      });
    }
  });

const settingsSchema = z.strictObject({
  /** Providers, prices, MCP servers and remote validators: what `--providers` gives locally. */
  operator: deployedOperatorSchema.prefault({}),
  /** Code that jobs may name. It is bundled into the functions. */
  plugins: z.custom<Plugins>((plugins) => typeof plugins === 'object' && plugins !== null).default({}),
  /** Secrets that plugins read from `process.env`. Those that providers name need not be listed. */
  secrets: z.array(secretName).default([]),
  /** Where jobs may read seeds, besides the deployment's own `uploads/`. */
  seed_prefixes: z.array(s3Prefix).default([]),
  /** The Bedrock models and inference profiles that the functions may invoke. */
  bedrock_arns: z.array(z.string().regex(/^arn:[\w-]+:bedrock:/, 'must be a Bedrock ARN')).default([]),
  /** Lets Bedrock subscribe the account to a Marketplace model among them, at its first call. */
  bedrock_subscribe: z.boolean().default(true),
  ceilings: ceilingsSchema.prefault({}),
  /** Memory of each function. 1,769 MB buys one whole processor. */
  memory_mb: z.int().min(512).max(10_240).default(1_769),
  /** API Gateway's throttle, over all callers. */
  requests_per_second: positiveInt.default(25),
  log_retention: z.enum(['1 week', '2 weeks', '1 month', '3 months', '6 months', '1 year']).default('1 month'),
  /** Days until an uploaded seed is deleted. A run keeps a snapshot of its own. */
  upload_retention_days: positiveInt.default(7),
  /** Addresses that alarms are mailed to. */
  alarm_emails: z.array(z.email()).default([]),
});

export type Settings = z.output<typeof settingsSchema>;

/** Checks a deployment's settings and fills in the defaults. A file in `deployments/` exports the result. */
export function defineSettings(settings: z.input<typeof settingsSchema>): Settings {
  return parseWith(settingsSchema, settings);
}

/** Each is an SST secret, which a function reads into `process.env` under the same name. */
export function secretNames({ operator, secrets }: Settings): string[] {
  const keys = [...operator.providers, ...operator.mcp_providers].map((each) => 'api_key' in each && each.api_key);
  return [...new Set([...keys, ...secrets])].filter((name) => typeof name === 'string');
}

/** The part of the settings that shapes the stack's resources, as plain data. */
export function stackSettings(
  settings: Settings,
): Omit<Settings, 'operator' | 'plugins'> & { personas: string | null } {
  const { operator, plugins: _, ...plain } = settings;
  return { ...plain, secrets: secretNames(settings), personas: operator.personas };
}
