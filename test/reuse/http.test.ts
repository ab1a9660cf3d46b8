import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { folderWith } from '../support/cli.ts';
import { startModelServer } from '../support/model-server.ts';
import { runtimeWith, startServing } from '../support/serving.ts';
import { configOf, records, text } from './shelf.ts';

const jobOf = (...ids: string[]) => ({
  seed_id_column: 'id',
  config: configOf(records(...ids), [text('said', '{{ note }}')]),
});

async function deployment() {
  const models = await startModelServer();
  onTestFinished(models.close);
  const api = await startServing({ runtime: runtimeWith({ providers: [models.provider] }) });
  return { models, api, remote: Fanmill.remote(api.url, { token: api.token }) };
}

test('a remote run is estimated, previewed, reused and compared by its id, URL or download', async () => {
  const { models, api, remote } = await deployment();
  const out = folderWith();
  const first = await remote.create(jobOf('a', 'b'), { out });
  const { run_id } = first.result;
  models.requests.length = 0;
  const next = jobOf('c', 'b', 'a');
  expect((await remote.estimate(next, { reuse_from: run_id })).columns.said).toMatchObject({ reused: 2, to_run: 1 });
  expect((await remote.preview(jobOf('b'), { reuse_from: first.location! })).records).toHaveLength(1);
  const second = await remote.create(next, { reuse_from: out });
  expect(models.calls.map(({ prompt }) => prompt)).toEqual(['on c']);
  expect(second.result.reuse?.columns).toEqual({ said: { reused: 2, computed: 1 } });
  expect((await remote.diff(run_id, second.location!)).rows).toEqual({ added: 1, removed: 0, changed: 0, same: 2 });
  const local = new Fanmill({ providers: [models.provider] });
  await expect(local.estimate(next, { reuse_from: first.location! })).rejects.toThrow(/Add --remote/);
  expect((await local.estimate(next, { reuse_from: out })).columns.said).toMatchObject({ reused: 2, to_run: 1 });

  rmSync(join(api.out, 'runs', run_id), { recursive: true });
  expect((await remote.resume(second.location!)).result.status).toBe('succeeded');
});

test('a request can name only a real run of its own deployment, and is refused before one is made', async () => {
  const { models, api } = await deployment();
  const simulated = await api.start(jobOf('a'), '?simulate=true');
  await api.ended(simulated);
  const elsewhere = folderWith();
  await new Fanmill().create(jobOf('a'), { simulate: true, out: join(elsewhere, simulated) });
  const refusals = [
    [join(elsewhere, simulated), /must be the id of a run of this deployment/],
    [`../runs/${simulated}`, /must be the id/],
    ['latest', /is for a standing job/],
    [simulated.replace(/^\d{4}/, '1999'), /there is no run at/],
    [simulated, /are simulated/],
  ] as const;
  for (const [reuse_from, message] of refusals) {
    for (const route of ['/runs', '/estimate', '/preview', '/validate']) {
      const { status, body } = await api.post(route, { ...jobOf('a'), reuse_from });
      expect([route, status, body.error.message]).toEqual([route, 400, expect.stringMatching(message)]);
    }
  }
  expect([models.requests, (await api.get('/runs')).body.runs.length]).toEqual([[], 1]);
});
