import { describe, expect, test } from 'vitest';
import { CellError } from '#schema';
import { BROKEN, fakeProvider, THROTTLED } from '../../../../test/support/fake-provider.ts';
import { modelConfig, provider } from '../../../../test/support/gateway.ts';
import { overHttp } from '../../../../test/support/over-http.ts';
import type { Fault } from '../contract.ts';

const MINUTE = 60_000;
const HANG: Fault = { kind: 'timeout', detail: 'no reply within 60 s' };
const REJECTED: Fault = { kind: 'rejected', detail: 'HTTP 400' };
const PORTAL: Fault = { kind: 'unavailable', detail: 'HTTP 302', remedy: 'Sign in' };

const codesOf = (errors: Map<number, Error>) => [...new Set([...errors.values()].map((error) => Object(error).code))];

describe.each([BROKEN, THROTTLED, HANG, PORTAL, REJECTED])('a wait for the provider, through $detail', (fault) => {
  function waiting(downMs: number, waitForProviderMs: number) {
    const notices: string[] = [];
    const options = { cap: 8, waitForProviderMs, onNotice: (notice: string) => notices.push(notice) };
    return { notices, ...fakeProvider(({ at }) => at > 200 && at < downMs && fault, options) };
  }

  test('loses no row in an hour, asks seldom, and shows that it waits', async () => {
    const { run, notices, requests } = waiting(60 * MINUTE, 120 * MINUTE);
    const { errors, lastMs } = await run(200);
    expect(errors.size).toBe(0);
    expect(lastMs).toBeLessThan(62 * MINUTE);
    expect(requests.length).toBeLessThan(1200);
    expect(notices[0]).toMatch(/^Waiting for model "m" of provider "local": .+, for \d+ \w+ of at most 2 h\.$/);
    expect(notices.length).toBeGreaterThan(40);
    expect(notices.length).toBeLessThan(64);
    expect(notices.at(-1)).toMatch(/answers again/);
  });

  test('ends in a stop when its time is up', async () => {
    const { run, elapsed } = waiting(Infinity, 20 * MINUTE);
    const { errors } = await run(200);
    expect([...errors.values()].filter((error) => error instanceof CellError)).toEqual([]);
    expect(elapsed()).toBeGreaterThan(20 * MINUTE);
    expect(elapsed()).toBeLessThan(24 * MINUTE);
  });
});

test('no wait applies to a network that has never worked, or to a wrong key', async () => {
  for (const fault of [PORTAL, { kind: 'auth', detail: 'HTTP 401' } as const]) {
    const fake = fakeProvider(() => fault, { waitForProviderMs: 60 * MINUTE });
    await expect(fake.clock.run(fake.healthCheck('text'))).rejects.toThrow(fault.detail);
    expect(fake.elapsed()).toBeLessThan(1000);
  }
});

test('a model that is still loading is waited for with no setting', async () => {
  const body = { error: { code: 503, message: 'Loading model', type: 'unavailable_error' } };
  const exchange = await (await overHttp()).send({ status: 503, body });
  const notices: string[] = [];
  const fake = fakeProvider(({ at }) => at < 8 * MINUTE && !exchange.ok && exchange.fault, {
    onNotice: (notice) => notices.push(notice),
  });
  await fake.clock.run(fake.healthCheck('text'));
  expect(fake.elapsed()).toBeGreaterThan(8 * MINUTE);
  expect(notices[0]).toContain('it is still loading');
});

test('a health check that hears nothing says so', async () => {
  const notices: string[] = [];
  const fake = fakeProvider(undefined, { latencyMs: 3 * MINUTE, onNotice: (notice) => notices.push(notice) });
  await fake.clock.run(fake.healthCheck('text'));
  expect(notices).toEqual([expect.stringContaining('no reply to a test request after 30 s')]);
});

describe('timeouts', () => {
  test.each([
    [1, 0, 48],
    [4, 0, 48],
    [4, 500, 48],
    [64, 0, 200],
  ])('stop the run when most calls have one (%i at once, from row %i)', async (cap, from, most) => {
    const fake = fakeProvider(({ row }) => row !== null && row >= from && row % 10 !== 9 && HANG, { cap });
    const { errors } = await fake.run(1000);
    expect(codesOf(errors)).toContain('timeout');
    expect(fake.usage.m.timed_out?.requests).toBeLessThan(most);
  });

  test.each<[string, Parameters<typeof fakeProvider>[0]]>([
    ['every call in flight at one moment', ({ at }) => at > 100 && at < 1000 && HANG],
    ['a dozen long rows side by side', ({ row }) => row !== null && row >= 100 && row < 112 && HANG],
    ['one row in twenty', ({ row }) => row !== null && row % 20 === 0 && HANG],
    ['one call in five', ({ chance }) => chance < 0.2 && HANG],
  ])("don't stop it for %s", async (_, judge) => {
    const { errors } = await fakeProvider(judge, { cap: 16 }).run(2000);
    expect([...errors.values()].filter((error) => !(error instanceof CellError))).toEqual([]);
  });

  test('are given a likely price, apart from the figures that the provider gave', async () => {
    const models = { m: { input_usd_per_million_tokens: 1000, output_usd_per_million_tokens: 2000 } };
    const fake = fakeProvider(({ at }) => at === 0 && HANG, {
      models: [modelConfig({ max_tokens: 500 })],
      providers: [provider({ models })],
    });
    await fake.run(1);
    expect(fake.usage.m).toMatchObject({ total_tokens: 100, timed_out: { requests: 1, tokens: 506, cost_usd: 1.006 } });
  });
});

describe('rejections', () => {
  test('that pass within a moment lose no row', async () => {
    const { errors } = await fakeProvider(({ at }) => at > 200 && at < 1000 && REJECTED, { cap: 8 }).run(200);
    expect(errors.size).toBe(0);
  });

  test("are the rows' own on a model that takes no test request", async () => {
    const models = [modelConfig({}, { skip_health_check: true })];
    const fake = fakeProvider(({ row }) => (row === null || row < 20 || row % 7 === 0) && REJECTED, { models });
    const { errors } = await fake.run(100);
    expect([...errors.values()]).toMatchObject(Array(32).fill({ kind: 'provider_rejected' }));
  });
});
