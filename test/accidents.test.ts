import { linkSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { collect } from '#base';
import { DRAIN } from '#run';
import { StoreError } from '#schema';
import { bench, caught, custom, filesIn, llm, models, pluck, seedOf } from './support/policies.ts';
import { jobOf, REJECTED, VirtualRun } from './support/virtual-run.ts';

const seed = seedOf(6);
const config = (name: string) => ({ model_configs: models(), columns: [llm(name, `${name} {{ n }}`)] });
const settings = { seed_id_column: 'id', run_config: { buffer_size: 2 } };
const job = { ...settings, config: config('a') };
const FIRST = 'parquet-files/batch_00000.parquet';

async function madeRun(made: object = job, options = {}) {
  const run = await bench(undefined, { callbacks: { same: { select: (rows) => rows } } });
  const rows = await (await run.create(made, { seed, ...options })).rows();
  run.asked();
  const path = (pattern: RegExp) => join(run.out, filesIn(run.out, pattern)[0]);
  return { ...run, rows, path };
}

describe('a published file that is saved over in place', () => {
  test.each([
    ['a job', job],
    ['a workflow', { ...settings, stages: [{ name: 'a', config: config('a'), on_success: 'same' }] }],
  ])('of %s loses no row; a resume restores it with no call, and keeps the edit', async (_, made) => {
    const { fanmill, out, rows, asked } = await madeRun(made);
    const intact = readFileSync(join(out, FIRST));
    writeFileSync(join(out, FIRST), 'my edit');
    expect(await (await fanmill.open(out)).rows()).toEqual(rows);

    const { result } = await fanmill.resume(out);
    expect([readFileSync(join(out, FIRST)), asked()]).toEqual([intact, []]);
    expect(result.warnings).toMatchObject([{ code: 'file_edited', count: 1 }]);
    const kept = /kept in (\S+)\./.exec(result.warnings[0].message)![1];
    expect(readFileSync(join(out, kept, FIRST), 'utf8')).toBe('my edit');
  });

  test('is no longer a link to its part, as in format 1, once the run has been resumed', async () => {
    const { fanmill, out, path } = await madeRun();
    rmSync(join(out, FIRST));
    linkSync(path(/parts\/0000000/), join(out, FIRST));
    await fanmill.resume(out);
    expect(statSync(join(out, FIRST)).nlink).toBe(1);
  });
});

describe('a damaged part', () => {
  test('is read from its published file, and restored from it', async () => {
    const { fanmill, out, rows, path, asked } = await madeRun();
    truncateSync(path(/parts\/0000001/), 10);
    expect(await (await fanmill.open(out)).rows()).toEqual(rows);
    const { result } = await fanmill.resume(out);
    expect([result.status, result.warnings, asked()]).toMatchObject(['succeeded', [{ code: 'part_restored' }], []]);
  });

  test('with no second copy costs its own batch alone', async () => {
    const { fanmill, out, path, asked } = await madeRun(job, { num_records: 4 });
    truncateSync(path(/parts\/0000000/), 10);
    rmSync(join(out, FIRST));
    const notices: string[] = [];
    const run = await fanmill.resume(out, { num_records: 6, onNotice: (notice) => notices.push(notice) });
    expect([pluck(await run.rows(), 'n'), asked()]).toEqual([
      [0, 1, 2, 3, 4, 5],
      ['a 0', 'a 1', 'a 4', 'a 5'],
    ]);
    expect(run.result).toMatchObject({
      warnings: [{ code: 'rows_remade', count: 2 }],
      usage: { mock: { requests: 8 } },
    });
    expect(notices).toEqual([expect.stringContaining('made again')]);
  });

  test('of an earlier stage costs the later ones nothing', async () => {
    const stages = [
      { name: 'a', config: config('a') },
      { name: 'b', config: config('b'), sampling_strategy: 'shuffle' },
    ];
    const { fanmill, out, rows, path, asked } = await madeRun({ ...settings, stages });
    for (const file of [path(/0\/rows\/parts\/0000000/), join(out, 'stages/a', FIRST)]) rmSync(file);
    expect([await (await fanmill.resume(out)).rows(), asked()]).toEqual([rows, ['a 0', 'a 1']]);
  });

  test.each([
    ['a marker', /markers\/0000001/, ['a 2', 'a 3']],
    ['an index', /index\.lines/, []],
    ['a profile', /profile\.json/, []],
  ])('has a like in %s, be it cut or removed', async (_, pattern, paid) => {
    for (const harm of [(file: string) => truncateSync(file, 10), rmSync]) {
      const { fanmill, out, rows, path, asked } = await madeRun();
      harm(path(pattern));
      const run = await fanmill.resume(out);
      expect([await run.rows(), asked()]).toEqual([rows, paid]);
      expect(run.result.warnings).toMatchObject(paid.length > 0 ? [{ code: 'rows_remade', count: 2 }] : []);
    }
  });
});

describe('a run that reuses another', () => {
  const stages = ['a', 'b'].map((name) => ({ name, config: config(name) }));

  test('mends its matches, and counts the cells of a batch that is made again once', async () => {
    const { folder, out: reuse_from, create, fanmill, rows, asked } = await madeRun();
    const out = join(folder, 'later');
    await create(job, { seed, out, reuse_from });
    const path = (pattern: RegExp) => join(out, filesIn(out, pattern)[0]);
    for (const file of [path(/matched.*lines/), path(/parts\/0000000/), join(out, FIRST)]) truncateSync(file, 10);
    const run = await fanmill.resume(out);
    expect([await run.rows(), asked()]).toEqual([rows, []]);
    expect(run.result.reuse?.columns).toEqual({ a: { reused: 6, computed: 0 } });
  });

  test("finds damage to a later stage's copy before it pays for an earlier stage", async () => {
    const stopped = { refresh: ['a'], budget: { max_total_tokens: 1 }, run_config: { max_in_flight_tasks: 1 } };
    const { folder, out: reuse_from, create, fanmill, asked } = await madeRun({ ...settings, stages });
    const out = join(folder, 'later');
    await caught(create({ ...settings, stages }, { seed, out, reuse_from, ...stopped }));
    expect(asked().length).toBeLessThan(6);
    truncateSync(join(out, filesIn(out, /reuse\/earlier\/1/)[0]), 10);
    const { result } = await caught(fanmill.resume(out, { budget: { max_total_tokens: 1e6 } }));
    expect([result.error.code, asked()]).toEqual(['damaged_run', []]);
  });
});

describe('a reshape', () => {
  const shaped = (resume: string) => {
    const { config, ...rest } = jobOf({ rows: 6, run_config: { buffer_size: 2 } });
    const reshape = { type: 'filter', when: '{{ 1 / n > 0 }}' };
    return { ...rest, resume, stages: [{ name: 'a', config, reshape }] };
  };
  const cut = async ({ store }: VirtualRun, pattern: RegExp) => {
    const keys = pluck(await collect(store.list('')), 'key').filter((key) => pattern.test(key));
    expect(keys).not.toEqual([]);
    for (const key of keys) await store.put(key, 'cut');
  };

  test('whose list of lost rows is damaged makes it again', async () => {
    const run = new VirtualRun();
    const { counts } = await run.local(shaped('never'));
    const failures = await run.failures();
    await cut(run, /-lost\//);
    expect((await run.local(shaped('always'))).counts).toEqual(counts);
    expect([await run.failures(), failures.length, run.calls.length]).toEqual([failures, 1, 5]);
  });

  test('that was cut short begins again, whatever became of its files', async () => {
    const run = new VirtualRun();
    const put = run.store.put.bind(run.store);
    run.store.put = (key, ...rest) =>
      /reshape.*parts\/0000001/.test(key) ? Promise.reject(new StoreError('full')) : put(key, ...rest);
    await run.local(shaped('never'));
    run.store.put = put;
    await cut(run, /reshape.*markers/);
    expect((await run.local(shaped('always'))).counts).toMatchObject({ produced: 5, failed: 1 });
  });
});

test('a reply that was altered in a journal is asked for again', async () => {
  const run = new VirtualRun();
  const put = run.store.put.bind(run.store);
  run.store.put = (key, ...rest) =>
    key.includes('/parts/') ? Promise.reject(new StoreError('full')) : put(key, ...rest);
  await run.local(jobOf({ rows: 3 }));
  run.store.put = put;
  const [{ key }] = await collect(run.store.list('_work/rounds/0/rows/journals/'));
  await put(key, String((await run.store.get(key))?.body).replace('<text #1>', '<test #1>'));

  await run.local(jobOf({ rows: 3, resume: 'always' }));
  expect(pluck(await run.rows(), 'text')).toEqual(['<text #0>', '<text #1>', '<text #2>']);
  expect(pluck(run.calls, 'row')).toEqual([0, 1, 2, 1]);
});

test.each([
  ['Ctrl-C waits for slow calls in flight', DRAIN, 64],
  ['any other cancel leaves them after a short grace', undefined, 0],
])('%s', async (_, reason, produced) => {
  const stop = new AbortController();
  const run = new VirtualRun(({ row }) => {
    if (row === 63) run.clock.after(100, () => stop.abort(reason));
    return { delayMs: row === null ? 50 : 10_000 };
  });
  const result = await run.local(jobOf({ rows: 200, parallel: 64 }), { signal: stop.signal });
  expect([result.status, result.counts.produced, run.calls.length]).toEqual(['stopped', produced, 64]);
});

test('Ctrl-C ends a long wait for a gateway that refuses everything, and loses no row', async () => {
  const stop = new AbortController();
  const run = new VirtualRun(() => run.requests.length > 20 && { fault: REJECTED });
  const started = run.clock.now();
  run.clock.after(60_000, () => stop.abort(DRAIN));
  const result = await run.local(jobOf({ rows: 50, run_config: { wait_for_provider: '2h' } }), { signal: stop.signal });
  expect(result).toMatchObject({ error: { code: 'cancelled' }, counts: { failed: 0 } });
  expect(run.clock.now() - started).toBeLessThan(90_000);
});

test('a retry replays the replies of a plugin that threw, and asks afresh if it throws on them again', async () => {
  let isMended = false;
  const chatty = {
    type: 'string',
    model_aliases: ['m'],
    async cell(_, { models }) {
      for (const turn of [1, 2, 3]) await models.m.generate(`turn ${turn}`);
      if (!isMended) throw new Error('a bug');
      return 'done';
    },
  };
  const { create, asked } = await bench(undefined, { columns: { chatty } });
  const plugged = { config: { model_configs: models(), columns: [custom('chatty')] }, num_records: 1 };
  const paidBy = (options = {}) =>
    create(plugged, options)
      .catch(() => {})
      .then(() => asked().length);
  const retry = { retry_failed: true };
  expect([await paidBy(), await paidBy(retry), await paidBy(retry)]).toEqual([3, 0, 3]);
  isMended = true;
  expect([await (await create(plugged, retry)).rows(), asked()]).toEqual([[{ chatty: 'done' }], []]);
});

test('a try that finds its batch committed while it read the journals pays for nothing', async () => {
  const [winner, late] = [new VirtualRun(), new VirtualRun()];
  await winner.spread(jobOf({ rows: 3 }));
  const list = late.store.list.bind(late.store);
  late.store.list = async function* (prefix, after) {
    for await (const { key } of winner.store.list('_work/rounds/0/rows/')) {
      if (prefix.includes('/journals/') && /parts|markers/.test(key))
        await late.store.put(key, (await winner.store.get(key))!.body);
    }
    yield* list(prefix, after);
  };
  await late.spread(jobOf({ rows: 3 }));
  expect([await late.rows(), late.calls]).toEqual([await winner.rows(), []]);
});

test('a batch that is made again replaces its altered file, though the run broke off before and after', async () => {
  const run = new VirtualRun();
  const again = jobOf({ rows: 3, resume: 'if_possible' });
  await run.local(again);
  const { store } = run;
  const [put, copy, intact] = [store.put.bind(store), store.copy.bind(store), (await store.get(FIRST))!.body];
  await store.remove(pluck(await collect(store.list('_work/rounds/0/rows/parts/')), 'key'));
  await put(FIRST, Buffer.alloc(intact.length));
  let isDown = false;
  store.put = (key, ...rest) => {
    if (isDown) return Promise.reject(new StoreError('down'));
    isDown = key.includes('/markers/');
    return put(key, ...rest);
  };
  expect((await run.local(again)).status).toBe('stopped');
  store.put = put;
  // The batch's own copy never lands, as if its process had died after the commit.
  store.copy = async () => ((store.copy = copy), true);
  await run.local(again);
  expect((await store.get(FIRST))!.body).toEqual(intact);
});
