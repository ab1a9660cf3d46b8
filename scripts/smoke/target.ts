import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { sleep, systemClock } from '#base';
import { Fanmill } from '#fanmill';
import { openStore, type Store } from '#store';
import { Api } from '../../packages/fanmill/src/remote/api.ts';

const outputsSchema = z.object({
  stage: z.string(),
  url: z.string(),
  bucket: z.string(),
  region: z.string(),
  state_machine: z.string(),
  functions: z.record(z.string(), z.string()),
});

/** The deployment that is being checked. */
export interface Target extends z.output<typeof outputsSchema> {
  api: Api;
  fanmill: Fanmill;
  /** Its bucket, under the caller's own credentials. */
  store: Store;
  /** Scratch space on this machine. */
  folder: string;
  /** How long a trigger is waited for. */
  waitMs: number;
}

/** By name. Each throws what is missing, and may give a remark. */
export type Checks = Record<string, (target: Target) => Promise<string | void>>;

export function openTarget(name: string, outputsFile: string, waitMs: number): Target {
  const outputs = outputsSchema.safeParse(readJson(outputsFile)).data;
  if (outputs?.stage !== name) {
    throw new Error(`${outputsFile} does not describe the deployment "${name}". Run: npx sst deploy --stage ${name}`);
  }
  const { url, region, bucket } = outputs;
  Object.assign(process.env, { AWS_REGION: region, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
  const options = { region, patience_seconds: 0 };
  return {
    ...outputs,
    api: new Api(url, options),
    fanmill: Fanmill.remote(url, options),
    store: openStore(`s3://${bucket}`),
    folder: mkdtempSync(join(tmpdir(), 'fanmill-smoke-')),
    waitMs,
  };
}

function readJson(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return null;
  }
}

/** Asks until there is an answer. After `waitMs` it throws `otherwise`. */
export async function until<T>(
  waitMs: number,
  otherwise: string,
  ask: () => Promise<T | false | undefined>,
): Promise<T> {
  for (const end = Date.now() + waitMs; ; await sleep(systemClock, 500)) {
    const answer = await ask();
    if (answer) return answer;
    if (Date.now() > end) throw new Error(otherwise);
  }
}

export const SEED = 'order,total,items\nA1,30,3\nA2,10,0\nA3,9,2\n';

/** Its second row fails. */
export const ordersJob = {
  seed_id_column: 'order',
  config: { columns: [{ name: 'each', column_type: 'expression', expr: '{{ total / items }}', dtype: 'float' }] },
} as const;

export function idsJob(num_records: number): object {
  return {
    num_records,
    config: { columns: [{ name: 'id', column_type: 'sampler', sampler_type: 'uuid', params: {} }] },
  };
}
