import { describe, expect, test } from 'vitest';
import { sleep } from '#base';
import { Interrupted, StoreError } from '#schema';
import { type FakeRequest, fakeProvider, THROTTLED } from '../../../../test/support/fake-provider.ts';
import { modelConfig, provider } from '../../../../test/support/gateway.ts';

const peak = (requests: FakeRequest[]) => Math.max(...requests.map(({ busy }) => busy + 1));
const busiestMinute = (requests: FakeRequest[]) =>
  Math.max(...requests.map((first) => requests.filter(({ at }) => at >= first.at && at <= first.at + 60_000).length));

describe('slots', () => {
  test('aliases of one model share the smallest cap, and another model has its own', async () => {
    const models = [
      modelConfig({ max_parallel_requests: 9 }),
      modelConfig({ max_parallel_requests: 3 }, { alias: 'judge' }),
      modelConfig({ max_parallel_requests: 2 }, { alias: 'other', model: 'n' }),
    ];
    const fake = fakeProvider(undefined, { models });
    await fake.run(90, (row) => models[row % 3].alias);
    expect(peak(fake.requests)).toBe(5);
  });

  test('the lowest priority goes first, and equals go in order of arrival', async () => {
    const fake = fakeProvider(undefined, { cap: 1 });
    await fake.clock.run(Promise.all([9, 5, 1, 5, 0].map((priority, row) => fake.row(row, { priority }))));
    expect(fake.requests.map(({ row }) => row)).toEqual([0, 4, 2, 1, 3]);
  });

  test.each([
    [3, 3],
    [20, 1],
  ])('one lane of %i gets %i of 10 slots, and all of them once it is alone', async (lanes, share) => {
    const fake = fakeProvider(undefined, { cap: 10 });
    fake.gateway.setLanes(lanes);
    fake.clock.after(300, () => fake.gateway.setLanes(1));
    await fake.run(100);
    expect(peak(fake.requests.filter(({ at }) => at < 300))).toBe(share);
    expect(peak(fake.requests)).toBe(10);
  });

  test('the hooks run with the slot held, and what they throw ends the call and frees it', async () => {
    const fake = fakeProvider(undefined, { cap: 1 });
    const events: string[] = [];
    const fail = (event: string) => {
      events.push(event);
      throw new Error(event);
    };
    const outcomes = await fake.clock.run(
      Promise.allSettled([
        fake.row(0, { beforeSend: () => sleep(fake.clock, 500).then(() => fail('before')) }),
        fake.row(1, { onOutcome: () => fail('outcome') }),
        fake.row(2, { beforeSend: () => void events.push('next') }),
      ]),
    );
    expect(events).toEqual(['before', 'outcome', 'next']);
    expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected', 'fulfilled']);
    expect(fake.requests.map(({ row }) => row)).toEqual([1, 2]);
  });

  test('stopping interrupts the queue and lets the call in flight finish', async () => {
    const fake = fakeProvider(undefined, { cap: 1 });
    const stopping = new AbortController();
    fake.clock.after(10, () => stopping.abort());
    const calls = [fake.row(0, { stop: stopping.signal }), fake.row(1, { stop: stopping.signal }), fake.row(2)];
    expect(await fake.clock.run(Promise.allSettled(calls))).toMatchObject([
      { status: 'fulfilled' },
      { reason: expect.any(Interrupted) },
      { status: 'fulfilled' },
    ]);
    expect(fake.requests).toHaveLength(2);
  });
});

describe('limits per minute', () => {
  test.each([1, 4])(
    "a provider's requests are kept within the limit over all models, in 1 lane of %i",
    async (lanes) => {
      const models = [modelConfig(), modelConfig({}, { alias: 'other', model: 'n' })];
      const fake = fakeProvider(undefined, { models, providers: [provider({ requests_per_minute: 120 })] });
      fake.gateway.setLanes(lanes);
      const { lastMs } = await fake.run(360, (row) => models[row % 2].alias);
      expect(busiestMinute(fake.requests)).toBe(120 / lanes);
      expect(lastMs).toBeLessThan(185_000 * lanes);
      expect(fake.requests.map(({ row }) => row)).toEqual([...fake.requests.keys()]);
    },
  );

  test('a fresh gateway spreads its requests, so a string of short runs keeps to the limit too', async () => {
    const fake = fakeProvider(undefined, { providers: [provider({ models: { m: { requests_per_minute: 60 } } })] });
    await fake.run(4);
    expect(fake.requests.map(({ at }) => at)).toEqual([0, 1000, 2000, 3000]);
  });

  test('tokens are reserved by max_tokens and settled by what was used', async () => {
    const fake = fakeProvider(undefined, {
      models: [modelConfig({ max_parallel_requests: 64, max_tokens: 1000 })],
      providers: [provider({ models: { m: { tokens_per_minute: 20_000 } } })],
      latencyMs: 2000,
    });
    const { lastMs } = await fake.run(600);
    expect(busiestMinute(fake.requests) * 100).toBeLessThanOrEqual(20_000);
    expect(lastMs).toBeLessThan(1.4 * 180_000);
  });

  test('a request larger than the limit goes alone', async () => {
    const fake = fakeProvider(undefined, { providers: [provider({ tokens_per_minute: 150 })] });
    expect((await fake.run(3)).errors.size).toBe(0);
    expect(busiestMinute(fake.requests)).toBe(1);
  });

  test('a run sends nothing without a share, and fails rather than waits when its share cannot be renewed', async () => {
    const outage = new StoreError('No answer.');
    const claim = async (wants: ReadonlyMap<string, number>) => {
      if (fake.elapsed() >= 10_000) throw outage;
      return new Map([...wants.keys()].map((limit) => [limit, fake.elapsed() < 4_000 ? 0 : 0.5]));
    };
    const providers = [provider({ requests_per_minute: 120 })];
    const fake = fakeProvider(undefined, { providers, sharedLimits: { goodForMs: 6_000, claim } });
    const { errors } = await fake.run(30);
    expect([fake.requests[0].at, fake.requests.at(-1).at, fake.requests.length]).toEqual([4_000, 13_000, 11]);
    expect([...errors.values()]).toEqual(Array(19).fill(outage));
  });

  test('retries and probes count against the limit', async () => {
    const fake = fakeProvider(({ row }) => row === 0 && THROTTLED, {
      providers: [provider({ requests_per_minute: 20 })],
    });
    expect([...(await fake.run(2)).errors.keys()]).toEqual([0]);
    expect(busiestMinute(fake.requests)).toBeLessThanOrEqual(20);
  });
});

describe('adaptive concurrency', () => {
  test.each([undefined, 1000])(
    'finds a capacity of 16 under a cap of 256, with Retry-After %s',
    async (retryAfterMs) => {
      const fake = fakeProvider(({ busy }) => busy >= 16 && { ...THROTTLED, retryAfterMs }, { cap: 256 });
      const { errors, lastMs } = await fake.run(3000);
      expect(errors.size).toBe(0);
      expect((3000 * 50) / 16 / lastMs).toBeGreaterThan(retryAfterMs ? 0.8 : 0.9);
      expect(fake.usage.m.throttled_requests).toBeLessThan(900);
    },
  );

  test.each([
    [0.05, 2, 600],
    [0.05, 64, 6000],
    [0.05, 256, 6000],
    [0.2, 64, 6000],
  ])('is not slowed by a share %f of random 429s at a cap of %i', async (share, cap, calls) => {
    const { errors, lastMs } = await fakeProvider(({ chance }) => chance < share && THROTTLED, { cap }).run(calls);
    expect(errors.size).toBe(0);
    expect(lastMs / ((calls * 50) / cap)).toBeLessThan(1.5);
  });

  test('does not take a capacity for noise when refusals are as slow as answers', async () => {
    const fake = fakeProvider(({ busy }) => busy >= 16 && THROTTLED, { cap: 256, refusalMs: 50 });
    expect((await fake.run(1500)).errors.size).toBe(0);
    expect(fake.usage.m.throttled_requests).toBeLessThan(750);
  });

  test('returns to the cap after a spell of throttling', async () => {
    const fake = fakeProvider(({ at }) => at > 200 && at < 5000 && THROTTLED);
    const { errors, lastMs } = await fake.run(3000);
    expect(errors.size).toBe(0);
    expect(lastMs).toBeLessThan(5000 + 2 * ((3000 * 50) / 64));
  });

  test('honours an explicit factor, step, run of successes and cooldown', async () => {
    const admission = {
      multiplicative_decrease_factor: 0.5,
      additive_increase_step: 2,
      successes_until_increase: 40,
      cooldown_seconds: 3,
    };
    const fake = fakeProvider(({ at }) => at === 0 && THROTTLED, { cap: 8, admission });
    await fake.run(200);
    const later = fake.requests.slice(8);
    expect(later[0].at).toBe(3002);
    expect([peak(later.slice(0, 40)), peak(later.slice(0, 80)), peak(later)]).toEqual([4, 6, 8]);
  });

  test('climbs evenly over the startup ramp', async () => {
    const fake = fakeProvider(undefined, { cap: 5, latencyMs: 60_000, admission: { startup_ramp_seconds: 8 } });
    await fake.run(5);
    expect(fake.requests.map(({ at }) => at)).toEqual([0, 2000, 4000, 6000, 8000]);
  });
});
