import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  DescribeExecutionCommand,
  GetExecutionHistoryCommand,
  StartExecutionCommand,
  StopExecutionCommand,
} from '@aws-sdk/client-sfn';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { collect, systemClock } from '#base';
import { beginRun, openRun, type RunFolder, type Runtime, runLocally } from '#run';
import { type Job, operatorSchema, parseJob } from '#schema';
import { MemoryStore, openStore } from '#store';
import { root } from '../../scripts/bundle.mjs';
import { BatchProvider } from '../support/batch-provider.ts';
import { listenOnLoopback } from '../support/loopback.ts';
import { type ModelServer, startModelServer } from '../support/model-server.ts';
import { type Cloud, lacks, MODEL_KEY, s3Error, startCloud } from './harness/index.ts';
import settings from './harness/settings.ts';

const CELL = 'private-cell';
const SEED = 's3://company-seeds/approved/people.csv';
const idOf = (n: number) => `00${n}`;
const between = (start: number, end: number) => Array.from({ length: end - start }, (_, index) => start + index);

const model_configs = (max_parallel_requests = 4) => [
  { alias: 'writer', model: 'small', provider: 'local', inference_parameters: { max_parallel_requests } },
];
const note = { name: 'note', column_type: 'llm-text', model_alias: 'writer', prompt: 'Row {{ n }}: {{ remark }}' };
const picky = { name: 'twice', column_type: 'custom', generator_function: 'picky' };
const uniform = (name: string) => ({
  name,
  column_type: 'sampler',
  sampler_type: 'uniform',
  params: { low: 0, high: 1 },
});
const seeded = (columns: object[], parallel?: number) => ({
  seed_config: { source: { seed_type: 'local', path: SEED } },
  model_configs: model_configs(parallel),
  columns,
});
const jobOf = (fields: object) =>
  parseJob({ random_seed: 7, seed_id_column: 'id', run_config: { buffer_size: 10 }, ...fields });

async function account(folder: RunFolder) {
  const { status, counts, losses, retry, stages } = await folder.result();
  const rows = (await collect(folder.rows())).flat();
  const failures = await collect(folder.failures());
  return { status, counts, losses, retry, stages: stages.map((stage) => [stage.counts, stage.retry]), rows, failures };
}

describe.skipIf(lacks())('a run through the deployed machine and bundles', () => {
  let cloud: Cloud;
  let models: ModelServer;
  let second: ModelServer;
  let runtime: Runtime;
  let runs = 0;
  const batchApi = new BatchProvider();
  const batchServer = batchApi.httpServer();

  beforeAll(async () => {
    [models, second] = await Promise.all([startModelServer(), startModelServer()]);
    const BATCH_URL = `http://${await listenOnLoopback(batchServer)}/v1`;
    cloud = await startCloud({ env: { BATCH_URL, MODEL_URL: models.url, SECOND_URL: second.url } });
    cloud.events.delivering = false;
    const operator = operatorSchema.parse({ providers: [models.provider] });
    runtime = { operator, plugins: settings.plugins, env: {}, clock: systemClock, openStore };
    const lines = between(0, 40).map((n) => `${idOf(n)},${n},${CELL} ${n}`);
    await openStore('s3://company-seeds').put('approved/people.csv', ['id,n,remark', ...lines].join('\n'));
  });

  afterEach(() => {
    cloud.script = undefined;
    models.handler = () => {};
    models.requests.length = 0;
    const seen = JSON.stringify([cloud.lambdas.logs.splice(0), cloud.lambdas.invocations.splice(0)]);
    expect(seen).not.toContain(CELL);
    expect(seen).not.toContain(MODEL_KEY);
    expect(cloud.denied.splice(0)).toEqual([]);
  });

  afterAll(async () => {
    cloud?.stop();
    batchServer.close().closeAllConnections();
    await Promise.all([models.close(), second.close()]);
  });

  async function start(job: Job, run_id = `run-${runs++}`) {
    const store = cloud.store.child(`runs/${run_id}`);
    const { generation } = await beginRun(store, job, runtime, { runId: run_id, maxLanes: 2 });
    const execution = { name: `${run_id}-g${generation}`, input: JSON.stringify({ run_id, generation }) };
    const { executionArn } = await cloud.sfn.send(
      new StartExecutionCommand({ stateMachineArn: cloud.machineArn, ...execution }),
    );
    return { run_id, store, executionArn };
  }

  async function runInCloud(job: Job, runId?: string) {
    const { run_id, store, executionArn } = await start(job, runId);
    await cloud.events.settled();
    const { status } = await cloud.sfn.send(new DescribeExecutionCommand({ executionArn }));
    return { run_id, execution: status, folder: await openRun(store) };
  }

  const runHere = async (job: Job) => (await runLocally(new MemoryStore(), job, runtime)).folder;
  const logged = (message: string) =>
    cloud.lambdas.logs.map((line) => JSON.parse(line)).filter((entry) => entry.message === message);
  const batchCalls = () => cloud.lambdas.invocations.filter(({ name }) => name === 'batch');

  test('reuses an earlier run in the bucket, and pays only for what that one lost', async () => {
    const job = jobOf({ num_records: 20, config: seeded([uniform('chance'), note]) });
    const earlier = cloud.store.child('runs/earlier');
    models.handler = ({ prompt }) => (prompt.startsWith('Row 3:') ? { status: 400 } : undefined);
    await runLocally(earlier, job, runtime);
    models.handler = () => {};
    models.requests.length = 0;
    const { folder, execution } = await runInCloud({ ...job, reuse_from: earlier.location });

    expect([execution, models.calls.map(({ prompt }) => prompt)]).toEqual(['SUCCEEDED', [`Row 3: ${CELL} 3`]]);
    expect((await folder.result()).reuse?.columns.note).toEqual({ reused: 19, computed: 1 });
    expect(await account(folder)).toEqual(await account(await runHere(job)));
  });

  test('sends a chain of three columns as three waves, and a Wait state does the waiting', async () => {
    const chain = [note, { ...note, name: 'b', prompt: 'b {{ note }}' }, { ...note, name: 'c', prompt: 'c {{ b }}' }];
    const isRefused = (prompt: string) => prompt.startsWith('Row 23:');
    models.handler = ({ prompt }) => (isRefused(prompt) ? { status: 400 } : `<${prompt}>`);
    batchApi.script = ({ prompt }) => isRefused(prompt) && { status: 400 };
    const looked = new Set();
    batchApi.isDue = (job) => looked.has(job) || !looked.add(job);
    const direct = { config: seeded(chain), run_config: { buffer_size: 20 } };
    const config = { ...direct.config, model_configs: [{ ...model_configs()[0], provider: 'batched' }] };
    const { store, executionArn } = await start(jobOf({ ...direct, config, batch_api: true }));
    await cloud.events.settled();

    expect(await account(await openRun(store))).toEqual(await account(await runHere(jobOf(direct))));
    expect([batchApi.jobs.map(({ size }) => size), batchApi.direct, batchApi.leftovers]).toEqual([
      [40, 39, 39],
      [],
      [],
    ]);
    const { events = [] } = await cloud.sfn.send(new GetExecutionHistoryCommand({ executionArn, maxResults: 1000 }));
    expect(events.filter(({ type }) => type === 'WaitStateEntered')).toHaveLength(3);
  });

  test('gives the rows and failures of the local run, and counts them in its metrics', async () => {
    models.handler = ({ prompt }) => (prompt.startsWith('Row 23:') ? { status: 400, text: prompt } : undefined);
    const job = jobOf({ config: seeded([uniform('chance'), note, picky]) });
    const { run_id, folder, execution } = await runInCloud(job);
    const there = await account(folder);

    expect(there.failures.map((failure) => [failure.seed_record_id, failure.column])).toEqual(
      [0, 7, 14, 21, 23, 28, 35].map((n) => [idOf(n), n === 23 ? 'note' : 'twice']),
    );
    expect([execution, there.status, there.rows.length, batchCalls().length]).toEqual(['SUCCEEDED', 'partial', 33, 4]);
    expect(models.calls[0]?.headers.authorization).toBe(`Bearer ${MODEL_KEY}`);
    expect(there).toEqual(await account(await runHere(job)));

    const batches = logged('batch committed').sort((a, b) => a.batch - b.batch);
    expect(batches.map((line) => [line.run_id, line.batch, line.RowsFinished, line.RowsFailed])).toEqual([
      [run_id, 0, 8, 2],
      [run_id, 1, 9, 1],
      [run_id, 2, 7, 3],
      [run_id, 3, 9, 1],
    ]);
    expect(batches[0]._aws.CloudWatchMetrics).toMatchObject([{ Namespace: 'Fanmill', Dimensions: [['Stage']] }]);
    expect(logged('run ended')).toMatchObject([{ run_id, Stage: 'test', Status: 'partial', Runs: 1 }]);
  });

  test('fans the documents example out over Lambdas, with the rows, failures and duplicates of the local run', async () => {
    const folder = join(root, 'examples/documents');
    for (const name of readdirSync(join(folder, 'texts'))) {
      await openStore('s3://company-seeds').put(`approved/texts/${name}`, readFileSync(join(folder, 'texts', name)));
    }
    const text = readFileSync(join(folder, 'job.yaml'), 'utf8')
      .replace('path: texts', 'path: s3://company-seeds/approved/texts')
      .replace('provider: openai', 'provider: local');
    models.handler = ({ prompt }) => {
      if (!prompt.includes('questions that'))
        return prompt.includes('Fresnel') ? { status: 400, text: 'no' } : 'So it is.';
      return JSON.stringify({ items: [`${prompt.slice(9, 70)}?`, 'What is this about?'] });
    };
    const job = parseJob({ ...parse(text), run_config: { buffer_size: 24 } });
    const { folder: run, execution } = await runInCloud(job);
    const [there, here] = [await account(run), await runHere(job)];

    expect([execution, there.status]).toEqual(['SUCCEEDED', 'partial']);
    expect(batchCalls().filter(({ event }) => event.round.includes('reshape')).length).toBeGreaterThan(1);
    expect(there).toEqual(await account(here));
    expect(await collect(run.filtered())).toEqual(await collect(here.filtered()));
  });

  test('a batch that fails on every try loses exactly its rows, and one that recovers loses none', async () => {
    const tries = [0, 0, 0, 0];
    cloud.script = (name, { item }) => {
      if (name !== 'batch') return undefined;
      const count = ++tries[item.ordinal]!;
      return (item.ordinal === 2 || (item.ordinal === 1 && count <= 3)) && 'Runtime.OutOfMemory';
    };
    const { status, counts, rows, failures } = await account(
      (await runInCloud(jobOf({ config: seeded([note]) }))).folder,
    );
    expect(tries).toEqual([1, 4, 4, 1]);
    expect(failures).toMatchObject(
      between(20, 30).map((n) => ({
        seed_row_index: n,
        seed_record_id: idOf(n),
        column: null,
        failure_kind: 'batch_lost',
      })),
    );
    expect(rows.map((row) => row.id)).toEqual([...between(0, 20), ...between(30, 40)].map(idOf));
    expect({ status, ...counts }).toMatchObject({ status: 'partial', requested: 40, produced: 30, failed: 10 });
    expect(logged('batches lost')).toMatchObject([{ RowsLost: 10 }]);
  });

  test('a workflow with retried slots gives the rows of the local run', async () => {
    const ok = { name: 'ok', column_type: 'expression', expr: '{{ chance > 0.5 }}', dtype: 'bool' };
    const retry_until = {
      predicate_column: 'ok',
      max_attempts: 3,
      sampler_retry_mode: 'resample',
      on_exhausted: 'return_partial',
    };
    const job = jobOf({
      stages: [
        { name: 'draft', config: seeded([uniform('chance'), ok]), num_records: 24, retry_until },
        { name: 'polish', config: { model_configs: model_configs(), columns: [note, picky] } },
      ],
    });
    const { folder } = await runInCloud(job);
    expect((await folder.result()).stages[0]?.retry?.attempts).toHaveLength(3);
    const there = await account(folder);
    expect(there.rows.length).toBeGreaterThan(10);
    expect(there).toEqual(await account(await runHere(job)));
  });

  test('a batch longer than a function may run goes on over several calls, and repeats no model call', async () => {
    const job = jobOf({ config: seeded([note], 1), num_records: 20, run_config: { buffer_size: 20 } });
    // The plan tries the first rows. A minute is too little to begin another call, and enough for the one in flight.
    cloud.script = (name) => {
      const isHurried = name === 'batch' && batchCalls().length < 2;
      models.handler = () => (isHurried ? cloud.lambdas.skipToLast(60_000) : undefined);
    };
    const { counts } = await (await runInCloud(job)).folder.result();
    expect(batchCalls().map(({ payload }) => payload?.next)).toEqual(['batch', 'batch', 'done']);
    expect([counts.produced, models.calls.length]).toEqual([20, 20]);
  });

  test('the status comes from the ledger, not from the execution', async () => {
    const { execution, folder } = await runInCloud(jobOf({ config: seeded([picky]), num_records: 1 }));
    expect(execution).toBe('SUCCEEDED');
    expect(await folder.result()).toMatchObject({ status: 'failed', error: { code: 'no_records' } });
  });

  test('a plan that fails on every try ends the run with a reason, and the run can be resumed', async () => {
    const job = jobOf({ config: seeded([uniform('chance')]), num_records: 5 });
    const restore = cloud.moto.intercept((request, next) =>
      request.headers.authorization?.includes('Credential=plan/') ? s3Error(403, 'AccessDenied') : next(),
    );
    const { run_id, execution, folder } = await runInCloud(job).finally(restore);
    expect(execution).toBe('FAILED');
    expect(await folder.result()).toMatchObject({ status: 'stopped', error: { code: 'store_unavailable' } });
    expect(cloud.lambdas.logs.join()).toContain('access was denied');
    const resumed = await runInCloud({ ...job, resume: 'always' }, run_id);
    expect(await resumed.folder.result()).toMatchObject({ status: 'succeeded', counts: { produced: 5 } });
  });

  test('a row lost before an abort and one lost after the resume are both listed', async () => {
    const job = jobOf({
      config: seeded([picky]),
      num_records: 20,
      run_config: { buffer_size: 10, max_concurrent_row_groups: 1 },
    });
    let reached = () => {};
    const secondBatch = new Promise<void>((resolve) => (reached = resolve));
    cloud.script = (name, { item }) => {
      if (name === 'plan' || item?.ordinal === 0) return undefined;
      reached();
      return 'Lambda.TooManyRequestsException';
    };
    const { run_id, executionArn } = await start(job);
    await secondBatch;
    await cloud.sfn.send(new StopExecutionCommand({ executionArn }));
    await cloud.events.settled();
    cloud.script = undefined;
    const { failures, counts } = await account((await runInCloud({ ...job, resume: 'always' }, run_id)).folder);
    expect(failures.map((failure) => failure.seed_record_id)).toEqual([0, 7, 14].map(idOf));
    expect(counts).toMatchObject({ produced: 17, failed: 3, cancelled: 0 });
  });

  test("two providers that could take 2,000 requests at once lose none to a function's 1,024 descriptors", async () => {
    // Each model answers once the function has sent it all that it will, so each in turn has the most sockets open.
    for (const server of [models, second]) {
      let open = () => {};
      const opened = new Promise<void>((resolve) => (open = resolve));
      server.handler = ({ isProbe, concurrency }) => {
        if (concurrency >= 600) open();
        return isProbe ? undefined : opened;
      };
    }
    const column = (name: string, model_alias: string, prompt: string) => ({ ...note, name, model_alias, prompt });
    const [writer] = model_configs(1_000);
    const config = {
      model_configs: [writer, { ...writer, alias: 'judge', provider: 'second' }],
      columns: [
        { name: 'n', column_type: 'sampler', sampler_type: 'category', params: { values: [3] } },
        { ...picky, name: 'sum', generator_function: 'adder' },
        column('first', 'writer', 'Write.'),
        column('then', 'judge', 'Judge {{ first }}'),
      ],
    };
    const run_config = { buffer_size: 800, max_in_flight_tasks: 4_000 };
    const { folder } = await runInCloud(parseJob({ config, num_records: 800, run_config }));
    const { status, usage } = await folder.result();
    expect([status, usage.small]).toMatchObject(['succeeded', { requests: 1_600, failed_requests: 0 }]);
    expect(models.peak + second.peak).toBeGreaterThan(1_024);
  });

  test('plugins find their WebAssembly and their secrets, whichever way they ask where they are', async () => {
    const columns = ['adder', 'multiplier', 'key_length'].map((name) => ({ ...picky, name, generator_function: name }));
    const { rows } = await account((await runInCloud(jobOf({ config: seeded(columns), num_records: 4 }))).folder);
    expect(rows.at(-1)).toMatchObject({ n: 3, adder: 13, multiplier: 30, key_length: MODEL_KEY.length });
  });

  test('the bundles carry what a config loads late: Ruff, the SQL parser and a faker locale', async () => {
    const check = (language: string, code: string) => [
      { name: language.slice(0, 3), column_type: 'sampler', sampler_type: 'category', params: { values: [code] } },
      {
        name: `${language.slice(0, 3)}_check`,
        column_type: 'validation',
        target_columns: [language.slice(0, 3)],
        validator_type: 'code',
        validator_params: { code_lang: language },
      },
    ];
    const person = {
      name: 'who',
      column_type: 'sampler',
      sampler_type: 'person_from_faker',
      params: { locale: 'de_DE' },
    };
    const columns = [...check('python', 'print(missing)'), ...check('sql:postgres', 'SELECT 1'), person];
    const { rows } = await account((await runInCloud(parseJob({ config: { columns }, num_records: 1 }))).folder);
    expect(rows).toMatchObject([
      { pyt_check: { is_valid: false }, sql_check: { is_valid: true }, who: { first_name: expect.any(String) } },
    ]);
  });
});
