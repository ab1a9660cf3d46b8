import { cpSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { InvalidJobError } from '#fanmill';
import { bench, caught, filesIn, gated, judging, models, pluck, REFUSED, seedOf, sorted } from './support/policies.ts';

const PARTIAL = { on_exhausted: 'return_partial' };
const RESUME = { resume: 'always' };
const seed = seedOf(6);
const byThirds = judging((n, attempt) => attempt > n % 3);
const options = { seed, run_config: { buffer_size: 4 } };

describe('a cohort goes on', () => {
  test('under a raised bound, leaving earlier attempts as they were', async () => {
    const { create, asked, out } = await bench(byThirds);
    await caught(create(gated({ max_attempts: 2, max_candidate_records: 10 }), options));
    const attempts = () =>
      filesIn(out, /attempt-0-[01]\//).map((name) => [name, readFileSync(join(out, name), 'utf8')]);
    const [before] = [attempts(), asked()];
    await caught(create(gated({ max_attempts: 3, max_candidate_records: 11 }), { ...options, ...RESUME }));
    expect(asked()).toEqual([]);
    const run = await create(gated({ max_attempts: 3 }), { ...options, ...RESUME });
    expect(asked()).toEqual(['try 2 3', 'try 5 3']);
    expect(run.result).toMatchObject({ status: 'succeeded', warnings: [], usage: { mock: { requests: 12 } } });
    expect(await run.rows()).toMatchObject(seed);
    expect(attempts()).toEqual(before);
  });

  test.each([
    [{ max_attempts: 1 }, /can only be raised/],
    [{ max_candidate_records: 50 }, /can only be raised/],
    [{ sampler_retry_mode: 'resample' }, /sampler_retry_mode: has changed/],
  ])('but not under %j', async (change, message) => {
    const { create } = await bench(byThirds);
    await create(gated({ max_attempts: 2, ...PARTIAL }), options);
    const error = await caught(create(gated({ max_attempts: 2, ...change }), { ...options, ...RESUME }));
    expect([error instanceof InvalidJobError, error.message]).toEqual([true, expect.stringMatching(message)]);
  });

  test('to more rows, which get all of their attempts', async () => {
    const { create, asked } = await bench(byThirds);
    const job = gated({ max_attempts: 2, ...PARTIAL });
    await create(job, { ...options, num_records: 3 });
    asked();
    const run = await create(job, { ...options, ...RESUME });
    expect(asked()).toEqual(['try 3 1', 'try 4 1', 'try 4 2', 'try 5 1', 'try 5 2']);
    expect(pluck(run.result.retry.attempts, 'candidates')).toEqual([6, 4]);
    expect(pluck(await run.rows(), 'n')).toEqual([0, 1, 3, 4]);
    expect(pluck(await run.unresolved(), 'seed_record_id')).toEqual(['r2', 'r5']);
    expect(await (await create(gated({ max_attempts: 3 }), { ...options, ...RESUME })).rows()).toMatchObject(seed);
  });

  test('to more rows only if the candidate bound leaves each of them a first attempt', async () => {
    const { create } = await bench(byThirds);
    const job = gated({ max_candidate_records: 8 });
    await create(job, { ...options, num_records: 3 });
    await expect(create(job, { ...options, ...RESUME })).rejects.toThrow(/is 8, but the stage needs at least 9/);
  });

  test.each([1, 6, 7, 10, 11])('after a stop at call %i, paying for nothing twice', async (calls) => {
    const stop = new AbortController();
    const { create, server, asked, fanmill, out } = await bench((request) => {
      if (server.calls.length === calls) stop.abort();
      return byThirds(request);
    });
    const job = gated({ max_attempts: 3 }, { model_configs: models({ max_parallel_requests: 1 }) });
    // A run that stops before its first accepted row throws.
    const { result } = await create(job, { ...options, signal: stop.signal }).catch((error) => error);
    expect(result).toMatchObject({ status: 'stopped', counts: { rejected: 0, cancelled: result.retry.unresolved } });
    const stopped = await fanmill.open(out);
    const [kept, open] = [pluck(await stopped.rows(), 'id'), pluck(await stopped.unresolved(), 'seed_record_id')];
    expect(sorted([...kept, ...open])).toEqual(pluck(seed, 'id'));

    const run = await fanmill.resume(out);
    expect(await run.rows()).toMatchObject(seed);
    expect([asked().length, run.result.usage.mock.requests]).toEqual([12, 12]);
  });

  test('after a spent budget', async () => {
    const { create, asked } = await bench(byThirds);
    const job = gated({ max_attempts: 3 }, { model_configs: models({ max_parallel_requests: 1 }) });
    const { result } = await create(job, { ...options, budget: { max_total_tokens: 120 } });
    expect(result).toMatchObject({ status: 'stopped', error: { code: 'budget_exceeded' } });
    expect(result.usage.mock.total_tokens).toBeLessThanOrEqual(135);
    expect((await create(job, { ...options, ...RESUME })).result.status).toBe('succeeded');
    expect(asked()).toHaveLength(12);
  });

  test('with its failed slots alone under retry_failed, which may raise max_tokens', async () => {
    const { create, asked, json } = await bench((request) =>
      judging((n) => (n === 1 && request.body.max_tokens < 50 ? REFUSED : n !== 4))(request),
    );
    const job = (max_tokens: number) =>
      gated({ max_attempts: 2, ...PARTIAL }, { model_configs: models({ max_tokens }) });
    expect((await create(job(5), options)).result.counts).toMatchObject({ produced: 4, failed: 1, rejected: 1 });
    asked();
    expect((await create(job(5), { ...options, ...RESUME })).result.terminal_failures).toEqual([]);
    await expect(create(job(50), { ...options, ...RESUME })).rejects.toThrow(/Only --retry-failed may change it/);
    expect(asked()).toEqual([]);

    const again = await create(job(5), { ...options, retry_failed: true });
    expect([asked(), pluck(again.result.terminal_failures, 'seed_record_id')]).toEqual([['try 1 2'], ['r1']]);
    const run = await create(job(50), { ...options, retry_failed: true });
    expect([asked(), await run.failures()]).toEqual([['try 1 2'], []]);
    expect(pluck(await run.rows(), 'n')).toEqual([0, 1, 2, 3, 5]);
    expect(json('metadata.json').retry_failed.at(-1)).toMatchObject({
      changes: [{ from: 5, to: 50 }],
      rows: [{ start: 1, end: 1 }],
    });
  });
});

describe('damage is mended or named, and never used', () => {
  const edit = (from: string | RegExp, to: string) => (file: string) => {
    const text = readFileSync(file, 'latin1');
    expect(text).toMatch(from);
    writeFileSync(file, text.replace(from, to), 'latin1');
  };
  const remove = (file: string) => rmSync(file);
  const cut = (file: string) => truncateSync(file, 20);
  const ACCEPTED = /attempt-0-0\/parts.*accepted/;
  const UNRESOLVED = /attempt-0-1\/parts.*unresolved/;
  const INDEX = /attempt-0-0\/passes.*index/;
  const SEED = /generations.*seed\//;
  const MARKER = /merge\/markers/;
  const PUBLISHED = /^parquet-files/;

  const partialRun = ({ create }, out: string) =>
    create(gated({ max_attempts: 2, ...PARTIAL }), { ...options, num_records: 4, out });
  let original: string;
  let hasRun: Promise<unknown>;
  beforeAll(() => {
    original = mkdtempSync(join(tmpdir(), 'fanmill-'));
    return () => rmSync(original, { recursive: true });
  });

  /** A copy of a run of four slots with one unresolved, and a job that takes it on to the end. */
  async function damagedRun(pattern: RegExp, harm: (file: string) => void) {
    const made = await bench(byThirds);
    await (hasRun ??= partialRun(made, original));
    cpSync(original, made.out, { recursive: true });
    const [name] = filesIn(made.out, pattern);
    const file = join(made.out, name);
    const intact = readFileSync(file);
    harm(file);
    made.asked();
    return {
      ...made,
      name,
      restore: () => writeFileSync(file, intact),
      goOn: (resume: string) => made.create(gated({ max_attempts: 3 }), { ...options, resume }),
    };
  }

  async function expectNamed(attempt: PromiseLike<unknown>, name: string) {
    const error = await caught(attempt);
    expect([error.code, error.message]).toEqual(['damaged_run', expect.stringContaining(name)]);
  }

  test.each([
    ['is missing', remove],
    ['is cut short', cut],
    ['has counts that contradict each other', edit('"accepted":2', '"accepted":3')],
  ])('a state that %s is refused before any call, and if_possible starts a sibling', async (_, harm) => {
    const { goOn, name, out, asked, fanmill } = await damagedRun(/^_work\/state\.json/, harm);
    await expectNamed(goOn('always'), name);
    await expectNamed(fanmill.open(out), name);
    expect(asked()).toEqual([]);
    const sibling = await goOn('if_possible');
    expect([sibling.location, await sibling.rows()]).toMatchObject([`${out}-2`, seed]);
  });

  test.each([
    ['a missing copy of the seed', SEED, remove],
    ['a copy of the seed that is cut short', SEED, cut],
    ['a copy of the seed with an altered row', SEED, edit('["r4",4]', '["r4",7]')],
    ["an attempt's marker that is cut short", /attempt-0-0\/markers/, cut],
  ])('%s fails the run, which goes on once it is restored', async (_, pattern, harm) => {
    const { goOn, name, restore, asked } = await damagedRun(pattern, harm);
    // Not even if_possible pays for every row again because of one file.
    await expectNamed(goOn('if_possible'), name);
    restore();
    expect(await (await goOn('always')).rows()).toMatchObject(seed);
    expect(asked()).toEqual(['try 2 3', 'try 4 1', 'try 4 2', 'try 5 1', 'try 5 2', 'try 5 3']);
  });

  test.each([
    ['a missing accepted part', ACCEPTED, remove],
    ['an accepted part that is cut short', ACCEPTED, cut],
    ["an accepted part with another's slot", ACCEPTED, edit('"position":0', '"position":1')],
    ['an accepted part with a slot past the cohort', ACCEPTED, edit('"position":0', '"position":9')],
    ['an attempt input with a slot that is no whole number', UNRESOLVED, edit('"position":2', '"position":2.5')],
    ['an attempt input with different columns', UNRESOLVED, edit('"n":', '"m":')],
    ["an attempt's index that has lost its parts", INDEX, edit(/\[.+\]/, '[]')],
    ['a marker that is cut short', MARKER, cut],
    ['a marker with a wrong count', MARKER, edit('"rows":3', '"rows":2')],
  ])('%s is mended by the resume, which pays only for its new attempts', async (_, pattern, harm) => {
    const { goOn, out, asked } = await damagedRun(pattern, harm);
    const run = await goOn('if_possible');
    expect([run.location, await run.rows()]).toMatchObject([out, seed]);
    expect(asked()).toEqual(['try 2 3', 'try 4 1', 'try 4 2', 'try 5 1', 'try 5 2', 'try 5 3']);
  });

  test('an accepted part that has lost its spare too is named before any call', async () => {
    const { goOn, out, name, asked } = await damagedRun(ACCEPTED, cut);
    remove(join(out, `${name}.spare`));
    await expectNamed(goOn('always'), name);
    expect(asked()).toEqual([]);
  });

  test.each([
    ['a missing', remove],
    ['a cut', cut],
    ['an altered', edit('r1', 'r7')],
  ])('%s published file costs no row, and a resume makes it again without a call', async (_, harm) => {
    const { fanmill, out, name, asked } = await damagedRun(PUBLISHED, harm);
    expect(pluck(await (await fanmill.open(out)).rows(), 'id')).toEqual(['r0', 'r1', 'r3']);
    await fanmill.resume(out);
    expect([readFileSync(join(out, name)), asked()]).toEqual([readFileSync(join(original, name)), []]);
  });

  test.each(['metadata.json', 'result.json', 'builder_config.json'])(
    'a resume writes a damaged %s again',
    async (file) => {
      const { fanmill, out, asked, json } = await damagedRun(new RegExp(`^${file}`), cut);
      expect((await fanmill.resume(out)).result.counts.produced).toBe(3);
      expect([typeof json(file), asked()]).toEqual(['object', []]);
    },
  );
});
