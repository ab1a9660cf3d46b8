import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { randomAt, range } from '#base';
import { Fanmill } from '#fanmill';
import type { Fault } from '#models';
import { StoreError, totalUsage } from '#schema';
import { MemoryStore, type Store } from '#store';
import { startMoto } from './cloud/harness/moto.ts';
import { lacks } from './cloud/harness/tools.ts';
import { folderWith } from './support/cli.ts';
import { type ScriptedReply, startModelServer } from './support/model-server.ts';
import { jobOf, REJECTED, textColumn, VirtualRun } from './support/virtual-run.ts';

const UNAVAILABLE: Fault = { kind: 'unavailable', detail: 'HTTP 500' };
const everyRow =
  (fault: Fault) =>
  ({ row }: { row: number | null }) =>
    row !== null && { fault };

afterEach(() => vi.unstubAllEnvs());

describe('early shutdown', () => {
  test.each([
    ['local', 1000, 8, REJECTED],
    ['local', 3, 8, REJECTED],
    ['local', 1000, 8, UNAVAILABLE],
    ['spread', 1000, 512, REJECTED],
    ['spread', 2, 8, REJECTED],
    ['spread', 4, 100, REJECTED],
  ] as const)(
    'stops a run in which every row fails (%s, batches of %i, %i at once, %j)',
    async (driver, buffer_size, parallel, fault) => {
      const [run, rows] = [new VirtualRun(everyRow(fault)), buffer_size === 1000 ? 2000 : 600];
      const result = await run[driver](jobOf({ rows, parallel, run_config: { buffer_size } }));
      expect(result).toMatchObject({ status: 'stopped', early_shutdown: true, error: { code: 'early_shutdown' } });
      expect(run.calls.length).toBeLessThan(500);
      const called = new Set(run.calls.map(({ row }) => row));
      const failures = await run.failures();
      expect(failures.filter(({ source_row_index }) => !called.has(source_row_index))).toEqual([]);
      expect(result.counts).toMatchObject({ produced: 0, failed: failures.length, cancelled: rows - failures.length });
    },
  );

  test.each([REJECTED, UNAVAILABLE])(
    'leaves alone a run in which one row in ten fails, and fast (%j)',
    async (fault) => {
      const run = new VirtualRun(({ row }) =>
        row !== null && row % 10 === 3 ? { fault, delayMs: 1 } : { delayMs: 2000 },
      );
      const result = await run.local(jobOf({ rows: 1000, parallel: 500 }));
      expect(result).toMatchObject({
        status: 'partial',
        early_shutdown: false,
        counts: { produced: 900, failed: 100 },
      });
    },
  );

  test.each(['local', 'spread'] as const)(
    'honours explicit settings across small batches, and can be resumed (%s)',
    async (driver) => {
      const run = new VirtualRun(({ row }) => row !== null && row % 4 === 0 && { fault: REJECTED });
      const run_config = { buffer_size: 4, shutdown_error_rate: 0.2, shutdown_error_window: 20 };
      const stopped = await run[driver](jobOf({ rows: 200, run_config }));
      expect(stopped.early_shutdown).toBe(true);
      expect(stopped.counts.cancelled).toBeGreaterThan(150);
      const regardless = { ...run_config, disable_early_shutdown: true };
      const resumed = await run[driver](jobOf({ rows: 200, run_config: regardless, resume: 'always' }));
      expect(resumed).toMatchObject({ early_shutdown: false, counts: { produced: 150, failed: 50 } });
      expect(run.calls).toHaveLength(200);
    },
  );
});

describe.each([
  ['auth', { status: 401, code: 'invalid_api_key' }],
  ['unknown_model', { status: 404, code: 'model_not_found' }],
  ['quota_exhausted', { status: 429, code: 'insufficient_quota' }],
])('%s', (code, refusal) => {
  test.each([0, 21])('from request %i on stops the run, loses no row, and can be resumed', async (from) => {
    const server = await startModelServer(({ index }) => (index >= from ? refusal : undefined));
    onTestFinished(server.close);
    const [fanmill, out] = [new Fanmill({ providers: [server.provider] }), folderWith()];
    const { result } = await fanmill.create(jobOf({ rows: 60 }), { out }).catch((error) => error);
    const produced = Math.max(0, from - 1);
    expect(result).toMatchObject({
      status: 'stopped',
      error: { code, message: expect.stringMatching(/^Provider "local" .*model "m"/) },
      counts: { produced, failed: 0, cancelled: 60 - produced },
      terminal_failures: [],
    });
    expect(server.requests.length).toBeLessThan(from + 30);

    server.handler = () => {};
    server.requests.length = 0;
    expect((await fanmill.resume(out)).result.status).toBe('succeeded');
    expect(server.calls).toHaveLength(60 - produced);
  });
});

describe.each([
  ['local', 8],
  ['spread', 40],
] as const)('a budget (%s, %i at once)', (driver, parallel) => {
  // A call takes 100 tokens, which cost one cent.
  test.each([
    ['max_total_tokens', 100],
    ['max_cost_usd', 0.01],
  ])('%s is passed by no more than the calls in flight, and covers the whole run', async (field, perCall) => {
    const run = new VirtualRun(({ row }) => ({ delayMs: 20 + (((row ?? 0) * 7) % 90) }));
    const within = (calls: number) =>
      run[driver](
        jobOf({
          rows: 400,
          parallel,
          budget: { [field]: calls * perCall },
          run_config: { buffer_size: 4 },
          resume: 'if_possible',
        }),
      );
    for (const calls of [100, 100, 250]) {
      const { error, counts, usage } = await within(calls);
      expect([error?.code, error?.message]).toEqual(['budget_exceeded', expect.stringContaining(field)]);
      expect(run.calls.length).toBeGreaterThanOrEqual(calls);
      expect(run.calls.length).toBeLessThanOrEqual(calls + parallel);
      expect([counts.produced, counts.failed, totalUsage(usage).total_tokens]).toEqual([
        run.calls.length,
        0,
        100 * run.calls.length,
      ]);
    }
    expect([(await within(401)).status, run.calls.length]).toEqual(['succeeded', 400]);
  });

  test('that replies without token counts would make meaningless stops the run', async () => {
    const run = new VirtualRun(() => ({ noUsage: true }));
    const { error } = await run[driver](jobOf({ rows: 400, parallel, budget: { max_total_tokens: 1e6 } }));
    expect(error?.message).toContain('no token counts');
  });
});

test('with one reply in five a 429, a 5xx, a reset, a hang or half a body, no row is lost', async () => {
  const faults: ScriptedReply[] = [
    { status: 429 },
    { status: 500 },
    { status: 503 },
    { fault: 'reset' },
    { fault: 'hang' },
    { fault: 'cut' },
  ];
  const random = randomAt([5, 5], 0);
  const server = await startModelServer(() => faults[Math.floor(random() * faults.length * 5)]);
  onTestFinished(server.close);
  const job = jobOf({ rows: 300, parallel: 64, parameters: { timeout: 1 }, run_config: { buffer_size: 70 } });
  const run = await new Fanmill({ providers: [server.provider] }).create(job, { out: folderWith() });
  expect(run.result.status).toBe('succeeded');
  expect((await run.rows()).map(({ text }) => text)).toEqual(Array.from(range(0, 300), (n) => `Reply to: text #${n}`));
  expect(server.calls.length).toBeGreaterThan(340);
});

/** A disk with room for this many writes, each line of a journal being one. */
function diskOf(store: MemoryStore, room: { writes: number }): Store {
  const take = () => {
    if (room.writes-- <= 0) throw new StoreError('Could not write: ENOSPC: no space left on device');
  };
  const openLog = (key: string) => {
    let text = '';
    const append = (line: string) => (take(), void store.put(key, (text += `${line}\n`)));
    return { append, flush: async () => {}, close() {} };
  };
  return new Proxy(store, {
    get(target, name: 'put' | 'putStream' | 'copy' | 'openLog' | 'location') {
      if (name === 'openLog') return openLog;
      if (name === 'location') return target.location;
      const method = (target[name] as (...given: unknown[]) => unknown)?.bind(target);
      return /^(put|copy)/.test(name) ? async (...given: unknown[]) => (take(), method(...given)) : method;
    },
  });
}

test('a disk that fills at any write stops the run with the cause, and it resumes whole', async () => {
  const asked = { name: 'asked', column_type: 'custom', generator_function: 'ask' };
  const job = jobOf({
    rows: 7,
    parallel: 2,
    columns: [textColumn('text'), asked],
    run_config: { buffer_size: 3 },
    resume: 'if_possible',
  });
  const start = (writes: number) => {
    const [run, room] = [new VirtualRun(({ prompt }) => prompt === 'text #4' && { fault: REJECTED }), { writes }];
    run.store = diskOf(new MemoryStore('run'), room);
    run.plugins = {
      columns: {
        ask: {
          type: 'string',
          required_columns: ['text'],
          model_aliases: ['a'],
          cell: ({ n }, { models }) => models.a.generate(`ask #${Number(n)}`),
        },
      },
    };
    return { run, room };
  };
  const roomy = start(1000);
  await roomy.run.local(job);
  const expected = [await roomy.run.rows(), await roomy.run.failures()];
  expect(1000 - roomy.room.writes).toBeGreaterThan(40);

  for (const writes of range(0, 1000 - roomy.room.writes)) {
    const { run, room } = start(writes);
    // Before the run has been recorded there is no result to give.
    const { error, counts } = await run.local(job).catch((thrown) => ({ error: thrown, counts: null }));
    expect(error, `write ${writes}`).toMatchObject({
      code: 'store_unavailable',
      message: expect.stringContaining('ENOSPC'),
    });
    expect(counts?.failed ?? 0).toBeLessThanOrEqual(1);
    room.writes = Infinity;
    expect(await run.local(job), `write ${writes}`).toMatchObject({ status: 'partial', error: null });
    expect([await run.rows(), await run.failures()], `write ${writes}`).toEqual(expected);
    // A rejection costs nothing, and is written down only once another call has been answered.
    const paidIn = ({ calls }: VirtualRun) => calls.filter(({ prompt }) => prompt !== 'text #4').length;
    expect(paidIn(run), `write ${writes}`).toBeLessThanOrEqual(paidIn(roomy.run) + 3);
    expect(run.calls.length - paidIn(run)).toBeLessThanOrEqual(2);
  }
});

test('a store that goes away in the middle of a retry leaves the counts of what was committed', async () => {
  const run = new VirtualRun(({ row }) => row !== null && row % 3 === 1 && { fault: REJECTED });
  const job = jobOf({ rows: 9, run_config: { buffer_size: 3, max_concurrent_row_groups: 1 } });
  await run.local(job);
  const { store } = run;
  run.script = ({ row }) => {
    if (row !== 7) return;
    for (const method of ['get', 'put'] as const) vi.spyOn(store, method).mockRejectedValue(new StoreError('Gone'));
  };
  expect(await run.local(job, { retryFailed: true })).toMatchObject({
    error: { code: 'store_unavailable' },
    counts: { requested: 9, produced: 8, failed: 1, cancelled: 0 },
    losses: [{ column: 'text', count: 1 }],
    usage: { m: { requests: 9 } },
  });
});

test.skipIf(lacks('moto'))(
  'an S3 store that goes away stops the run with the cause, and it resumes whole',
  async () => {
    const moto = await startMoto();
    onTestFinished(() => moto.stop());
    await fetch(`${moto.url}/runs`, { method: 'PUT' });
    vi.stubEnv('AWS_ENDPOINT_URL', moto.url);
    let isDown = false;
    moto.intercept((_request, next) => (isDown ? { status: 0, breakAfter: 0 } : next()));
    const server = await startModelServer(
      ({ prompt, repeat }) => void (isDown ||= prompt === 'text #12' && repeat === 0),
    );
    onTestFinished(server.close);
    const fanmill = new Fanmill({ providers: [server.provider] });
    const job = jobOf({ rows: 30, run_config: { buffer_size: 5, max_concurrent_row_groups: 1 } });

    const { result } = await fanmill.create(job, { out: 's3://runs/one' }).catch((error) => error);
    expect(result).toMatchObject({
      status: 'stopped',
      error: { code: 'store_unavailable', message: expect.stringContaining('s3://runs/one') },
      counts: { requested: 30, produced: 10, failed: 0, cancelled: 20 },
      usage: { m: { requests: 15 } },
    });
    isDown = false;
    const resumed = await fanmill.resume('s3://runs/one');
    expect((await resumed.rows()).map(({ n }) => n)).toEqual([...range(0, 30)]);
    expect(server.calls).toHaveLength(35);
  },
);
