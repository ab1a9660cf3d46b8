/** `--batch-api` as users run it, against both vendors' routes on loopback. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI, { toFile } from 'openai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { collect } from '#base';
import { Fanmill } from '#fanmill';
import { BatchProvider, type Exchange, type Vendor } from './support/batch-provider.ts';
import { folderWith, runCli, startCli } from './support/cli.ts';
import { listening } from './support/network.ts';
import { runtimeWith, startServing } from './support/serving.ts';
import { until } from './support/until.ts';
import { jobOf, PRICES, textColumn } from './support/virtual-run.ts';

const CHAIN = [textColumn('a'), textColumn('b', 'b {{ a }}'), textColumn('c', 'c {{ b }}')];
const isCreation = ({ method, url }: Exchange) => method === 'POST' && url.endsWith('/batches');

async function setUp(provider_type: Vendor, job = jobOf({ rows: 20, columns: CHAIN })) {
  const provider = new BatchProvider();
  const endpoint = `http://${await listening(provider.httpServer())}/v1`;
  const providers = [{ name: 'local', endpoint, provider_type, api_key: 'sk-test', batch_api: true, models: PRICES }];
  const cwd = folderWith({ 'job.json': job, 'providers.json': { providers } });
  const flags = ['--providers', 'providers.json', '--json'];
  const create = ['create', 'job.json', '--batch-api', '--out', 'run', ...flags];
  return {
    provider,
    providers,
    endpoint,
    fanmill: new Fanmill({ providers }),
    job,
    cwd,
    out: join(cwd, 'run'),
    flags,
    create,
  };
}

test.each([
  ['openai', 10_000],
  ['anthropic', 2000],
] as const)(
  'on %s, a chain of three columns over %i rows takes three waves, and gives the rows of a direct run',
  async (vendor, size) => {
    const lost = size / 1000;
    const answers = 3 * size - 2 * lost;
    const sampler = { name: 'tag', column_type: 'sampler', sampler_type: 'uuid', params: {} };
    const shape = { columns: [sampler, ...CHAIN], parallel: 16 };
    const { provider, fanmill, job, out } = await setUp(vendor, jobOf({ rows: size, ...shape }));
    provider.script = ({ row, prompt }) => row % 1000 === 7 && prompt.startsWith('b') && { status: 400 };
    const batched = await fanmill.create(job, { out, batch_api: true });
    expect(provider.jobs.map((sent) => sent.size)).toEqual([size, size, size - lost]);
    expect([new Set(provider.billed).size, provider.billed.length, provider.direct]).toEqual([answers, answers, []]);
    expect(batched.result).toMatchObject({
      counts: { produced: size - lost, failed: lost },
      usage: {
        m: {
          requests: answers,
          failed_requests: lost,
          total_tokens: 15 * answers,
          cost_usd: expect.closeTo(0.00075 * answers),
        },
      },
    });
    expect(provider.leftovers).toEqual([]);
    const work = readdirSync(join(out, '_work'), { recursive: true, withFileTypes: true });
    expect(work.filter((entry) => entry.isFile() && /waves|journals/.test(entry.parentPath))).toEqual([]);

    // Every row is checked against the rule, and the first of them against a direct run.
    const rows = await batched.rows();
    expect(rows.filter(({ n, c }) => c !== `<c <b <a #${Number(n)}>>>`)).toEqual([]);
    const direct = await fanmill.create(job, { out: folderWith(), num_records: 100 });
    expect(rows.slice(0, 99)).toEqual(await direct.rows());
    expect((await batched.failures())[0]).toEqual((await direct.failures())[0]);
  },
);

describe.each(['openai', 'anthropic'] as const)('%s', (vendor) => {
  test('a kill between sending a job and hearing back sends nothing twice', async () => {
    const { provider, fanmill, cwd, out, create } = await setUp(vendor);
    provider.intercept = (request, serve) => {
      const reply = serve();
      if (!isCreation(request) || provider.jobs.length !== 2) return reply;
      cli.child.kill('SIGKILL');
      return 'lost';
    };
    const cli = await startCli(create, { cwd });
    expect((await cli.ended).signal).toBe('SIGKILL');
    expect((await fanmill.resume(out)).result).toMatchObject({ status: 'succeeded', usage: { m: { requests: 60 } } });
    expect([provider.jobs.length, provider.billed.length, provider.leftovers]).toEqual([3, 60, []]);
  });

  test('a cancel of a run that was left waiting keeps what its jobs had finished', async () => {
    const { provider, fanmill, job, out } = await setUp(vendor, jobOf({ rows: 20 }));
    provider.isDue = () => false;
    const left = await fanmill.create(job, { out, batch_api: true, wait: false });
    expect(left.result).toMatchObject({ status: 'stopped', error: { code: 'waiting' }, counts: { cancelled: 20 } });
    expect(await left.cancel()).toBe(true);
    const cancelled = await fanmill.open(out);
    expect(cancelled.result).toMatchObject({ error: { code: 'cancelled' }, counts: { produced: 10, cancelled: 10 } });
    expect([provider.running, provider.leftovers, await cancelled.cancel()]).toEqual([[], [], false]);
    provider.isDue = () => true;
    expect((await fanmill.resume(out)).result.counts.produced).toBe(20);
    expect(provider.billed).toHaveLength(20);
  });
});

test('Ctrl-C and --no-wait leave the jobs running, and a resume collects them', async () => {
  const { provider, cwd, flags, create } = await setUp('openai');
  provider.isDue = () => false;
  const cli = await startCli(create, { cwd });
  onTestFinished(() => void cli.child.kill('SIGKILL'));
  await cli.printed(/Waiting for 1 batch job: 0 of 20 requests done/);
  cli.child.kill('SIGINT');
  const interrupted = await cli.ended;
  expect([interrupted.code, interrupted.json.error.code, provider.running.length]).toEqual([3, 'waiting', 1]);

  provider.finish(provider.jobs[0]);
  const again = await runCli(['resume', 'run', '--no-wait', ...flags], { cwd });
  expect([again.code, again.json.error.code, again.json.usage.m.requests]).toEqual([3, 'waiting', 20]);
  provider.isDue = () => true;
  expect((await runCli(['resume', 'run', ...flags], { cwd })).json.counts.produced).toBe(20);
  expect([provider.jobs.length, provider.billed.length]).toEqual([3, 60]);
});

test('results that are cut off halfway are fetched again, and compressed ones are read', async () => {
  const { provider, fanmill, job, out } = await setUp('anthropic', jobOf({ rows: 200 }));
  let downloads = 0;
  provider.send = (response, text, { url }) => {
    if (!url.endsWith('/results')) return void response.end(text);
    const packed = gzipSync(text);
    response.setHeader('content-encoding', 'gzip');
    if (downloads++ > 0) response.end(packed);
    else response.write(packed.subarray(0, packed.length >> 1), () => response.destroy());
  };
  expect((await fanmill.create(job, { out, batch_api: true })).result.status).toBe('succeeded');
  expect([downloads, provider.billed.length]).toEqual([2, 200]);
});

test('an estimate gives both prices, and a run that reuses another sends only what changed', async () => {
  const { provider, fanmill, job, out, cwd, flags } = await setUp('openai');
  await fanmill.create(job, { out, batch_api: true });
  const edited = jobOf({ rows: 20, columns: [...CHAIN.slice(0, 2), textColumn('c', 'C {{ b }}')], reuse_from: out });
  const estimate = await fanmill.estimate(edited);
  expect(estimate).toMatchObject({
    cost_usd: 0.03,
    batch_cost_usd: 0.015,
    columns: { c: { model: { tokens: 'measured' } } },
  });
  const { result } = await fanmill.create(edited, { out: folderWith(), batch_api: true });
  expect([result.usage.m.cost_usd, provider.jobs.map(({ size }) => size)]).toEqual([0.015, [20, 20, 20, 20]]);
  expect(result.reuse?.columns).toMatchObject({ a: { reused: 20, computed: 0 }, c: { reused: 0, computed: 20 } });
  const printed = await runCli(['estimate', 'job.json', ...flags.slice(0, 2)], { cwd });
  expect(printed.stdout).toMatch(/\$\S+ with direct calls or \$\S+ with --batch-api/);
});

test('a served run is left waiting by an interruption, and can then be cancelled', async () => {
  const { provider, providers, job } = await setUp('openai', jobOf({ rows: 20 }));
  provider.isDue = () => false;
  const { url, token } = await startServing({ runtime: runtimeWith({ providers }) });
  const remote = Fanmill.remote(url, { token });
  const stop = new AbortController();
  const onNotice = (message: string) => message.startsWith('Waiting for 1 batch job') && stop.abort();
  const left = await remote.create(job, { batch_api: true, signal: stop.signal, onNotice });
  expect([left.result.error.code, provider.running.length]).toEqual(['waiting', 1]);
  expect(await (await remote.open(left.location)).cancel()).toBe(true);
  const { result } = await until(async () => {
    const run = await remote.open(left.location);
    return run.result.status !== 'running' && run.result.error?.code !== 'waiting' && run;
  });
  expect(result).toMatchObject({ error: { code: 'cancelled' }, counts: { produced: 10 } });
});

test('previews and simulated runs send no job, and a provider without a batch API is named', async () => {
  const { provider, fanmill, endpoint, job, out } = await setUp('openai', jobOf({ rows: 2, batch_api: true }));
  await fanmill.preview(job);
  await fanmill.create(job, { out, simulate: true });
  const plain = await new Fanmill({ providers: [{ name: 'local', endpoint }] }).create(job, { out: folderWith() });
  expect(plain.result.warnings).toMatchObject([{ code: 'no_batch_api', message: expect.stringContaining('"local"') }]);
  expect([provider.jobs, provider.direct.length]).toEqual([[], 4]);
});

describe("the vendors' own SDKs", () => {
  const messages = [{ role: 'user' as const, content: [{ type: 'text' as const, text: 'text #0' }] }];

  /** Each kind of request that was made, with what a server tells requests apart by. */
  function kindsOf(requests: Exchange[], headers: string[]) {
    const kinds = requests.map(({ method, url, headers: sent }) => {
      const type = method === 'POST' && !url.endsWith('/cancel') ? String(sent['content-type']).split(';')[0] : '';
      return [method, url.replace(/(batch_|file-)\d+/g, '$1N'), type, ...headers.map((name) => sent[name])].join(' ');
    });
    return [...new Set(kinds.filter((kind) => /batches|files/.test(kind)))].sort();
  }

  /** Makes every request that Fanmill can, a search past the first page included. */
  async function fanmillsRequests(vendor: Vendor) {
    const { provider, fanmill, job, out } = await setUp(vendor, jobOf({ rows: 1, parameters: { max_tokens: 9 } }));
    provider.intercept = (request, serve) => {
      const reply = serve();
      if (!isCreation(request) || provider.jobs.length > 1) return reply;
      for (const id of [97, 98, 99])
        provider.jobs.push({
          ...provider.jobs[0],
          id: `batch_${id}`,
          size: 0,
          lines: [],
          metadata: null,
          files: { input: '' },
        });
      return 'lost';
    };
    await fanmill.create(job, { out, batch_api: true });
    provider.isDue = () => false;
    await (await fanmill.create(job, { out: folderWith(), batch_api: true, wait: false })).cancel();
    return provider;
  }

  test("OpenAI's works with the test server, and makes the same requests as Fanmill", async () => {
    const { provider, endpoint } = await setUp('openai');
    const client = new OpenAI({ baseURL: endpoint, apiKey: 'sk-test', maxRetries: 0 });
    const line = {
      custom_id: 'x',
      method: 'POST',
      url: '/v1/chat/completions',
      body: { model: 'm', messages, max_tokens: 9 },
    };
    const file = await client.files.create({
      purpose: 'batch',
      file: await toFile(Buffer.from(JSON.stringify(line)), 'a.jsonl'),
    });
    const params = { input_file_id: file.id, endpoint: '/v1/chat/completions', completion_window: '24h' } as const;
    const made: OpenAI.Batch[] = [];
    while (made.length < 4) made.push(await client.batches.create(params));
    expect((await client.batches.cancel(made[1].id)).status).toBe('cancelling');
    expect(await collect(client.batches.list({ limit: 100 }))).toHaveLength(4);
    const { output_file_id = '' } = await client.batches.retrieve(made[0].id);
    const result = await (await client.files.content(output_file_id)).json();
    expect(result).toMatchObject({ response: { body: { choices: [{ message: { content: '<text #0>' } }] } } });
    expect((await client.files.delete(file.id)).deleted).toBe(true);

    const ours = await fanmillsRequests('openai');
    expect(kindsOf(ours.requests, ['authorization'])).toEqual(kindsOf(provider.requests, ['authorization']));
    expect(ours.jobs[0].lines[0].body).toEqual(line.body);
    const upload = ours.requests.find(({ url }) => url === '/v1/files') as Exchange;
    const type = { 'content-type': String(upload.headers['content-type']) };
    const form = await new Response(upload.body, { headers: type }).formData();
    expect(form.get('purpose')).toBe('batch');
    expect(JSON.parse(await (form.get('file') as File).text())).toEqual({ ...line, custom_id: expect.any(String) });
  });

  test("Anthropic's works with the test server, and makes the same requests as Fanmill", async () => {
    const { provider, endpoint } = await setUp('anthropic');
    const { batches } = new Anthropic({ baseURL: endpoint.replace('/v1', ''), apiKey: 'sk-test', maxRetries: 0 })
      .messages;
    const params = { model: 'm', max_tokens: 9, messages };
    const made: Anthropic.Messages.MessageBatch[] = [];
    while (made.length < 4) made.push(await batches.create({ requests: [{ custom_id: 'x', params }] }));
    expect((await batches.cancel(made[1].id)).processing_status).toBe('canceling');
    expect(await collect(batches.list({ limit: 100 }))).toHaveLength(4);
    expect(await collect(await batches.results(made[0].id))).toMatchObject([
      { custom_id: 'x', result: { type: 'succeeded', message: { content: [{ text: '<text #0>' }] } } },
    ]);
    await batches.delete(made[0].id);

    const ours = await fanmillsRequests('anthropic');
    expect(kindsOf(ours.requests, [])).toEqual(kindsOf(provider.requests, []));
    // The SDK speaks a later version of the API. Jobs use the one that direct calls do.
    const signatures = ours.requests.map(({ headers }) => [headers['x-api-key'], headers['anthropic-version']].join());
    expect(new Set(signatures)).toEqual(new Set(['sk-test,2023-06-01']));
    expect(ours.jobs[0].lines[0].body).toEqual(params);
  });
});
