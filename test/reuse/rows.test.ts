import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { collect } from '#base';
import { openStore } from '#store';
import { PLAIN, STORED_RUNS, WORKFLOW } from '../stored-runs/jobs.ts';
import { folderWith } from '../support/cli.ts';
import { configOf, expression, records, sampler, Shelf, text } from './shelf.ts';

const tag = sampler('tag', 'uuid', { short_form: true });
const said = text('said', '{{ note }} {{ tag }}');
const jobOf = (seed: object[] | null, more: object = {}, columns: object[] = [tag, said]) => ({
  config: configOf(seed, columns),
  ...more,
});
const byId = { seed_id_column: 'id' };

describe('rows', () => {
  test.each([
    ['id', byId],
    ['content', {}],
  ])('are matched by %s, and keep their samples through a chain of runs', async (_, settings) => {
    const shelf = new Shelf();
    const tags = new Map<unknown, unknown>();
    for (const [at, ids] of ['abc', 'dcea', 'fedgca'].entries()) {
      const job = jobOf(records(...ids.split('')), {
        ...settings,
        reuse_from: at > 0 ? `${at - 1}` : null,
        run_config: { buffer_size: at + 1 },
      });
      const fresh = ids.split('').filter((id) => !tags.has(id));
      expect((await shelf.estimate(job)).columns.said).toMatchObject({
        to_run: fresh.length,
        why: { new_row: fresh.length },
      });
      const { rows, asked } = await shelf.run(`${at}`, job);
      expect(asked.map((prompt) => prompt[3])).toEqual(fresh.toSorted());
      for (const row of rows) expect(tags.get(row.id) ?? tags.set(row.id, row.tag).get(row.id)).toBe(row.tag);
      shelf.stores.delete(`${at - 1}`);
    }
    expect(new Set(tags.values()).size).toBe(tags.size);
  });

  test('are matched by id when one odd id has changed its type, and by content when a column is added', async () => {
    const shelf = new Shelf();
    const columns = [text('said', '{{ note }}')];
    await shelf.run('A', jobOf([{ id: 1, note: 'x' }], byId, columns));
    const asText = jobOf(
      [
        { id: 'n/a', note: 'y' },
        { id: '1', note: 'x' },
      ],
      { ...byId, reuse_from: 'A' },
      columns,
    );
    expect((await shelf.run('B', asText)).asked).toEqual(['y']);
    expect(
      (await shelf.run('C', jobOf([{ more: 2, note: 'x', id: '1' }], { reuse_from: 'A' }, columns))).asked,
    ).toEqual([]);
  });

  test('that are alike are matched nth to nth, so their samples stay apart', async () => {
    const shelf = new Shelf();
    let calls = 0;
    shelf.model = () => `reply ${++calls}`;
    const columns = [text('said', '{{ note }}')];
    const a = await shelf.run('A', jobOf(records('a', 'a'), { num_records: 3 }, columns));
    const b = await shelf.run('B', jobOf(records('a'), { num_records: 4, reuse_from: 'A' }, columns));
    expect(b.rows).toEqual([...a.rows, { id: 'a', note: 'on a', said: 'reply 4' }]);
  });

  test('without a seed are matched by position, and more of them are those of one longer run', async () => {
    const shelf = new Shelf();
    const columns = [tag, text('said', '{{ tag }} {{ [1, 2, 3, 4] | random }}')];
    await shelf.run('A', jobOf(null, { num_records: 3, random_seed: 5 }, columns));
    const more = await shelf.run('B', jobOf(null, { num_records: 5, reuse_from: 'A' }, columns));
    const whole = await shelf.run('C', jobOf(null, { num_records: 5, random_seed: 5 }, columns));
    expect([more.asked.length, more.rows.map((row) => row.tag)]).toEqual([2, whole.rows.map((row) => row.tag)]);
  });

  test('are sampled again under another random seed, or when the sampler is refreshed', async () => {
    const shelf = new Shelf();
    const seed = records('a', 'b');
    const columns = [tag, text('fixed', '{{ note }}'), expression('pick', '{{ range(1000) | list | random }}')];
    const tagsOf = async (name: string, settings: object) => {
      const { rows, asked } = await shelf.run(name, jobOf(seed, settings, columns));
      if ('reuse_from' in settings) expect(asked).toEqual([]);
      return rows.map((row) => [row.tag, row.pick]);
    };
    const first = await tagsOf('A', { random_seed: 1 });
    expect(await tagsOf('B', { random_seed: 2, reuse_from: 'A' })).toEqual(await tagsOf('fresh', { random_seed: 2 }));
    const refreshed = await tagsOf('C', { reuse_from: 'A', refresh: ['tag'] });
    const again = await tagsOf('D', { reuse_from: 'C', refresh: ['tag'] });
    expect(new Set([...first, ...refreshed, ...again].map(([value]) => value)).size).toBe(6);
  });

  test('that a resume adds are reused too, after the earlier run has gone', async () => {
    const shelf = new Shelf();
    const seed = records('a', 'b', 'c');
    const a = await shelf.run('A', jobOf(seed));
    await shelf.run('B', jobOf(seed, { num_records: 1, reuse_from: 'A' }));
    shelf.stores.delete('A');
    const b = await shelf.run('B', jobOf(seed, { resume: 'always' }));
    expect([b.rows, b.asked, b.reuse?.columns.said]).toEqual([a.rows, [], { reused: 3, computed: 0 }]);
  });

  test('under record_selection keep every candidate', async () => {
    const shelf = new Shelf();
    shelf.model = (prompt) => prompt;
    const columns = [tag, text('said', '{{ tag }}'), expression('ok', "{{ said < '4' }}", { dtype: 'bool' })];
    const job = {
      num_records: 5,
      random_seed: 3,
      config: configOf(null, columns, { record_selection: { predicate_column: 'ok', max_candidate_records: 200 } }),
    };
    const a = await shelf.run('A', job);
    expect((await shelf.estimate({ ...job, reuse_from: 'A' })).requests).toBe(0);
    const b = await shelf.run('B', { ...job, reuse_from: 'A' });
    expect([b.rows, b.asked]).toEqual([a.rows, []]);
  });

  test('are matched across the pauses of a plan that has no time, in many buckets', async () => {
    const shelf = new Shelf();
    shelf.model = (prompt) => prompt.padEnd(700_000, '.');
    const seed = records(...Array.from({ length: 50 }, (_, n) => `r${n}`));
    const job = (rows: object[]) =>
      jobOf(rows, { ...byId, run_config: { buffer_size: 5 } }, [
        text('said', '{{ id }}', { drop: true }),
        expression('start', '{{ said[:3] }}'),
      ]);
    const a = await shelf.run('A', job(seed));
    const b = await shelf.spread('B', { ...job(seed.toReversed()), reuse_from: 'A' });
    expect([b.rows, b.asked]).toEqual([a.rows.toReversed(), []]);
    expect(await collect(shelf.store('B').list('_work/generations/0000001/reuse/joining/'))).toEqual([]);
  });
});

describe('a workflow', () => {
  const workflow = (seed: object[] | null, first: object[], more: object = {}, stage: object = {}) => ({
    stages: [
      { name: 'one', config: configOf(seed, first), ...(!seed && { num_records: 3 }), ...stage },
      {
        name: 'two',
        num_records: 6,
        sampling_strategy: 'shuffle',
        config: configOf(null, [sampler('second_tag', 'uuid'), text('last', '2 {{ tag }} {{ second_tag }}')]),
      },
    ],
    ...more,
  });

  test.each([
    ['a seed', records('a', 'a', 'b')],
    ['no seed', null],
  ])('with %s follows each row through an edit, a shuffle and a repeat', async (_, seed) => {
    const shelf = new Shelf();
    const a = await shelf.run('A', workflow(seed, [tag, text('first', '1 {{ tag }}')]));
    const job = workflow(seed?.toReversed() ?? null, [tag, text('first', '1: {{ tag }}')], { reuse_from: 'A' });
    const estimate = await shelf.estimate(job);
    const b = await shelf.run('B', job);
    expect(b.asked).toEqual(Array(3).fill(expect.stringMatching(/^1: /)));
    expect(new Set(b.rows.map((row) => row.last))).toEqual(new Set(a.rows.map((row) => row.last)));
    expect(b.stages.map(({ reuse }) => reuse?.columns)).toMatchObject([
      { first: { computed: 3 } },
      { last: { reused: 6 } },
    ]);
    expect(estimate.stages.map(({ rows, requests }) => [rows, requests])).toEqual([
      [3, 3],
      [6, 0],
    ]);
    expect((await shelf.diff('A', 'B')).columns).toMatchObject({ first: { changed: 6 }, last: { changed: 0 } });
  });

  test('that stops at a target keeps what it was given for the later stages, and passes it on', async () => {
    const shelf = new Shelf();
    const jobWith = (more: object) => workflow(records('a', 'b'), [tag, text('first', '1 {{ tag }}')], more);
    const a = await shelf.run('A', jobWith({}));
    await shelf.run('B', jobWith({ reuse_from: 'A', targets: ['one'] }));
    shelf.stores.delete('A');
    for (const [name, more] of [
      ['C', { reuse_from: 'B' }],
      ['B', { resume: 'always' }],
    ] as const) {
      const { rows, asked } = await shelf.run(name, jobWith(more));
      expect([rows, asked]).toEqual([a.rows, []]);
    }
  });

  test('pays only for the rows that a review edited', async () => {
    const shelf = new Shelf();
    const stages = [
      { name: 'one', config: configOf(records('a', 'b', 'c'), [text('first', '1 {{ id }}')]) },
      { name: 'two', config: configOf(null, [text('last', '2 {{ first }}')]) },
    ];
    await shelf.run('A', { stages, ...byId });
    const [a, , c] = await shelf.rows('A', 'one');
    const stage_output_overrides = { one: { seed_type: 'df', df: [c, { ...a, first: 'mended' }] } };
    const job = { stages, ...byId, reuse_from: 'A', stage_output_overrides };
    expect((await shelf.estimate(job)).requests).toBe(1);
    expect((await shelf.run('B', job)).asked).toEqual(['2 mended']);
  });

  test('is estimated through its callback', async () => {
    const shelf = new Shelf();
    shelf.plugins = { callbacks: { last: { select: async (rows) => (await collect(rows)).slice(-1) } } };
    const job = workflow(records('a', 'b', 'c'), [tag, text('first', '1 {{ tag }}')], byId, { on_success: 'last' });
    await shelf.run('A', job);
    expect((await shelf.estimate({ ...job, reuse_from: 'A' })).requests).toBe(0);
    expect((await shelf.run('B', { ...job, reuse_from: 'A' })).asked).toEqual([]);
  });

  test('warns when no stage has a name from before', async () => {
    const shelf = new Shelf();
    await shelf.run('A', jobOf(records('a')));
    const { warnings, asked } = await shelf.run('B', workflow(records('a'), [tag, said], { reuse_from: 'A' }));
    expect([warnings.map(({ code }) => code), asked.length]).toEqual([['nothing_to_reuse'], 7]);
  });
});

test('a preview takes its few rows from the earlier run', async () => {
  const shelf = new Shelf();
  const a = await shelf.run('A', jobOf(records('a', 'b', 'c'), byId));
  const { rows, asked } = await shelf.preview(jobOf(records('c', 'd', 'a', 'b'), { ...byId, reuse_from: 'A' }), 2);
  expect([rows[0], asked]).toEqual([a.rows[2], [expect.stringMatching(/^on d/)]]);
});

describe('the earlier run', () => {
  const job = jobOf(records('a', 'b'), { reuse_from: 'A' });
  const refused = async (shelf: Shelf, given: object, message: RegExp, out = 'B') => {
    const before = await shelf.contents('A');
    await expect(shelf.run(out, given)).rejects.toMatchObject({
      name: 'InvalidJobError',
      message: expect.stringMatching(message),
    });
    expect([shelf.asked, shelf.probes, await shelf.contents('A'), await shelf.contents('B')]).toEqual([
      [],
      0,
      before,
      [],
    ]);
  };

  test('is refused if it is missing, simulated, damaged, or where the new one would go', async () => {
    const shelf = new Shelf();
    await refused(shelf, job, /^reuse_from: there is no run at A/);
    await shelf.run('A', jobOf(records('a', 'b')), { simulate: true });
    await refused(shelf, job, /the replies in A are simulated/);
    await expect(shelf.estimate(job)).rejects.toThrow(/simulated/);
    shelf.stores.delete('A');
    await shelf.run('A', jobOf(records('a', 'b')));
    await refused(shelf, { ...job, resume: 'always' }, /is the run to reuse/, 'A');
    await refused(shelf, job, /is inside the run to reuse/, 'A/next');
    await refused(shelf, { ...job, refresh: ['sad'] }, /no column "sad". Did you mean "said"/);
    await refused(shelf, { ...job, reuse_from: null, refresh: ['said'] }, /^refresh: applies only with an earlier run/);
    const [part] = (await collect(shelf.store('A').list('_work/rounds/0/rows/parts/'))).map(({ key }) => key);
    await shelf.store('A').put(part!, 'torn');
    await refused(shelf, job, new RegExp(`the earlier run is damaged: A/${part}`));
  });

  test('is only read, and is fixed once the new run has begun', async () => {
    const shelf = new Shelf();
    await shelf.run('A', jobOf(records('a', 'b')));
    const before = await shelf.contents('A');
    await shelf.run('B', job);
    expect(await shelf.contents('A')).toEqual(before);
    await expect(shelf.run('B', { ...job, resume: 'always', reuse_from: 'C' })).rejects.toThrow(
      'reuse_from: the run began with A',
    );
    await expect(shelf.run('B', { ...job, resume: 'always', refresh: ['said'] })).rejects.toThrow(
      'refresh: the run began with []',
    );
  });

  test.each([
    ['stopped', PLAIN],
    ['workflow', WORKFLOW],
  ])('may be a %s run of the first format', async (name, stored) => {
    const shelf = new Shelf();
    shelf.model = (prompt) => `<${prompt}>`;
    const folder = folderWith();
    cpSync(join(STORED_RUNS, 'v1', name), folder, { recursive: true });
    const store = openStore(folder);
    for await (const { key } of store.list('')) await shelf.store('A').put(key, (await store.get(key))!.body);
    const estimate = await shelf.estimate({ ...stored, reuse_from: 'A' });
    const reused = await shelf.run('B', { ...stored, reuse_from: 'A' });
    const resumed = await shelf.run('A', { ...stored, resume: 'always' }, { retryFailed: true });
    expect(reused.rows).toEqual(resumed.rows);
    if (stored === PLAIN) expect(reused.asked).toEqual(resumed.asked);
    expect(reused.reuse?.columns.first?.reused).toBeGreaterThan(0);
    expect(estimate.columns.first).toMatchObject({
      to_run: reused.reuse?.columns.first?.computed,
      model: { tokens: 'measured' },
    });
  });
});
