import { describe, expect, it } from 'vitest';
import { loadSimulation } from './load.ts';

const { baselineOf, drawSchedule, SCENARIOS, simulate } = await loadSimulation();

const SEEDS = 200;
const SEEDS_PER_TEST = 100;
const [plain] = SCENARIOS;

async function crashEverywhere(scenario, faults = {}, stride = 1) {
  const { points } = await baselineOf(scenario);
  for (let crashAt = 0; crashAt < points; crashAt += stride) {
    await simulate(scenario, 0, { ...faults, crashAt }).catch((cause) => {
      throw new Error(`With a crash at point ${crashAt}: ${cause.message}`, { cause });
    });
  }
  return points;
}

describe('the real steps on a virtual clock', () => {
  it.each(SCENARIOS.filter(({ name }) => /^(plain|workflow), batches of 4|^reusing, plain/.test(name)))(
    'survive a crash before and after every write: $name',
    async (scenario) => {
      expect(await crashEverywhere(scenario)).toBeGreaterThan(50);
    },
  );

  it.each(SCENARIOS.filter(({ name }) => name.startsWith('reshape')))(
    'survive a crash at writes all through a reshape: $name',
    async (scenario) => {
      expect(await crashEverywhere(scenario, {}, process.env.RESHAPE_RUNS ? 1 : 89)).toBeGreaterThan(50);
    },
  );

  it('bill no line twice after a crash at any point around the start of a batch job', async () => {
    const waves = SCENARIOS.find(({ name }) => name.startsWith('waves on openai'));
    const points: string[] = [];
    await simulate(waves, 0, {}, (line) => /process \d+ (before|after|with) /.test(line) && points.push(line));
    const start = points.findIndex((point) => point.includes('POST /v1/batches'));
    expect(start).toBeGreaterThan(3);
    for (let crashAt = start - 3; crashAt <= start + 12; crashAt++) await simulate(waves, 0, { crashAt });
  });

  it.each(Array.from({ length: SEEDS / SEEDS_PER_TEST }, (_, block) => block * SEEDS_PER_TEST))(
    "give the fault-free run's output under a hundred storms from seed %i",
    async (first) => {
      const failed: string[] = [];
      for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
        const { scenario, faults } = drawSchedule(seed);
        await simulate(scenario, seed, faults).catch(() => failed.push(`npm run simulate -- --replay ${seed}`));
      }
      expect(failed).toEqual([]);
    },
  );

  it('do the same things at the same times for the same seed', async () => {
    const faults = { crash: 0.05, duplicate: 0.3, throttle: 0.2, lostReply: 0.05, interruption: 0.5 };
    const [once, again, other] = [
      await simulate(plain, 1, faults),
      await simulate(plain, 1, faults),
      await simulate(plain, 2, faults),
    ];
    expect(again.trace).toBe(once.trace);
    expect(other.trace).not.toBe(once.trace);
  });
});

describe('a planted commit-order bug is caught', () => {
  it('when the marker is written before its part', async () => {
    await expect(crashEverywhere(plain, { planted: 'marker before part' })).rejects.toThrow(/\.part is missing/);
  });

  it('when the journal is dropped before the marker is written', async () => {
    await expect(crashEverywhere(plain, { planted: 'journal dropped before marker' })).rejects.toThrow(
      /paid for again/,
    );
  });
});
