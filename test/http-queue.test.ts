import { describe, expect, it } from 'vitest';
import { collect, randomAt, randomKey } from '#base';
import { openRun, runLocally } from '#run';
import { StoreError } from '#schema';
import { type Driver, type Execution, executionName, type ExecutionState, Service } from '#service';
import { FolderStore, type Store } from '#store';
import { folderWith } from './support/cli.ts';
import { runtimeWith } from './support/serving.ts';

const JOB = 'columns: [{name: twice, column_type: expression, expr: "{{ n * 2 }}", dtype: int}]';
const ABORTED = { code: 'interrupted', message: 'It was aborted.' } as const;

/** A deployment on a real folder. Each call gets a service of its own, as each Lambda does, and runs go when the test says. */
function deployment(max_runs: number, wrap = (store: Store) => store) {
  const store = new FolderStore(folderWith());
  let skew = 0;
  const runtime = runtimeWith();
  const clock = { ...runtime.clock, now: () => Date.now() + skew };
  const states = new Map<string, ExecutionState>();
  const running: Execution[] = [];
  const seen = { peak: 0, reported: [] as unknown[], refusing: false };
  const driver: Driver = {
    async start(execution) {
      if (seen.refusing) throw new Error('access denied');
      if (states.has(executionName(execution))) return;
      states.set(executionName(execution), 'running');
      seen.peak = Math.max(seen.peak, running.push(execution));
    },
    state: async (execution) => states.get(executionName(execution)) ?? 'absent',
  };
  const service = () =>
    new Service({
      store: wrap(store),
      runtime: { ...runtime, clock },
      driver,
      links: { download: async (key) => key, upload: async (key) => key },
      ceilings: { max_rows: 1_000, max_runs },
      seedPrefixes: [],
      timeLimitMs: 10_000,
      report: (error) => seen.reported.push(error),
    });
  const folderOf = (id: string) => openRun(store.child(`runs/${id}`));
  const end = (execution: Execution) => {
    running.splice(running.indexOf(execution), 1);
    states.set(executionName(execution), { ended: ABORTED });
  };
  return {
    store,
    service,
    running,
    seen,
    end,
    folderOf,
    skip: (ms: number) => (skew += ms),
    put: async (key: string, content: string) => {
      await store.put(key, content);
      return { key, tag: (await store.stat(key))!.tag, version: content };
    },
    get: async (path: string, method = 'GET') => (await service().app.request(path, { method })).json(),
    complete: async (execution: Execution) => {
      const folder = await folderOf(execution.run_id);
      const { job, token } = await folder.invocation();
      await runLocally(folder.store, job, runtime, { token });
      end(execution);
    },
  };
}

describe('the inbox', () => {
  it('gives a hundred files, each reported twice, a run each, three at a time', async () => {
    const { put, service, running, complete, seen, folderOf, store } = deployment(3);
    await put('inbox/sums/job.yaml', JOB);
    const numbers = Array.from({ length: 100 }, (_, n) => n);
    const uploads = await Promise.all(numbers.map((n) => put(`inbox/sums/${n}.csv`, `n\n${n}\n`)));
    const ids = await Promise.all([...uploads, ...uploads].map((upload) => service().uploaded(upload)));
    expect(ids.slice(100)).toEqual(ids.slice(0, 100));
    expect(new Set(ids).size).toBe(100);

    while (running.length > 0) {
      await Promise.all(
        running.slice().map(async (execution) => {
          await complete(execution);
          await service().executionEnded(execution, ABORTED);
        }),
      );
    }
    const rows = await Promise.all(numbers.map(async (n) => collect((await folderOf(ids[n]!)).rows())));
    expect(rows.flat(2)).toEqual(numbers.map((n) => ({ n, twice: n * 2 })));
    expect([seen.peak, seen.reported, await collect(store.list('control/tickets/'))]).toEqual([3, [], []]);
  });

  it('runs each version of an overwritten file on its own rows', async () => {
    const { put, service, running, complete, folderOf, get } = deployment(5);
    await put('inbox/sums/job.yaml', JOB);
    const first = await service().uploaded(await put('inbox/sums/a*.csv', 'n\n1\n'));
    const missed = await put('inbox/sums/a*.csv', 'n\n22\n');
    const last = await service().uploaded(await put('inbox/sums/a*.csv', 'n\n333\n'));
    await Promise.all(running.slice().map(complete));
    const rows = await Promise.all([first, last].map(async (id) => collect((await folderOf(id!)).rows())));
    expect(rows.flat(2).map(({ n }) => n)).toEqual([1, 333]);
    expect((await get(`/runs/${await service().uploaded(missed)}`)).error.message).toMatch(/overwritten/);
  });

  it("keeps a standing job's way of reading its seed, in a workflow too", async () => {
    const { put, service, running, complete, folderOf } = deployment(1);
    const seed_config = { source: { read_options: { text_columns: ['n'] } }, selection_strategy: { start: 1, end: 1 } };
    const columns = [{ name: 'x', column_type: 'expression', expr: '{{ n }}' }];
    const stages = [{ name: 'one', config: { data_designer: { seed_config, columns } } }];
    await put('inbox/codes/job.json', JSON.stringify({ stages }));
    const id = await service().uploaded(await put('inbox/codes/a.csv', 'n\n1\n2\n'));
    await complete(running[0]!);
    expect((await collect((await folderOf(id!)).rows())).flat()).toEqual([{ n: '2', x: '2' }]);
  });

  it('gives the file to a first stage that only reshapes', async () => {
    const { put, service, running, complete, folderOf } = deployment(1);
    const stages = [{ name: 'distinct', reshape: { type: 'dedup', columns: 'n' } }];
    await put('inbox/codes/job.json', JSON.stringify({ stages }));
    const id = await service().uploaded(await put('inbox/codes/a.csv', 'n\n1\n1\n2\n'));
    await Promise.all(running.slice().map(complete));
    expect((await collect((await folderOf(id!)).rows())).flat()).toEqual([{ n: 1 }, { n: 2 }]);
  });

  it.each([
    [{}, /no job\.yaml/],
    [{ 'job.yaml': 'columns: [' }, /job\.yaml:1/],
    [{ 'job.yaml': JOB, 'job.json': '{}' }, /more than one job file/],
    [{ 'job.yaml': `${JOB}\nnum_records: 1001` }, /ceiling/],
  ])('leaves a failed run that says why, beside %j', async (files, why) => {
    const { put, service, get, running } = deployment(1);
    for (const [name, content] of Object.entries(files)) await put(`inbox/sums/${name}`, content);
    const upload = await put('inbox/sums/a.csv', 'n\n1\n');
    await Promise.all([service().uploaded(upload), service().uploaded(upload)]);
    const error = { code: 'invalid_job', message: expect.stringMatching(why) };
    expect((await get('/runs')).runs).toMatchObject([{ source: upload.key, status: 'failed', error }]);
    const [{ run_id }] = (await get('/runs')).runs;
    expect((await get(`/runs/${run_id}/resume`, 'POST')).error.message).toMatch(/upload the file again/);
    expect(running).toEqual([]);
  });

  it('starts nothing for a job file, a hidden file, a folder or our own output', async () => {
    const { service, get } = deployment(1);
    for (const key of ['inbox/a/job.yaml', 'inbox/a/.DS_Store', 'inbox/a/', 'runs/1/inbox/a.csv', 'uploads/1/a.csv']) {
      expect(await service().uploaded({ key, tag: '', version: '' })).toBeNull();
    }
    expect((await get('/runs')).runs).toEqual([]);
  });
});

describe('a run never says "running" for ever', () => {
  async function twoRuns() {
    const place = deployment(1);
    await place.put('inbox/sums/job.yaml', JOB);
    const start = async (name: string) => place.service().uploaded(await place.put(`inbox/sums/${name}`, 'n\n1\n'));
    return { ...place, first: (await start('a.csv'))!, second: (await start('b.csv'))! };
  }

  it.each(['the event', 'the sweep', 'asking for it', 'asking for the next'])('when told by %s', async (way) => {
    const { first, second, running, end, service, get, folderOf } = await twoRuns();
    const execution = running[0]!;
    end(execution);
    if (way === 'the event') await service().executionEnded(execution, ABORTED);
    else if (way === 'the sweep') await service().sweep();
    else await get(`/runs/${way === 'asking for it' ? first : second}`);
    expect(await (await folderOf(first)).result()).toMatchObject({ status: 'stopped', error: ABORTED });
    expect(running).toEqual([{ run_id: second, generation: 1 }]);
  });

  it('when its execution can never be started', async () => {
    const { second, running, complete, service, seen, skip, get } = await twoRuns();
    seen.refusing = true;
    await complete(running[0]!);
    await service().sweep();
    expect((await get(`/runs/${second}`)).status).toBe('running');
    skip(16 * 60_000);
    expect(await get(`/runs/${second}`)).toMatchObject({ status: 'failed', error: { code: 'step_failed' } });
  });

  it('when the run ahead of it was deleted', async () => {
    const { first, second, running, end, service, store } = await twoRuns();
    end(running[0]!);
    await store.remove((await collect(store.list(`runs/${first}/`))).map(({ key }) => key));
    await service().sweep();
    expect(running).toEqual([{ run_id: second, generation: 1 }]);
  });

  it.each([1, 2, 3])('when writes fail, or land and lose their reply (seed %i)', async (seed) => {
    const random = randomAt(randomKey('queue'), seed);
    const faulty = (store: Store): Store =>
      new Proxy(store, {
        get(target, name: 'put') {
          const member = target[name];
          if (name !== 'put') return typeof member === 'function' ? member.bind(target) : member;
          return async (...args: Parameters<Store['put']>) => {
            const draw = random();
            if (draw < 0.1) throw new StoreError('refused');
            const written = await target.put(...args);
            if (draw < 0.2) throw new StoreError('no reply');
            return written && !(draw < 0.3 && args[2]);
          };
        },
      });
    const { put, service, running, complete, seen, get } = deployment(2, faulty);
    await put('inbox/sums/job.yaml', JOB);
    const deliver = (upload): Promise<unknown> =>
      service()
        .uploaded(upload)
        .catch(() => deliver(upload));
    await Promise.all(Array.from({ length: 8 }, async (_, n) => deliver(await put(`inbox/sums/${n}.csv`, 'n\n1\n'))));
    for (let [done, sweeps] = [0, 0]; done < 8 && sweeps < 100; sweeps++) {
      done += (await Promise.all(running.slice().map(complete))).length;
      await service()
        .sweep()
        .catch(() => {});
    }
    expect((await get('/runs')).runs.map(({ status }) => status)).toEqual(Array(8).fill('succeeded'));
    expect(seen.peak).toBeLessThanOrEqual(2);
  });
});
