import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, it } from 'vitest';
import { systemClock } from '#base';
import { folderWith } from './support/cli.ts';
import { numbered, pluginJob, runtimeWith, startServing, steeredPlugins } from './support/serving.ts';
import { until } from './support/until.ts';

const doubled = { name: 'twice', column_type: 'expression', expr: '{{ n * 2 }}', dtype: 'int' };
const doubling = (rows: number) => ({ config: { seed_config: numbered(rows), columns: [doubled] } });
const seeded = (path: string) => ({ seed_config: { source: { seed_type: 'local', path } }, columns: [doubled] });
const providers = [{ name: 'local', endpoint: 'http://127.0.0.1:9/v1' }];
const writing = {
  model_configs: [{ alias: 'writer', model: 'small', provider: 'local' }],
  columns: [{ name: 'text', column_type: 'llm-text', model_alias: 'writer', prompt: 'Write.' }],
};

describe('a run over HTTP', () => {
  it('is accepted, polled, and gives its failures in pages and its files by link', async () => {
    const api = await startServing(steeredPlugins());
    const id = await api.start(pluginJob('picky', 50, { run_config: { buffer_size: 20 } }));
    expect(await api.ended(id)).toMatchObject({
      run_id: id,
      status: 'partial',
      counts: { requested: 50, produced: 43, failed: 7 },
      terminal_failures: null,
    });

    const pages = await api.pages(`/runs/${id}/failures`, 'failures', 3);
    expect(pages.map((page) => page.map((failure) => failure.seed_record_id))).toEqual([
      ['7E0', '14E0', '21E0'],
      ['28E0', '35E0', '42E0'],
      ['49E0'],
    ]);

    const files = (await api.pages(`/runs/${id}/files`, 'files', 2)).flat();
    expect(files.map(({ path }) => path)).toEqual(expect.arrayContaining(['result.json', 'failures.jsonl']));
    expect(files.filter(({ path }) => path.startsWith('_work'))).toEqual([]);
    for (const { path, url, size } of files) {
      const bytes = Buffer.from(await (await fetch(url)).arrayBuffer());
      expect([bytes.length, bytes]).toEqual([size, readFileSync(join(api.out, 'runs', id, path))]);
    }
    expect((await api.pages(`/runs/${id}/parts`, 'files', 2)).map((page) => page.length)).toEqual([2, 1]);
  });

  it('reads an uploaded seed, and ends as failed if the seed is not there', async () => {
    const api = await startServing();
    const path = await api.upload('März + April [1].csv', 'n\n1\n2\n');
    expect((await api.ended(await api.start(seeded(path)))).counts.produced).toBe(2);
    const missing = await api.ended(await api.start(seeded(`${path}.gone.csv`)));
    expect(missing).toMatchObject({ status: 'failed', error: { code: 'invalid_job' } });
    expect(missing.error.message).toContain('gone.csv');
  });

  it('takes YAML, and keeps large ids exact', async () => {
    const api = await startServing();
    const yaml = `
      seed_id_column: id
      config:
        seed_config: {source: {seed_type: df, df: [{id: 9007199254740993, n: 0}, {id: 1, n: 1}]}}
        columns: [{name: x, column_type: expression, expr: "{{ 1 / n }}"}]`;
    const { run_id } = (await api.post('/runs', yaml, { 'content-type': 'application/yaml' })).body;
    await api.ended(run_id);
    expect((await api.get(`/runs/${run_id}/failures`)).text).toContain('"seed_record_id":9007199254740993');
  });

  it('takes a body whose length is not told', async () => {
    const { url, token } = await startServing();
    const body = new Blob([JSON.stringify(doubling(1))]).stream();
    const headers = { authorization: `Bearer ${token}` };
    expect((await fetch(`${url}/runs`, { method: 'POST', headers, body, duplex: 'half' })).status).toBe(202);
  });

  it('is simulated on request', async () => {
    const api = await startServing({ runtime: runtimeWith({ providers }) });
    const result = await api.ended(await api.start(writing, '?simulate=true'));
    expect(result).toMatchObject({ status: 'succeeded', simulated: true, counts: { produced: 10 } });
  });

  it('is listed, newest first', async () => {
    // Runs of one millisecond have no order.
    let now = 0;
    const clock = { ...systemClock, now: () => (now = Math.max(now + 1, Date.now())) };
    const api = await startServing({ runtime: { ...runtimeWith(), clock } });
    const ids = [await api.start(doubling(1)), await api.start(doubling(2)), await api.start(doubling(3))];
    const pages = await api.pages('/runs', 'runs', 2);
    expect(pages.map((page) => page.map(({ run_id }) => run_id))).toEqual([[ids[2], ids[1]], [ids[0]]]);
  });

  it('keeps a page of large failures under what a Lambda can return', async () => {
    const api = await startServing();
    const rows = Array.from({ length: 12 }, (_, index) =>
      JSON.stringify({ id: index + '"'.repeat(200_000), n: index && 0 }),
    );
    const config = seeded(await api.upload('wide.jsonl', [...rows, '{"id": "ok", "n": 1}'].join('\n')));
    const columns = [{ ...doubled, expr: '{{ 1 // n }}' }];
    const run_config = { disable_early_shutdown: true };
    const id = await api.start({ config: { ...config, columns }, seed_id_column: 'id', run_config });
    await api.ended(id);
    expect((await api.pages(`/runs/${id}/failures`, 'failures', 1_000)).map((page) => page.length)).toEqual([5, 5, 2]);
  });
});

describe('an Idempotency-Key', () => {
  it('gives racing and late repeats one run, and another body a 409', async () => {
    const api = await startServing();
    const post = (rows: number) => api.post('/runs', doubling(rows), { 'idempotency-key': 'order 17' });
    const replies = await Promise.all(Array.from({ length: 12 }, () => post(3)));
    const { run_id } = replies[0]!.body;
    await api.ended(run_id);
    replies.push(await post(3));
    expect(replies.map(({ status, body }) => [status, body.run_id])).toEqual(replies.map(() => [202, run_id]));
    expect(await post(4)).toMatchObject({ status: 409, body: { error: { code: 'idempotency_conflict' } } });
    expect((await api.get('/runs')).body.runs).toHaveLength(1);
    expect(await api.ended(run_id)).toMatchObject({ status: 'succeeded', generation: 1 });
  });

  it('makes racing and late repeats of a resume one resume', async () => {
    const api = await startServing();
    const id = await api.start(doubling(3));
    await api.ended(id);
    const resume = () => api.post(`/runs/${id}/resume`, { num_records: 6 }, { 'idempotency-key': 'more' });
    const replies = await Promise.all(Array.from({ length: 6 }, resume));
    await api.ended(id);
    replies.push(await resume());
    expect(replies.map(({ body }) => body)).toEqual(replies.map(() => ({ run_id: id, generation: 2 })));
    expect(await api.ended(id)).toMatchObject({ generation: 2, counts: { produced: 6 } });
  });
});

describe('resume', () => {
  it('retries failed rows, and a cursor from before it is refused', async () => {
    const { steering, runtime } = steeredPlugins();
    const api = await startServing({ runtime });
    const id = await api.start(pluginJob('picky', 15));
    await api.ended(id);
    const { next_cursor } = (await api.get(`/runs/${id}/failures?limit=1`)).body;
    steering.mended = true;
    expect((await api.post(`/runs/${id}/resume`, { retry_failed: true })).status).toBe(202);
    expect(await api.ended(id)).toMatchObject({ status: 'succeeded', counts: { produced: 15 } });
    expect((await api.get(`/runs/${id}/failures?cursor=${next_cursor}`)).body.error.code).toBe('stale_cursor');
  });

  it("tells the latest invocation's failures from the whole run's", async () => {
    const api = await startServing(steeredPlugins());
    const id = await api.start(pluginJob('picky', 15, { num_records: 10 }));
    await api.ended(id);
    await api.post(`/runs/${id}/resume`, { num_records: 15 });
    await api.ended(id);
    const idsOf = async (scope: string) =>
      (await api.get(`/runs/${id}/failures?scope=${scope}`)).body.failures.map((each) => each.seed_record_id);
    expect([await idsOf('run'), await idsOf('invocation')]).toEqual([['7E0', '14E0'], ['14E0']]);
  });

  it('raises a retry bound', async () => {
    const api = await startServing();
    const ok = { name: 'ok', column_type: 'expression', expr: '{{ retry.attempt >= n }}', dtype: 'bool' };
    const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
    const id = await api.start({ config: { seed_config: numbered(5), columns: [ok] }, retry_until });
    const { rejected } = (await api.ended(id)).counts;
    expect((await api.pages(`/runs/${id}/unresolved`, 'unresolved', 2)).flat()).toHaveLength(rejected);
    await api.post(`/runs/${id}/resume`, { retry_until: { max_attempts: 3 } });
    expect((await api.ended(id)).counts.rejected).toBe(rejected - 1);
    expect((await api.get(`/runs/${id}/unresolved`)).body.unresolved).toHaveLength(rejected - 1);
  });

  it('raises a budget, up to the ceiling', async () => {
    const ceilings = { budget: { max_total_tokens: 1_000_000 } };
    const api = await startServing({ runtime: runtimeWith({ providers }), ceilings });
    const id = await api.start({ config: writing, num_records: 60, budget: { max_total_tokens: 50 } }, '?simulate=1');
    expect((await api.ended(id)).error.code).toBe('budget_exceeded');
    expect((await api.post(`/runs/${id}/resume`, { budget: { max_total_tokens: 1_000_001 } })).status).toBe(400);
    await api.post(`/runs/${id}/resume`, { budget: { max_total_tokens: 1_000_000 } });
    expect(await api.ended(id)).toMatchObject({ status: 'succeeded', simulated: true });
  });

  it('refuses another job, and a run that has not ended', async () => {
    const { steering, runtime } = steeredPlugins();
    const api = await startServing({ runtime });
    const id = await api.start(pluginJob('held', 2));
    expect((await api.post(`/runs/${id}/resume`)).body.error.code).toBe('run_in_progress');
    steering.release();
    await api.ended(id);
    const other = await api.post(`/runs/${id}/resume`, { job: pluginJob('picky', 2) });
    expect([other.status, other.body.error.code]).toEqual([409, 'resume_mismatch']);
    expect((await api.ended(id)).status).toBe('succeeded');
  });
});

describe('runs past the ceiling', () => {
  it('wait their turn, and can be cancelled and resumed meanwhile', async () => {
    const { steering, runtime } = steeredPlugins();
    const api = await startServing({ runtime, ceilings: { max_runs: 1 } });
    const [first, second, third] = [
      await api.start(pluginJob('held', 1)),
      await api.start(doubling(2)),
      await api.start(doubling(3)),
    ];
    expect((await api.get(`/runs/${first}`)).body).toMatchObject({ status: 'running', queued: false });
    expect((await api.get(`/runs/${second}`)).body).toMatchObject({ status: 'running', queued: true });

    expect((await api.post(`/runs/${second}/cancel`)).body).toEqual({ cancelled: true });
    expect((await api.get(`/runs/${second}`)).body).toMatchObject({ status: 'stopped', error: { code: 'cancelled' } });
    expect((await api.post(`/runs/${second}/cancel`)).body).toEqual({ cancelled: false });
    await api.post(`/runs/${second}/resume`);

    steering.release();
    const results = await Promise.all([first, third, second].map((id) => api.ended(id)));
    expect(results.map(({ counts }) => counts.produced)).toEqual([1, 3, 2]);
  });

  it('start when the folder is next served', async () => {
    const { steering, runtime } = steeredPlugins();
    const out = folderWith();
    const before = await startServing({ runtime, out, ceilings: { max_runs: 1 } });
    const [first, second] = [await before.start(pluginJob('held', 1)), await before.start(doubling(2))];
    await until(() => steering.holding > 0);
    const closed = before.close();
    steering.release();
    await closed;

    const after = await startServing({ runtime, out });
    expect((await after.ended(second)).counts.produced).toBe(2);
    expect((await after.get(`/runs/${first}`)).body.status).not.toBe('running');
  });
});

describe('plugins that never load', () => {
  it('keep neither a run from being cancelled nor the server from stopping', async () => {
    let loads = 0;
    const loadPlugins = async () => (++loads === 1 ? {} : new Promise<never>(() => {}));
    const out = folderWith();
    const before = await startServing({ out, loadPlugins });
    const id = await before.start(doubling(2));
    await until(() => loads === 2);
    expect((await before.post(`/runs/${id}/cancel`)).body).toEqual({ cancelled: true });
    await before.close();

    const after = await startServing({ out });
    expect(await after.ended(id)).toMatchObject({ status: 'stopped', error: { code: 'cancelled' } });
    await after.post(`/runs/${id}/resume`);
    expect((await after.ended(id)).counts.produced).toBe(2);
  });
});

describe('validate and preview', () => {
  it('read the seed, and store nothing', async () => {
    const api = await startServing();
    const config = seeded(await api.upload('seed.csv', 'm\n1\n'));
    expect((await api.post('/validate', config)).body.error.problems[0].path).toMatch(/^config\.columns\[0\]/);
    expect((await api.post('/validate?read_seed=false', config)).status).toBe(200);
    expect((await api.post('/validate', doubling(4))).body.stages[0]).toMatchObject({ num_records: 4 });
    expect((await api.post('/preview?rows=2', doubling(4))).body).toMatchObject({
      status: 'succeeded',
      projected_rows: 4,
      records: [{ twice: 2 }, { twice: 4 }],
    });
    expect((await api.get('/runs')).body.runs).toEqual([]);
  });
});

describe('a bad request', () => {
  it('gets the one error shape', async () => {
    const api = await startServing();
    const id = await api.start(doubling(1));
    const cases = [
      [await api.call('GET', '/runs', undefined, { authorization: 'Bearer wrong' }), 401, 'unauthorized'],
      [await api.call('GET', '/openapi.json', undefined, { authorization: '' }), 401, 'unauthorized'],
      [await api.get('/nothing'), 404, 'not_found'],
      [await api.get('/runs/20260101-000000-00000000000000'), 404, 'run_not_found'],
      [await api.get('/runs/..%2Fcontrol/files'), 404, 'run_not_found'],
      [await api.post('/runs/%/cancel'), 404, 'run_not_found'],
      [await api.call('DELETE', '/runs'), 405, 'method_not_allowed'],
      [await api.get('/runs?cursor=abc'), 400, 'invalid_request'],
      [await api.get('/runs?limit=0'), 400, 'invalid_request', 'query.limit'],
      [await api.post('/runs?simulat=true', doubling(1)), 400, 'invalid_request', 'query.simulat'],
      [await api.post(`/runs/${id}/resume`, { retry: true }), 400, 'invalid_request', 'retry'],
      [await api.post('/uploads', { filename: '../control/running.json' }), 400, 'invalid_request', 'filename'],
      [await api.post('/runs'), 400, 'invalid_job', 'body.json'],
      [await api.post('/runs', '{"config": }'), 400, 'invalid_job', 'body.json:1:12'],
      [await api.post('/runs', { columns: [{ ...doubled, exp: '1' }] }), 400, 'invalid_job', 'config.columns[0].exp'],
      [await api.post('/runs', { ...doubling(1), seed_id_column: 'absent' }), 400, 'invalid_job', 'seed_id_column'],
      [await api.post('/runs', { ...doubling(1), resume: 'always' }), 400, 'invalid_job', 'resume'],
    ] as const;
    for (const [reply, status, code, path] of cases) {
      const problems = path ? [{ path, message: expect.any(String) }] : [];
      expect([reply.status, reply.body]).toEqual([status, { error: { code, message: expect.any(String), problems } }]);
    }
  });

  it('that is too large to be read leaves its connection fit for the next', async () => {
    const { url, token } = await startServing();
    const { host, hostname, port } = new URL(url);
    const head = (line: string, header: string) =>
      `${line} HTTP/1.1\r\nhost: ${host}\r\nauthorization: Bearer ${token}\r\n${header}\r\n\r\n`;
    const socket = connect(Number(port), hostname);
    socket.write(head('POST /runs', 'content-length: 5000000') + 'x'.repeat(5_000_000));
    socket.write(head('GET /runs', 'connection: close'));
    expect((await socket.toArray()).join('')).toMatch(/^HTTP\/1.1 400.*timeout=75.*HTTP\/1.1 200/s);
  });

  it('is told the methods that its route takes, and a token may hold any character', async () => {
    const { url, token } = await startServing({ token: 'a b!"#' });
    const reply = await fetch(`${url}/runs/`, { method: 'PUT', headers: { authorization: `Bearer ${token}` } });
    expect([reply.status, reply.headers.get('allow')]).toEqual([405, 'POST, GET, HEAD']);
  });

  it('to a link is refused unless the link is as it was given', async () => {
    const api = await startServing();
    const { url } = (await api.post('/uploads', { filename: 'a.csv' })).body;
    const put = async (link: string) => (await fetch(link, { method: 'PUT', body: 'n\n1\n' })).status;
    expect([await put(url.replace('a.csv', 'b.csv')), await put(url.replace('expires=', 'expires=9'))]).toEqual([
      403, 403,
    ]);
    expect([await put(url), (await fetch(url)).status]).toEqual([200, 403]);
  });
});

describe('the OpenAPI document', () => {
  it('is valid, and describes real requests and replies', async () => {
    const api = await startServing(steeredPlugins());
    const document = (await api.get('/openapi.json')).body;
    expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });

    const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');
    const faultsOf = ({ content }, value: unknown) =>
      ajv.validate(`api${content['application/json'].schema.$ref}`, value) ? null : ajv.errors;
    const job = pluginJob('picky', 8);
    const id = await api.start(job);
    await api.ended(id);
    const labels = {
      against: 'labels',
      ids: ['1E0', '7E0'],
      columns: [{ predicted: 'made', truth: 'twice', labels: ['2', '14'] }],
    };
    const bodies = {
      '/runs/{id}/score': labels,
      '/uploads': { filename: 'a.csv' },
      '/runs/{id}/resume': { retry_failed: true },
    };
    const queries = { '/runs/{id}/explanation': '?id=7E0', '/runs/{id}/diff': `?from=${id}` };
    for (const [path, methods] of Object.entries<object>(document.paths)) {
      for (const [method, { requestBody, responses }] of Object.entries(methods)) {
        const body = requestBody && (bodies[path] ?? job);
        if (body) expect(faultsOf(requestBody, body), path).toBeNull();
        const reply = await api.call(method.toUpperCase(), path.replace('{id}', id) + (queries[path] ?? ''), body);
        expect(responses, path).toHaveProperty(String(reply.status));
        expect(faultsOf(responses[reply.status], reply.body), path).toBeNull();
      }
    }
    expect(faultsOf(document.paths['/runs'].post.requestBody, { ...job, num_records: -1 })).not.toBeNull();
  });
});
