/** A whole deployment in simulation: several runs on one provider, a small account, and what a request costs. */
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { sleep } from '#base';
import type { Transport } from '#models';
import { fitToQuota } from '#service';
import { withBundle } from './simulation/load.ts';
import { VirtualClock } from './support/virtual-clock.ts';

const { operatorWith, runTogether, VirtualDeployment, writing }: typeof import('./support/virtual-deployment.ts') =
  await withBundle('test/support/virtual-deployment.ts', (file) => import(pathToFileURL(file).href));

const MINUTE = 60_000;
const answered = { ok: true, reply: { text: 'Fine.', finish: 'stop' }, tokens: { input: 1, output: 1 } } as const;

describe("a provider's limit", () => {
  test.each([
    ['requests', { requests_per_minute: 300 }, 800, { buffer_size: 400, max_concurrent_row_groups: 2 }],
    ['tokens', { tokens_per_minute: 400_000 }, 1_400, { buffer_size: 1_400 }],
  ])(
    'on %s holds for five runs at once, which share it evenly and use most of it',
    async (_unit, limits, rows, run_config) => {
      const { peak, used, ends } = await runTogether(limits, Array(5).fill({ rows, parallel: 64, run_config }));
      expect(peak).toBeLessThanOrEqual(1);
      expect(used).toBeGreaterThan(0.85);
      expect(Math.min(...ends) / Math.max(...ends)).toBeGreaterThan(0.9);
    },
  );

  test('is made room in for a run that comes late, and is taken back when that run ends', async () => {
    const jobs = [
      { rows: 3_000, parallel: 64 },
      { rows: 300, parallel: 64, minute: 2 },
    ];
    const { peak, used, ends } = await runTogether({ requests_per_minute: 300 }, jobs);
    expect(peak).toBeLessThanOrEqual(1);
    expect(used).toBeGreaterThan(0.85);
    // Half of the limit, and a last call of up to a minute.
    expect(ends[1]).toBeLessThan(2 + 2.3 + 1);
  });

  test('is not kept from one run by another that has no use for it', async () => {
    const jobs = [
      { rows: 150, parallel: 1 },
      { rows: 2_400, parallel: 64 },
    ];
    const { peak, ends } = await runTogether({ requests_per_minute: 300 }, jobs);
    expect(peak).toBeLessThanOrEqual(1);
    // With half of the limit it would take 16 minutes.
    expect(ends[1]).toBeLessThan(12);
  });

  test('on tokens is used to 85% by one run that sets no max_tokens', async () => {
    const { peak, used } = await runTogether({ tokens_per_minute: 400_000 }, [{ rows: 5_000, parallel: 256 }]);
    expect(peak).toBeLessThanOrEqual(1);
    expect(used).toBeGreaterThan(0.85);
  });
});

describe('an account with 10 functions', () => {
  /** 100 batches of one call, which takes ten minutes, on as many lanes as the deployment allows. */
  function smallAccount(toldQuota: number) {
    const clock = new VirtualClock();
    const transport: Transport = (_model, request, { abort }) =>
      sleep(clock, JSON.stringify(request).includes('Write.') ? 10 * MINUTE - 30_000 : 0, abort).then(() => answered);
    const deployment = new VirtualDeployment({
      clock,
      operator: operatorWith(),
      transport,
      quota: 10,
      toldQuota,
      max_lanes: 100,
    });
    const job = writing({ rows: 100, parallel: 100, run_config: { buffer_size: 1, max_concurrent_row_groups: 100 } });
    const started = clock.run(deployment.request('POST', '/runs', job)).then(({ body }) => `/runs/${body.run_id}`);
    return { clock, deployment, started };
  }

  test('loses no row though batches are throttled for longer than their tries last', async () => {
    const { clock, deployment, started } = smallAccount(1_000);
    const path = await started;
    await clock.run(deployment.settled());
    expect(deployment.seen.gaveUpTries).toBeGreaterThan(0);
    const { body } = await clock.run(deployment.request('GET', path));
    expect(body).toMatchObject({ status: 'succeeded', counts: { produced: 100 }, usage: { m: { requests: 100 } } });
  });

  test('keeps functions free, so that a cancel gets through at the first try', async () => {
    const { clock, deployment, started } = smallAccount(10);
    const path = await started;
    await clock.run(sleep(clock, 35 * MINUTE));
    expect(await clock.run(deployment.request('POST', `${path}/cancel`))).toEqual({
      status: 202,
      body: { cancelled: true },
    });
    await clock.run(deployment.settled());
    const { status, counts } = (await clock.run(deployment.request('GET', path))).body;
    expect([status, counts.failed, counts.produced + counts.cancelled]).toEqual(['stopped', 0, 100]);
    expect(deployment.seen).toMatchObject({ throttles: 0, peakFunctions: 9 });
  });

  test.each([
    [1, 1, 1],
    [10, 1, 8],
    [50, 2, 20],
    [110, 5, 20],
    [Infinity, 5, 20],
  ])('like one of %d, gets %i runs of %i lanes', (quota, max_runs, max_lanes) => {
    expect(fitToQuota({ max_rows: 1, max_runs: 5, max_lanes: 20 }, quota)).toMatchObject({ max_runs, max_lanes });
  });
});

describe("a request's reads of the store", () => {
  const ROUTES = [
    '',
    '/failures',
    '/failures?scope=invocation',
    '/unresolved',
    '/filtered',
    '/dataset',
    '/parts?limit=5',
    '/files?limit=5',
  ];

  /** Counts them for each route, 5 batches before the end of a first generation and of a resume, and after each. */
  async function readsWith(batches: number, settings: object) {
    let mended = false;
    const plugins = {
      columns: {
        ok: { type: 'bool', cell: ({ n }) => (n % 4 === 0 && !mended ? Promise.reject(new Error('no')) : n % 4 !== 1) },
      },
    };
    const deployment = new VirtualDeployment({ operator: {}, transport: async () => answered, plugins, max_lanes: 1 });
    const reads: Record<string, number> = {};
    const produced: number[][] = [];
    let [path, moment] = ['', ''];
    const count = async (when: string) => {
      const own = when === 'ended' ? [...ROUTES, '/account?limit=5', '/explanation?row=3'] : ROUTES;
      for (const route of ['/runs', ...own.map((route) => path + route)]) {
        deployment.seen.reads = 0;
        expect((await deployment.request('GET', route)).status).toBe(200);
        reads[`${moment} ${when} ${route.replace(path, '/runs/ID')}`] = deployment.seen.reads;
      }
      const { counts } = (await deployment.request('GET', path)).body;
      produced.push([counts.produced, counts.failed]);
    };
    deployment.beforeStep = (_step, ordinal) => (ordinal === batches - 5 ? count('running') : undefined);
    const df = Array.from({ length: 4 * batches }, (_, n) => ({ n }));
    const config = {
      seed_config: { source: { seed_type: 'df', df } },
      columns: [{ name: 'ok', column_type: 'custom', generator_function: 'ok' }],
    };
    const job = { config, run_config: { buffer_size: 4, disable_early_shutdown: true }, ...settings };
    const play = async () => {
      moment = 'first';
      path = `/runs/${(await deployment.request('POST', '/runs', job)).body.run_id}`;
      await deployment.settled().then(() => count('ended'));
      [moment, mended] = ['resumed', true];
      await deployment.request('POST', `${path}/resume`, { retry_failed: true });
      await deployment.settled().then(() => count('ended'));
    };
    await deployment.clock.run(play());
    return { reads, produced };
  }

  test('are as many for 56 batches as for 24, and the counts so far are exact', async () => {
    const [few, many] = [await readsWith(24, {}), await readsWith(56, {})];
    expect(many.reads).toEqual(few.reads);
    expect(many.produced).toEqual([
      [3 * 51, 51],
      [3 * 56, 56],
      [4 * 56 - 5, 5],
      [4 * 56, 0],
    ]);
  });

  test('under retry_until too', async () => {
    const retry_until = { predicate_column: 'ok', max_attempts: 1, on_exhausted: 'return_partial' };
    const [few, many] = [await readsWith(24, { retry_until }), await readsWith(56, { retry_until })];
    expect(many.reads).toEqual(few.reads);
    expect(many.reads['first ended /runs/ID/unresolved']).toBeGreaterThan(0);
  });
});
