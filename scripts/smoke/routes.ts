/** The HTTP API from outside. The runs also try the state machine's own role. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf } from '#base';
import { InvalidJobError } from '#fanmill';
import { acceptedSchema } from '#service';
import { RemoteRun } from '../../packages/fanmill/src/remote/handles.ts';
import { watch } from '../../packages/fanmill/src/remote/watch.ts';
import { settingsOf } from './permissions.ts';
import { type Checks, idsJob, ordersJob, SEED } from './target.ts';

const pathsSchema = z.object({ paths: z.record(z.string(), z.record(z.string(), z.unknown())) });
/** The codes of a request that did not reach its route, or that the route failed on. */
const BROKEN = /^(?:not_found|unauthorized|internal|store_unavailable|time_limit|remote_\w+)$/;

export const ROUTES: Checks = {
  async 'a request with no signature is refused'({ api }) {
    assert.equal((await fetch(`${api.base}/runs`)).status, 403);
  },

  async 'a job that reads another bucket is refused'({ api }) {
    const seed_config = { source: { seed_type: 'local', path: 's3://fanmill-smoke-elsewhere/orders.csv' } };
    const body = { config: { ...ordersJob.config, seed_config } };
    await assert.rejects(api.post('/runs', acceptedSchema, { body }), InvalidJobError);
  },

  async 'an uploaded seed gives its rows, its failure and its files, and no other seed resumes it'({
    fanmill,
    folder,
  }) {
    const [job, seed, out] = [join(folder, 'job.json'), join(folder, 'orders é+1.csv'), join(folder, 'run')];
    await Promise.all([writeFile(job, JSON.stringify(ordersJob)), writeFile(seed, SEED)]);
    const run = await fanmill.create(job, { seed, out });
    assert.deepEqual(
      (await run.rows()).map((row) => row.each),
      [10, 4.5],
    );
    assert.match(await readFile(join(out, 'failures.jsonl'), 'utf8'), /"A2"/);
    await writeFile(seed, `${SEED}A4,1,1\n`);
    await assert.rejects(fanmill.create(job, { seed, out, resume: 'always' }), /have changed/);
  },

  async 'the simulated model fills two batches at once'(target) {
    const provider = (await settingsOf(target)).operator.providers[0]?.name;
    if (provider === undefined) return 'not tried: the settings name no provider';
    const config = {
      model_configs: [{ alias: 'writer', model: 'smoke', provider }],
      columns: [{ name: 'text', column_type: 'llm-text', model_alias: 'writer', prompt: 'Write.' } as const],
    };
    const job = { config, num_records: 4, run_config: { buffer_size: 2, max_concurrent_row_groups: 2 } };
    assert.equal((await target.fanmill.create(job, { simulate: true })).result.counts.produced, 4);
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

  async 'every route answers'({ api }) {
    const body = idsJob(1);
    const { run_id } = await api.post('/runs', acceptedSchema, { body, idempotencyKey: randomUUID() });
    await watch(new RemoteRun(api, run_id), {});
    const { paths } = await api.get('/openapi.json', pathsSchema);
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({ method, path })),
    );
    const faults: string[] = [];
    // A route that takes another body or needs a query refuses this one, which is an answer too.
    for (const { method, path } of routes.filter((route) => route.method === 'get' || route.path !== '/runs')) {
      const own = path.replace('{id}', run_id);
      await (method === 'get' ? api.get(own, z.unknown()) : api.post(own, z.unknown(), { body })).catch(
        (error: { code?: string }) => {
          if (BROKEN.test(error.code ?? 'internal'))
            faults.push(`\n          ${method.toUpperCase()} ${path}: ${messageOf(error)}`);
        },
      );
    }
    if (faults.length > 0) throw new Error(faults.join(''));
    return `${routes.length} routes`;
  },
};
