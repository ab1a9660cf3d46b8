import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { systemClock } from '#base';
import { Fanmill, InvalidJobError, NoRecordsError, RetryExhaustedError, RunNotFoundError } from '#fanmill';
import { cancelledSchema } from '#service';
import { Api } from '../packages/fanmill/src/remote/api.ts';
import { STORED_RUNS } from './stored-runs/jobs.ts';
import { folderWith } from './support/cli.ts';
import { PNG, startModelServer } from './support/model-server.ts';
import { listening } from './support/network.ts';
import { numbered, pluginJob, runtimeWith, startServing, steeredPlugins } from './support/serving.ts';
import { VirtualClock } from './support/virtual-clock.ts';

const half = { name: 'half', column_type: 'expression', expr: '{{ n / 2 }}', dtype: 'float' };

async function startRemote() {
  const { steering, runtime } = steeredPlugins();
  const api = await startServing({ runtime });
  const local = new Fanmill({ providers: [], plugins: runtime.plugins });
  return { api, steering, local, remote: Fanmill.remote(api.url, { token: api.token }), folder: folderWith() };
}

async function listen(listener: RequestListener): Promise<string> {
  return `http://${await listening(createServer(listener))}`;
}

/** Stands in front of the API, and may alter a reply or lose it. */
function proxy(target: string, alter: (path: string, reply: string) => string | number | null) {
  return listen((request, response) => {
    void (async () => {
      const { method, url = '' } = request;
      const { 'content-length': _length, ...headers } = request.headers;
      const body = method === 'POST' ? Buffer.concat(await request.toArray()) : undefined;
      const real = await fetch(target + url, { method, body, headers: headers as Record<string, string> });
      const reply = alter(`${method} ${url}`, await real.text());
      if (reply === null) response.destroy();
      else if (typeof reply === 'number') response.writeHead(reply).end();
      else response.writeHead(real.status).end(reply);
    })();
  });
}

describe('a remote run', () => {
  it('gives what a local one does, and is downloaded', async () => {
    const { remote, local, folder } = await startRemote();
    const seed = join(folder, 'März + April.jsonl');
    const lines = Array.from({ length: 20 }, (_, index) => `{"id": ${2n ** 53n + BigInt(index)}, "n": ${index + 1}}`);
    writeFileSync(seed, lines.join('\n'));
    const columns = [half, { name: 'made', column_type: 'custom', generator_function: 'picky' }];
    const job = { config: { columns }, seed_id_column: 'id', run_config: { buffer_size: 8 } };
    const onProgress = vi.fn();
    const there = await remote.create(job, { seed, out: join(folder, 'there'), onProgress });
    const here = await local.create(job, { seed, out: join(folder, 'here') });

    const varying = { run_id: expect.any(String), started_at: expect.any(String), ended_at: expect.any(String) };
    expect(there.result).toEqual({ ...here.result, ...varying });
    expect(there.result.terminal_failures).toHaveLength(2);
    expect(onProgress).toHaveBeenLastCalledWith(expect.objectContaining({ total: 20, done: 20, failed: 2 }));
    const opened = await remote.open(there.result.run_id);
    expect([opened.location, opened.result]).toEqual([there.location, there.result]);
    expect(await opened.rows()).toEqual(await here.rows());
    expect(await opened.failures()).toEqual(await here.failures());
    expect(await opened.profile()).toEqual(await here.profile());

    await Promise.all([
      opened.export(join(folder, 'there', 'all.jsonl')),
      here.export(join(folder, 'here', 'all.jsonl')),
    ]);
    for (const file of ['all.jsonl', 'failures.jsonl', 'parquet-files/batch_00002.parquet']) {
      expect(readFileSync(join(folder, 'there', file))).toEqual(readFileSync(join(folder, 'here', file)));
    }
  });

  it("exports an account and a processor's table as a local run does", async () => {
    const { remote, local, folder } = await startRemote();
    const seed = join(folder, 'long.csv');
    writeFileSync(seed, `n,text\n${Array.from({ length: 12 }, (_, n) => `${n + 1},${'x'.repeat(60_000)}\n`).join('')}`);
    const processors = [{ name: 'chat', processor_type: 'schema_transform', template: { asked: '{{ n }}' } }];
    const job = { columns: [half, { name: 'made', column_type: 'custom', generator_function: 'picky' }], processors };
    const runs = [await remote.create(job, { seed }), await local.create(job, { seed, out: join(folder, 'here') })];
    for (const options of [{ account: true }, { processor: 'chat' }]) {
      const [there, here] = [join(folder, 'there.jsonl'), join(folder, 'here.jsonl')];
      await Promise.all([runs[0].export(there, options), runs[1].export(here, options)]);
      expect(readFileSync(there, 'utf8')).toBe(readFileSync(here, 'utf8'));
    }
    expect(await runs[0].failures()).toMatchObject([
      { source_row_index: expect.any(Number), file_row: expect.any(Number) },
    ]);
  });

  it('uploads a glob or a folder, and nothing else that lies there', async () => {
    const { remote, folder, api } = await startRemote();
    mkdirSync(join(folder, 'more'));
    for (const name of ['a.csv', 'more/b.csv', 'private.txt']) writeFileSync(join(folder, name), 'n\n1\n');
    const globbed = await remote.create({ columns: [half] }, { seed: join(folder, '**/*.csv') });
    expect(globbed.result.counts.produced).toBe(2);
    const seed_config = { source: { seed_type: 'file_contents', path: folder, file_pattern: '*.csv' } };
    const listed = await remote.create({ seed_config, columns: [{ ...half, expr: '{{ content | length }}' }] });
    expect((await listed.rows()).map((row) => row.relative_path)).toEqual(['a.csv', 'more/b.csv']);
    expect(readdirSync(join(api.out, 'uploads'), { recursive: true }).join()).not.toContain('private');
  });

  it('uploads the images that its seed names, and checks its models', async () => {
    const model = await startModelServer();
    onTestFinished(() => model.close());
    const api = await startServing({ runtime: runtimeWith({ providers: [model.provider] }) });
    const folder = folderWith({
      'seed.csv': 'picture\n./shots/a b.png\n',
      'shots/a b.png': Buffer.from(PNG, 'base64'),
    });
    const multi_modal_context = [{ column_name: 'picture' }];
    const columns = [
      { name: 'text', column_type: 'llm-text', model_alias: 'seer', prompt: 'Look.', multi_modal_context },
    ];
    const job = { model_configs: [{ alias: 'seer', model: 'small', provider: 'local' }], columns };
    const remote = Fanmill.remote(api.url, { token: api.token });
    await remote.create(job, { seed: join(folder, 'seed.csv') });
    expect(JSON.stringify(model.calls[0]?.body)).toContain(PNG);

    expect(await remote.checkModels(job, { seed: join(folder, 'seed.csv') })).toEqual(['seer']);
    model.handler = () => ({ status: 401 });
    await expect(remote.checkModels(job, { seed: join(folder, 'seed.csv') })).rejects.toMatchObject({
      name: 'Halt',
      code: 'auth',
    });
  });

  it('is resumed through its download folder, which is never overwritten', async () => {
    const { remote, steering, folder } = await startRemote();
    const [seed, out] = [join(folder, 'seed.csv'), join(folder, 'out')];
    writeFileSync(seed, 'id,n\na,6\nb,7\n');
    const job = pluginJob('picky', 0);
    const first = await remote.create(job, { seed, out });
    await expect(remote.create(job, { seed, out })).rejects.toThrow(/already holds a run/);
    await expect(remote.create(job, { seed, out, resume: 'always', simulate: true })).rejects.toThrow(/are real/);
    await expect(remote.create(job, { seed, resume: 'always' })).rejects.toThrow(/by its URL/);
    steering.mended = true;
    const second = await remote.create(job, { seed, out, retry_failed: true });
    expect([second.location, second.result.status]).toEqual([first.location, 'succeeded']);
    expect(readFileSync(join(out, 'failures.jsonl'), 'utf8')).toBe('');
  });

  it('leaves no part of an earlier download among the rows, and its folder names its URL', async () => {
    const { remote, local, folder } = await startRemote();
    const out = join(folder, 'out');
    const first = { name: 'first', config: { seed_config: numbered(6), columns: [half] } };
    const second = { name: 'second', num_records: 1, config: { columns: [{ ...half, name: 'again' }] } };
    const run_config = { buffer_size: 2 };
    await remote.create({ stages: [first], run_config }, { out });
    writeFileSync(join(out, 'parquet-files/notes.txt'), 'Mine.');
    const { location } = await remote.create({ stages: [first, second], run_config }, { out, resume: 'always' });
    expect(readdirSync(join(out, 'parquet-files')).sort()).toEqual(['batch_00000.parquet', 'notes.txt']);
    expect(readdirSync(join(out, 'stages/first/parquet-files'))).toHaveLength(3);
    expect(await (await local.open(out)).rows('first')).toHaveLength(6);
    await expect(local.create({ stages: [first], run_config }, { out, resume: 'always' })).rejects.toThrow(location);
    await expect(local.resume(out)).rejects.toThrow(`URL in its place: ${location}`);
  });

  it('refuses a resume with a changed seed, and is left as it was', async () => {
    const { remote, folder } = await startRemote();
    const [seed, out] = [join(folder, 'seed.csv'), join(folder, 'out')];
    const create = (content: string) => {
      writeFileSync(seed, content);
      return remote.create({ columns: [half] }, { seed, out, resume: 'if_possible' });
    };
    const { result, location } = await create('n\n1\n2\n');
    await expect(create('n\n1\n3\n')).rejects.toThrow(/rows of .*seed\.csv have changed/);
    await expect(create('n,m\n1,1\n2,2\n')).rejects.toThrow(/columns of .*seed\.csv or their types have changed/);
    expect((await remote.open(location)).result).toEqual(result);
    expect((await create('n\n1\n2\n')).result.status).toBe('succeeded');
  });

  it('compares a seed that takes longer than one request over several', async () => {
    // Every reading of this clock while a seed is compared is past the request's time.
    let [now, step] = [Date.now(), 0];
    const clock = { ...systemClock, now: () => (now += step) };
    const api = await startServing({ runtime: { ...runtimeWith(), clock } });
    const codes: string[] = [];
    const url = await proxy(api.url, (request, reply) => {
      if (request.endsWith('/resume')) codes.push(JSON.parse(reply).error?.code);
      return reply;
    });
    const folder = folderWith({ 'seed.csv': `n\n${'1\n'.repeat(2_500)}` });
    const options = {
      seed: join(folder, 'seed.csv'),
      out: join(folder, 'out'),
      num_records: 1,
      resume: 'if_possible',
    } as const;
    const create = () => Fanmill.remote(url, { token: api.token }).create({ columns: [half] }, options);
    await create();
    writeFileSync(options.seed, `n\n${'1\n'.repeat(2_499)}2\n`);
    step = 120_000;
    await expect(create()).rejects.toThrow(/have changed/);
    expect([codes[0], codes.at(-1)]).toEqual(['checking_seed', 'resume_mismatch']);
  });

  it('adds no listeners to its signal for a seed of many files', async () => {
    const { remote } = await startRemote();
    const folder = folderWith(Object.fromEntries(Array.from({ length: 23 }, (_, n) => [`${n}.csv`, `n\n${n}\n`])));
    const { signal } = new AbortController();
    const listen = vi.spyOn(signal, 'addEventListener');
    const warned = vi.spyOn(process, 'emitWarning');
    onTestFinished(() => warned.mockRestore());
    const { result } = await remote.create({ columns: [half] }, { seed: join(folder, '*.csv'), signal });
    expect(result.counts.produced).toBe(23);
    expect(warned.mock.calls.map(([warning]) => String(warning)).join()).not.toMatch(/MaxListenersExceeded/);
    // Node warns at the eleventh that is there at once, which is a matter of timing.
    expect(listen.mock.calls.length).toBeLessThanOrEqual(1);
  });

  it('does not hide a local run that was made in a folder meant for its download', async () => {
    const out = folderWith({ '_work/remote.json': { location: 'http://127.0.0.1:9/runs/a', upload_id: 'a' } });
    const { result } = await new Fanmill().create({ seed_config: numbered(1), columns: [half] }, { out });
    expect((await new Fanmill().open(out)).result.run_id).toBe(result.run_id);
  });

  it('keeps a column named __proto__ in a preview', async () => {
    const { remote } = await startRemote();
    const { records } = await remote.preview({ seed_config: numbered(1), columns: [{ ...half, name: '__proto__' }] });
    expect(Object.entries(records[0]).at(-1)).toEqual(['__proto__', 0.5]);
  });

  it('is cancelled by its signal, and resumed by its URL', async () => {
    const { steering, runtime } = steeredPlugins();
    const api = await startServing({ runtime, ceilings: { max_runs: 1 } });
    const remote = Fanmill.remote(api.url, { token: api.token });
    await api.start(pluginJob('held', 1));
    const stop = new AbortController();
    const stopped = await remote
      .create(pluginJob('picky', 3), { signal: stop.signal, onNotice: () => stop.abort() })
      .catch((error) => error);
    expect(stopped).toMatchObject({ name: 'RunStoppedError', code: 'cancelled' });
    steering.release();
    expect((await remote.resume(stopped.location)).result.counts.produced).toBe(3);
  });

  it("gives each stage's rows of a workflow, in a run and in a preview", async () => {
    const { remote, local, folder } = await startRemote();
    const stages = [
      { name: 'first step', config: { seed_config: numbered(3), columns: [half] } },
      { name: 'second', config: { columns: [{ ...half, name: 'quarter', expr: '{{ half / 2 }}' }] } },
    ];
    const here = await local.create({ stages }, { out: join(folder, 'here') });
    for (const there of [await remote.create({ stages }), await remote.preview({ stages })]) {
      expect([await there.rows(), await there.rows('first step')]).toEqual([
        await here.rows(),
        await here.rows('first step'),
      ]);
      await expect(there.fields('third')).rejects.toBeInstanceOf(InvalidJobError);
    }
    expect(await remote.validate({ stages })).toEqual(await local.validate({ stages }));
  });

  it('throws the errors that a local one does', async () => {
    const { remote, folder } = await startRemote();
    const config = { seed_config: numbered(2), columns: [half] };
    const withExpression = (expr: string) => ({ ...config, columns: [{ ...half, expr, dtype: 'bool' }] });
    await expect(remote.create(withExpression('{{ m }}'))).rejects.toBeInstanceOf(InvalidJobError);
    await expect(remote.create(config, { seed: join(folder, 'absent.csv') })).rejects.toBeInstanceOf(InvalidJobError);
    await expect(remote.create(withExpression('{{ n / 0 }}'))).rejects.toBeInstanceOf(NoRecordsError);
    await expect(remote.open('nothing')).rejects.toBeInstanceOf(RunNotFoundError);
    const retry_until = { predicate_column: 'half', max_attempts: 2 };
    const exhausted = await remote
      .create({ config: withExpression('{{ n > 1 }}'), retry_until })
      .catch((error) => error);
    expect(exhausted).toBeInstanceOf(RetryExhaustedError);
    expect(await exhausted.unresolved()).toMatchObject([{ seed_row_index: 0, attempts: 2 }]);
  });
});

describe('the remote client', () => {
  it('takes its token from the environment, and sends it to no other deployment', async () => {
    const { api } = await startRemote();
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(Fanmill.remote(api.url).validate(pluginJob('picky', 1))).rejects.toThrow(/FANMILL_TOKEN/);
    vi.stubEnv('FANMILL_TOKEN', api.token);
    const remote = Fanmill.remote(api.url);
    expect((await remote.validate(pluginJob('picky', 1))).stages).toHaveLength(1);
    await expect(remote.open('http://127.0.0.1:9/runs/abc')).rejects.toBeInstanceOf(InvalidJobError);
  });

  it('starts one run though replies are lost or throttled', async () => {
    const { api } = await startRemote();
    const faults = [null, 503, undefined, 429];
    const url = await proxy(api.url, (_request, reply) => {
      const fault = faults.shift();
      return fault === undefined ? reply : fault;
    });
    const run = await Fanmill.remote(url, { token: api.token }).create(pluginJob('picky', 3));
    expect([run.result.status, faults]).toEqual(['succeeded', []]);
    expect((await api.get('/runs')).body.runs).toHaveLength(1);
  });

  it.each([
    ['for ten minutes, and its cancel gets through', 10, { cancelled: true }],
    ['for twenty minutes at most', 21, { code: 'remote_failed' }],
  ])('bears with a gateway that has no function for it %s', async (_what, minutes, outcome) => {
    const clock = new VirtualClock();
    const freeAt = clock.now() + minutes * 60_000;
    const url = await listen((_request, response) => {
      if (clock.now() < freeAt) response.writeHead(503).end('{"message":"Service Unavailable"}');
      else response.writeHead(202).end('{"cancelled":true}');
    });
    const onNotice = vi.fn();
    const cancelling = new Api(url, { token: 't', onNotice }, clock).post('/runs/a/cancel', cancelledSchema);
    expect(await clock.run(cancelling).catch((error) => error)).toMatchObject(outcome);
    expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/HTTP 503.*Still trying/)]]);
  });

  it('writes nothing outside the download folder', async () => {
    const { api, folder } = await startRemote();
    const url = await proxy(api.url, (_request, reply) =>
      reply.replace('"path":"result.json"', '"path":"../out.json"'),
    );
    const created = Fanmill.remote(url, { token: api.token }).create(pluginJob('picky', 1), {
      out: join(folder, 'run'),
    });
    await expect(created).rejects.toThrow(/does not name a file inside/);
    expect(existsSync(join(folder, 'out.json'))).toBe(false);
  });

  it.each(['stopped', 'workflow'])('sends a job with only the fields that release 0.1 knows: %s', async (name) => {
    const { job } = JSON.parse(readFileSync(join(STORED_RUNS, 'v1', name, '_work/invocations/0000001.json'), 'utf8'));
    const sent: unknown[] = [];
    const url = await listen((request, response) => {
      void request.toArray().then((chunks) => {
        sent.push(JSON.parse(Buffer.concat(chunks).toString()));
        response.writeHead(400).end();
      });
    });
    const remote = Fanmill.remote(url, { token: 't' });
    await Promise.allSettled([remote.validate(job), remote.preview(job), remote.create(job)]);
    expect(sent).toEqual([job, job, job]);
  });

  it('says so when the URL is not a deployment', async () => {
    const url = await listen((_request, response) => response.end('<html>'));
    await expect(Fanmill.remote(url, { token: 't' }).open('abc')).rejects.toThrow(/did not answer as Fanmill does/);
    await expect(Fanmill.remote('deployment', { token: 't' }).open('abc')).rejects.toBeInstanceOf(InvalidJobError);
  });
});
