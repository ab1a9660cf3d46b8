import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { StopExecutionCommand } from '@aws-sdk/client-sfn';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { openStore } from '#store';
import { folderWith } from '../support/cli.ts';
import { readPage } from '../support/manual.ts';
import { type ModelServer, startModelServer } from '../support/model-server.ts';
import { projectWith } from '../support/project.ts';
import { caller, numbered, pluginJob } from '../support/serving.ts';
import { until } from '../support/until.ts';
import { type Cloud, lacks, startCloud } from './harness/index.ts';

const writing = (rows: number) => ({
  config: {
    seed_config: numbered(rows),
    model_configs: [
      { alias: 'writer', model: 'small', provider: 'local', inference_parameters: { max_parallel_requests: 1 } },
    ],
    columns: [{ name: 'text', column_type: 'llm-text', model_alias: 'writer', prompt: 'Row {{ n }}' }],
  },
});

describe.skipIf(lacks())('the API, as deployed', () => {
  let cloud: Cloud;
  let model: ModelServer;
  const api = caller((path, init) => cloud.fetch(path, init));

  beforeAll(async () => {
    model = await startModelServer();
    cloud = await startCloud({ env: { MODEL_URL: model.url } });
  });
  afterEach(() => expect([cloud.denied, cloud.events.deadLetters]).toEqual([[], []]));
  afterAll(async () => {
    cloud?.stop();
    await model?.close();
  });

  it('runs a job once for one key, pages its failures and gives its files', async () => {
    const rows = Array.from({ length: 30 }, (_, index) => `id-${index + 1},${index + 1}`);
    const path = await api.upload('März + April.csv', ['id,n', ...rows].join('\n'));
    const { config, ...settings } = pluginJob('picky', 0, { run_config: { buffer_size: 15 } });
    const job = { ...settings, config: { ...config, seed_config: { source: { seed_type: 'local', path } } } };
    const before = (await api.get('/runs')).body.runs.length;
    const post = (body: object) => api.post('/runs', body, { 'idempotency-key': 'once' });
    const [first, second] = await Promise.all([post(job), post(job)]);
    expect([first.status, second.status, second.body]).toEqual([202, 202, first.body]);
    expect((await post({ ...job, num_records: 3 })).status).toBe(409);

    const id = first.body.run_id;
    expect(await api.ended(id)).toMatchObject({ status: 'partial', counts: { produced: 26, failed: 4 } });
    const pages = await api.pages(`/runs/${id}/failures`, 'failures', 3);
    const ids = pages.map((page) => page.map((failure) => failure.seed_record_id));
    expect(ids).toEqual([['id-7', 'id-14', 'id-21'], ['id-28']]);
    const [{ rows: explained }] = (await api.get(`/runs/${id}/explanation?id=id-21`)).body.stages;
    expect(explained).toMatchObject([{ state: 'failed', cells: { n: 21 }, detail: { error: { type: 'Error' } } }]);
    const files = (await api.pages(`/runs/${id}/files`, 'files', 4)).flat();
    expect(files.filter((file) => file.path.startsWith('parquet-files/'))).toHaveLength(2);
    for (const { path, url } of files) {
      const stored = await cloud.store.get(`runs/${id}/${path}`);
      expect(Buffer.from(await (await fetch(url)).arrayBuffer())).toEqual(stored?.body);
    }
    const { runs } = (await api.get('/runs')).body;
    expect([runs.length, runs[0].run_id]).toEqual([before + 1, id]);
  });

  it('cancels a run, and resumes it without paying twice', async () => {
    model.requests.length = 0;
    // The third row gets its reply once a step has read the cancel, so the run can't end first.
    let haltRead = () => {};
    const halted = new Promise<void>((resolve) => (haltRead = resolve));
    const restore = cloud.moto.intercept(async (request, next) => {
      const reply = await next();
      const isStep = /Credential=(plan|batch)\//.test(request.headers.authorization ?? '');
      if (isStep && request.url.includes('halt') && reply.status === 200) haltRead();
      return reply;
    });
    onTestFinished(restore);
    model.handler = () => (model.calls.length > 2 ? halted : undefined);
    const id = await api.start(writing(120));
    await until(() => model.calls.length >= 2);
    await api.post(`/runs/${id}/cancel`);
    const stopped = await api.ended(id);
    expect(stopped).toMatchObject({ status: 'stopped', error: { code: 'cancelled' } });
    const paid = model.calls.length;
    expect(stopped.counts).toMatchObject({ produced: paid, cancelled: 120 - paid });

    model.handler = () => {};
    expect((await api.post(`/runs/${id}/resume`)).body).toEqual({ run_id: id, generation: 2 });
    expect(await api.ended(id)).toMatchObject({ status: 'succeeded', counts: { produced: 120 } });
    expect(model.calls).toHaveLength(120);
  });

  it('ends a run whose execution was aborted, when someone asks and no event came', async () => {
    onTestFinished(() => {
      cloud.events.delivering = true;
      cloud.script = undefined;
    });
    const throttle = vi.fn(() => 'Lambda.TooManyRequestsException');
    cloud.script = throttle;
    const id = await api.start(writing(1));
    await until(() => throttle.mock.calls.length > 0);
    cloud.events.delivering = false;
    const executionArn = `${cloud.machineArn.replace(':stateMachine:', ':execution:')}:${id}-g1`;
    await cloud.sfn.send(new StopExecutionCommand({ executionArn }));
    expect(await api.ended(id)).toMatchObject({ status: 'stopped', error: { code: 'interrupted' } });
  });

  it("previews from the deployment's seed prefix, and refuses every other", async () => {
    const { config } = pluginJob('picky', 0);
    const from = (path: string) => ({ ...config, seed_config: { source: { seed_type: 'local', path } } });
    await openStore('s3://company-seeds').put('approved/a.csv', 'n\n4\n');
    const preview = await api.post('/preview?rows=1', from('s3://company-seeds/approved/a.csv'));
    expect(preview.body.records).toEqual([{ n: 4, made: 8 }]);
    for (const path of ['s3://company-seeds/a.csv', `s3://${cloud.bucket}/control/running.json`, 'api.mjs']) {
      expect((await api.post('/runs', from(path))).body.error.problems[0].message).toMatch(/outside the places/);
    }
  });

  it("runs the manual's job from its first command to its last", async () => {
    const { blocks } = readPage('docs/how-to/move-to-aws.md');
    const { cwd, env } = await projectWith(
      Object.fromEntries(blocks.filter(({ file }) => file).map(({ file, code }) => [file, code])),
    );
    const script = blocks.filter(({ language, isInert }) => language === 'sh' && !isInert).map(({ code }) => code);
    model.handler = ({ prompt }) => (prompt.includes('handle') ? 'cross' : 'glad');
    await promisify(execFile)('sh', ['-ec', script.join('')], { cwd, env: { ...env, FANMILL_URL: cloud.url } });
    expect(readFileSync(join(cwd, 'rated.csv'), 'utf8')).toMatch(/R-1.*glad.*\n.*R-2.*cross/s);
  });

  async function smoke(...args: string[]) {
    const outputs = join(folderWith(), 'outputs.json');
    writeFileSync(outputs, JSON.stringify({ ...cloud.stack.outputs, url: cloud.url }));
    const env = {
      ...cloud.env,
      FANMILL_SETTINGS: 'test/cloud/harness/settings.ts',
      npm_config_update_notifier: 'false',
    };
    const command = ['run', 'smoke', '--', '--stage', 'test', '--outputs', outputs, ...args];
    const { code = 0, stdout, stderr } = await promisify(execFile)('npm', command, { env }).catch((failure) => failure);
    return { code, output: stdout + stderr };
  }

  it('passes the smoke script', async () => {
    await cloud.events.sweep();
    const { code, output } = await smoke();
    expect([code, output]).toEqual([0, expect.stringContaining('The deployment "test" works.')]);
    expect(output).not.toContain('not tried');
  });

  it('has the smoke script name each permission that is missing', async () => {
    cloud.revoked = ['batch s3:DeleteObject', 'reduce secretsmanager:GetSecretValue', 'reap states:StartExecution'];
    const { code, output } = await smoke().finally(() => (cloud.revoked = []));
    cloud.denied.length = 0;
    expect(code).toBe(1);
    expect(output.match(/^ +\w+ (is denied|can't start).*/gm)).toEqual([
      expect.stringMatching(/batch is denied s3:DeleteObject on arn:aws:s3:::.*\/runs\/\*/),
      expect.stringMatching(/reduce can't start.*secretsmanager:GetSecretValue/),
      expect.stringMatching(/reap is denied states:StartExecution/),
    ]);
  });

  it('has the smoke script name each trigger that is missing', async () => {
    await cloud.events.settled();
    await cloud.store.remove(['control/swept']);
    cloud.events.delivering = false;
    const { code, output } = await smoke('triggers', '--wait', '0').finally(() => (cloud.events.delivering = true));
    expect([code, output]).toEqual([
      1,
      expect.stringMatching(/notification for inbox.*rule ExecutionEnded.*rule Sweep/s),
    ]);
  });
});
