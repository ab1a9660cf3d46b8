// Checks a deployed stage end to end, without calling a model: npm run smoke -- --stage NAME [--outputs FILE]
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as z from 'zod';
import { messageOf, sleep, systemClock } from '#base';
import { Fanmill, InvalidJobError } from '#fanmill';
import { acceptedSchema, runsPageSchema } from '#service';
import { openStore } from '#store';
import { Api } from '../packages/fanmill/src/remote/api.ts';
import { RemoteRun } from '../packages/fanmill/src/remote/handles.ts';
import { watch } from '../packages/fanmill/src/remote/watch.ts';

const PATIENCE_MS = 10 * 60_000;
const SEED = 'order,total,items\nA1,30,3\nA2,10,0\nA3,9,2\n';

const outputsSchema = z.object({ stage: z.string(), url: z.string(), bucket: z.string(), region: z.string() });

interface Stage extends z.output<typeof outputsSchema> {
  api: Api;
  fanmill: Fanmill;
  folder: string;
}

const ordersJob = {
  seed_id_column: 'order',
  config: { columns: [{ name: 'each', column_type: 'expression', expr: '{{ total / items }}', dtype: 'float' }] },
} as const;

const idsJob = (num_records: number) => ({
  num_records,
  config: { columns: [{ name: 'id', column_type: 'sampler', sampler_type: 'uuid', params: {} }] },
});

const CHECKS: Record<string, (stage: Stage) => Promise<void>> = {
  async 'a request with no signature is refused'({ api }) {
    assert.equal((await fetch(`${api.base}/runs`)).status, 403);
  },

  async 'a job that reads another bucket is refused'({ api }) {
    const seed_config = { source: { seed_type: 'local', path: 's3://fanmill-smoke-elsewhere/orders.csv' } };
    const body = { config: { ...ordersJob.config, seed_config } };
    await assert.rejects(api.post('/runs', acceptedSchema, { body }), InvalidJobError);
  },

  async 'an uploaded seed gives its rows, its failure and its files'({ fanmill, folder }) {
    const [job, seed, out] = [join(folder, 'job.json'), join(folder, 'orders é+1.csv'), join(folder, 'run')];
    await Promise.all([writeFile(job, JSON.stringify(ordersJob)), writeFile(seed, SEED)]);
    const run = await fanmill.create(job, { seed, out });
    assert.deepEqual(
      (await run.rows()).map((row) => row.each),
      [10, 4.5],
    );
    assert.deepEqual(
      run.result.terminal_failures?.map((failure) => failure.seed_record_id),
      ['A2'],
    );
    assert.match(await readFile(join(out, 'failures.jsonl'), 'utf8'), /"A2"/);
  },

  async 'one key starts one run, which can be cancelled and resumed'({ api, fanmill }) {
    const idempotencyKey = randomUUID();
    const post = (rows: number) => api.post('/runs', acceptedSchema, { body: idsJob(rows), idempotencyKey });
    const run = new RemoteRun(api, (await post(50)).run_id);
    await run.cancel();
    assert.ok(run.location.endsWith((await post(50)).run_id));
    await assert.rejects(post(51), { code: 'idempotency_conflict' });
    // So small a run may end before the cancel reaches it.
    assert.match((await watch(run, {})).result.status, /^(stopped|succeeded)$/);
    assert.equal((await fanmill.resume(run.location)).result.counts.produced, 50);
  },

  async 'a file in the inbox starts a run'({ api, bucket }) {
    const store = openStore(`s3://${bucket}`);
    const inbox = `inbox/smoke-${randomUUID()}`;
    const [job, seed] = [`${inbox}/job.json`, `${inbox}/orders é+1.csv`];
    try {
      await store.put(job, JSON.stringify(ordersJob));
      await store.put(seed, SEED);
      const { result } = await watch(await runFrom(api, seed), {});
      assert.deepEqual([result.status, result.counts.produced, result.counts.failed], ['partial', 2, 1]);
    } finally {
      await store.remove([job, seed]);
    }
  },
};

async function runFrom(api: Api, key: string): Promise<RemoteRun> {
  for (;;) {
    const run = (await api.get('/runs', runsPageSchema)).runs.find(({ source }) => source === key);
    if (run) return new RemoteRun(api, run.run_id);
    await sleep(systemClock, 500);
  }
}

async function readOutputs(): Promise<z.output<typeof outputsSchema>> {
  const options = { stage: { type: 'string' }, outputs: { type: 'string', default: '.sst/outputs.json' } } as const;
  const { stage, outputs: file } = parseArgs({ options }).values;
  if (!stage) throw new Error('Name the stage: npm run smoke -- --stage NAME');
  const outputs = outputsSchema.safeParse(await readFile(file, 'utf8').then(JSON.parse, () => null)).data;
  if (outputs?.stage === stage) return outputs;
  throw new Error(`${file} does not describe the stage "${stage}". Run: npx sst deploy --stage ${stage}`);
}

async function main(): Promise<void> {
  const outputs = await readOutputs();
  const { url, region } = outputs;
  Object.assign(process.env, { AWS_REGION: region, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
  const folder = await mkdtemp(join(tmpdir(), 'fanmill-smoke-'));
  const stage = { ...outputs, api: new Api(url, { region }), fanmill: Fanmill.remote(url, { region }), folder };
  for (const [name, check] of Object.entries(CHECKS)) {
    const timer = setTimeout(() => fail(`${name}: it did not end in ten minutes`), PATIENCE_MS);
    await check(stage).catch((error: unknown) => fail(`${name}: ${messageOf(error)}`));
    clearTimeout(timer);
    console.log(`ok  ${name}`);
  }
  await rm(folder, { recursive: true });
  console.log(`The deployment "${stage.stage}" works.`);
}

function fail(message: string): never {
  console.error(`FAILED  ${message}`);
  process.exit(1);
}

await main().catch((error: unknown) => fail(messageOf(error)));
