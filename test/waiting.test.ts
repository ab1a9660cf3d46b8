/** Outages and slow models, through whole runs on a virtual clock. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { Fanmill } from '#fanmill';
import type { Fault } from '#models';
import { parseJob } from '#schema';
import { folderWith, startCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';
import { jobOf, VirtualRun } from './support/virtual-run.ts';

const MINUTE = 60_000;
const DOWN: Fault = { kind: 'unavailable', detail: 'HTTP 503' };
const HANG: Fault = { kind: 'timeout', detail: 'no reply within 1 s' };

function downFor(ms: number, fromRequest = 20) {
  const run: VirtualRun = new VirtualRun(({ sentAt }) => {
    const first = run.requests[fromRequest];
    return first && sentAt - first.sentAt < ms && { fault: DOWN };
  });
  return run;
}

describe.each(['local', 'spread'] as const)('with the %s driver', (driver) => {
  test('an outage of 150 s stops the run, unless it may wait', async () => {
    const stopped = await downFor(150_000)[driver](jobOf({ rows: 100 }));
    expect(stopped.error).toMatchObject({ code: 'provider_outage', message: expect.stringMatching(/--wait-for/) });
    const waited = await downFor(150_000)[driver](jobOf({ rows: 100, run_config: { wait_for_provider: '10m' } }));
    expect(waited).toMatchObject({ status: 'succeeded', counts: { produced: 100 } });
  });

  test('calls that time out spend the budget, and both the stop and a warning name the timeout', async () => {
    const run = new VirtualRun(({ row }) => row !== null && { fault: HANG, delayMs: 1000 });
    const job = jobOf({ rows: 100, budget: { max_total_tokens: 300 }, resume: 'if_possible' });
    const result = await run[driver](job);
    expect(result.error).toMatchObject({ code: 'budget_exceeded', message: expect.stringContaining('`timeout`') });
    expect(result.warnings).toMatchObject([{ code: 'timed_out', count: 4, message: expect.stringContaining('$0.41') }]);
    expect((await run[driver](job)).error?.code).toBe('budget_exceeded');
    expect(run.calls).toHaveLength(4);
  });
});

describe('over several Lambda calls', () => {
  const job = jobOf({ rows: 30, run_config: { wait_for_provider: '90m' } });

  test.each([0, 20])('an outage from request %i is waited out', async (from) => {
    const result = await downFor(80 * MINUTE, from).spread(job);
    expect(result).toMatchObject({ status: 'succeeded', counts: { produced: 30 } });
    expect(result.outcomes.length).toBeGreaterThan(8);
  });

  test.each([0, 20])('an outage from request %i that never ends stops the run, and loses no row', async (from) => {
    const run = downFor(Infinity, from);
    expect(await run.spread(job)).toMatchObject({ status: 'stopped', counts: { failed: 0 } });
    expect((run.clock.now() - run.requests[0].sentAt) / MINUTE).toSatisfy((took) => took > 90 && took < 120);
  });

  test('calls of four minutes are each paid for once', async () => {
    const run = new VirtualRun(({ row }) => row !== null && { delayMs: 4 * MINUTE });
    expect(await run.spread(jobOf({ rows: 30 }))).toMatchObject({ status: 'succeeded' });
    expect(run.calls).toHaveLength(30);
  });
});

test.each([
  [90, 90],
  ['90', 90],
  ['10m', 600],
  ['10 min', 600],
  ['1h30m', 5400],
  ['1.5d', 129_600],
])('wait_for_provider: %j is %i seconds, also when stored', (wait_for_provider, seconds) => {
  const job = parseJob(jobOf({ rows: 1, run_config: { wait_for_provider } }));
  expect(parseJob(job).run_config.wait_for_provider).toBe(seconds);
});

test.each(['', 'soon', '10ms', '-5m', -5, true])('wait_for_provider: %j is refused', (wait_for_provider) => {
  expect(() => parseJob(jobOf({ rows: 1, run_config: { wait_for_provider } }))).toThrow(/wait_for_provider.*10m/);
});

test('the flag of a resume rides out what stopped the run, and the terminal shows the wait', async () => {
  let isBlocked = (index: number) => index > 8;
  const server = await startModelServer(({ index }) => (isBlocked(index) ? { status: 511 } : undefined));
  onTestFinished(server.close);
  const providers = [{ name: 'local', endpoint: server.url }];
  const cwd = folderWith({ 'providers.json': { providers } });
  const options = { out: `${cwd}/run`, wait_for_provider: '1s' };
  const { result } = await new Fanmill({ providers }).create(jobOf({ rows: 20 }), options);
  expect(result.error?.code).toBe('network_error');

  const healthCheck = server.requests.length;
  isBlocked = (index) => index > healthCheck;
  const cli = await startCli(['resume', 'run', '--providers', 'providers.json', '--wait-for-provider', '5m'], { cwd });
  onTestFinished(() => void cli.child.kill('SIGKILL'));
  await cli.printed(/Waiting for model "m" of provider "local": HTTP 511.* of at most 5 min/);
  isBlocked = () => false;
  expect(await cli.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('answers again') });
});
