import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, test } from 'vitest';
import { collect } from '#base';
import { column, EarlyShutdownError, Fanmill, InvalidJobError, NoRecordsError, RetryExhaustedError } from '#fanmill';
import { folderWith, runCli } from './support/cli.ts';
import {
  bench,
  caught,
  check,
  custom,
  filesIn,
  GATE,
  gated,
  judging,
  llm,
  models,
  PAINTERS,
  painting,
  pluck,
  png,
  REFUSED,
  seedOf,
  sorted,
  uuid,
} from './support/policies.ts';

const PARTIAL = { on_exhausted: 'return_partial' };
const seed = seedOf(3);
const oneMoreEach = judging((n, attempt) => attempt > n);
const judge = column.llmJudge('review', {
  model_alias: 'm',
  prompt: 'review {{ answer }}',
  scores: [{ name: 'quality', description: 'Is it good?', options: { 1: 'No', 2: 'Yes' } }],
});
const verdict = (score: number, reasoning = 'Fine.') => JSON.stringify({ quality: { score, reasoning } });

describe('the policy is checked before any call', () => {
  async function refusal(job: object, options = { seed }) {
    const { create, server } = await bench();
    const error = await caught(create(job, options));
    expect(error).toBeInstanceOf(InvalidJobError);
    expect(server.requests).toEqual([]);
    return error.message;
  }

  test.each([
    ['no bound', {}, /needs a bound/],
    ['a blank predicate', { max_attempts: 1, predicate_column: ' ' }, /retry_until.predicate_column/],
    ['a predicate that is no text', { max_attempts: 1, predicate_column: 7 }, /retry_until.predicate_column/],
    ['an unknown sampler mode', { max_attempts: 1, sampler_retry_mode: 'keep' }, /sampler_retry_mode/],
    ['an unknown ending', { max_attempts: 1, on_exhausted: 'ignore' }, /on_exhausted/],
    ['an unknown field', { max_attempts: 1, max_attempt: 2 }, /max_attempt.*max_attempts/],
    ['fewer candidates than seed rows', { max_candidate_records: 2 }, /is 2, but the stage needs at least 3/],
  ])('%s is refused', async (_, policy, message) => {
    expect(await refusal(gated(policy))).toMatch(message);
  });

  test.each(['max_attempts', 'max_candidate_records'])(
    '%s alone is enough, and is a strict positive integer',
    async (bound) => {
      const { fanmill } = await bench();
      expect((await fanmill.validate(gated({ [bound]: 3 }), { seed })).warnings).toEqual([]);
      for (const value of [0, -1, true, false, 1.5, '3']) {
        await expect(fanmill.validate(gated({ [bound]: value }), { seed })).rejects.toThrow(`retry_until.${bound}`);
      }
      const pointed = JSON.stringify(gated({ [bound]: 3 })).replace(':3}', ':3.0}');
      const file = join(folderWith({ 'job.json': pointed }), 'job.json');
      await expect(fanmill.validate(file, { seed })).rejects.toThrow(`retry_until.${bound}`);
    },
  );

  test('a candidate bound below the size of a stage is refused when the stage is added', () => {
    const retry_until = { predicate_column: 'ok', max_candidate_records: 4 };
    const add = () =>
      new Fanmill().workflow().addStage('a', { columns: [check('ok', 'true')] }, { num_records: 5, retry_until });
    expect(add).toThrow(/max_candidate_records: is 4/);
  });

  test.each([
    ['undeclared', 'okay', /no column "okay".*"ok"/],
    ['seed', 'n', /comes from the seed/],
    ['sampler', 'tag', /sampler column.*dtype: bool/],
    ['llm-text', 'answer', /answer \| trim \| lower == 'yes'/],
    ['judge', 'review', /review\.quality\.score >= /],
    ['structured', 'shape', /llm-structured column/],
    ['text expression', 'text', /Give that expression dtype: bool/],
  ])('a predicate that is %s is refused, with the way to mend it', async (_, predicate_column, message) => {
    const shape = column.llmStructured('shape', { model_alias: 'm', prompt: 'x', output_format: { type: 'object' } });
    const columns = [...GATE, uuid('tag'), judge, shape, column.expression('text', { expr: '{{ ok }}' })];
    expect(await refusal(gated({ max_attempts: 2, predicate_column }, { columns }))).toMatch(message);
  });

  test('a preserved sampler or constraint that depends on a generated column is refused', async () => {
    const size = { sampler_type: 'uniform', params: { low: 0, high: 1 } };
    const conditional = column.sampler('size', {
      ...size,
      conditional_params: { "answer == 'yes'": { low: 1, high: 2 } },
    });
    expect(await refusal(gated({ max_attempts: 2 }, { columns: [...GATE, conditional] }))).toMatch(/answer/);
    const columns = [
      ...GATE,
      column.sampler('size', size),
      column.expression('most', { expr: '{{ answer | length }}', dtype: 'int' }),
    ];
    const constraints = [{ constraint_type: 'column_inequality', target_column: 'size', operator: 'lt', rhs: 'most' }];
    expect(await refusal(gated({ max_attempts: 2 }, { columns, constraints }))).toMatch(/most/);
  });

  test('a misspelt part of retry is refused, and so is retry without a policy', async () => {
    const reading = (path: string) => ({ columns: [...GATE, llm('more', `{{ ${path} }}`)] });
    expect(await refusal(gated({ max_attempts: 2 }, reading('retry.atempt')))).toMatch(/"attempt"/);
    expect(await refusal(gated({ max_attempts: 2 }, reading('retry.previous.anser')))).toMatch(/"answer"/);
    expect(await refusal({ ...gated({}), retry_until: null })).toMatch(/only under retry_until/);
  });

  test('a predicate that no attempt can change gets a warning', async () => {
    const warnings = async (condition: string, policy = {}) => {
      const columns = [uuid('tag'), column.expression('first', { expr: '{{ tag[0] }}' }), check('ok', condition)];
      const job = { config: { columns }, retry_until: { predicate_column: 'ok', max_attempts: 3, ...policy } };
      return (await new Fanmill().validate(job, { seed })).warnings;
    };
    const futile = (advice: string) => [{ code: 'futile_retry', message: expect.stringContaining(advice) }];
    expect(await warnings("first == 'a'")).toMatchObject(futile('sampler_retry_mode: resample'));
    expect(await warnings('n > 1', { sampler_retry_mode: 'resample' })).toMatchObject(futile('record_selection'));
    expect(await warnings("first == 'a'", { sampler_retry_mode: 'resample' })).toEqual([]);
    expect(await warnings('retry.attempt > n')).toEqual([]);
  });
});

describe('attempts', () => {
  test('1,000 slots that pass on their (i mod 5)+1-th try', async () => {
    const tries = new Map<number, number>();
    const { create, server, out } = await bench(
      judging((n) => tries.set(n, (tries.get(n) ?? 0) + 1).get(n) === (n % 5) + 1),
    );
    const job = gated({ max_attempts: 4, ...PARTIAL }, { model_configs: models({ max_parallel_requests: 32 }) });
    const run = await create(job, { seed: seedOf(1000), run_config: { buffer_size: 150 } });

    const seen = [1, 2, 3, 4, 5].map(
      (attempt) => server.calls.filter(({ prompt }) => prompt.endsWith(` ${attempt}`)).length,
    );
    expect(seen).toEqual([1000, 800, 600, 400, 0]);
    expect(pluck(run.result.retry.attempts, 'candidates')).toEqual([1000, 800, 600, 400]);
    expect(run.result).toMatchObject({
      status: 'partial',
      counts: { requested: 1000, produced: 800, rejected: 200, failed: 0 },
      terminal_failures: [],
      usage: { mock: { requests: 2800 } },
    });
    const duck = await (await DuckDBInstance.create()).connect();
    const stored = (await duck.runAndReadAll(`select * from '${out}/parquet-files/*.parquet'`)).getRowObjectsJson();
    expect(pluck(stored, 'id')).toEqual(
      pluck(
        seedOf(1000).filter(({ n }) => n % 5 < 4),
        'id',
      ),
    );
    expect(Object.keys(stored[0])).toEqual(['id', 'n', 'answer', 'ok']);
    // The 400 slots of the last attempt are packed into full batches.
    expect(filesIn(out, /attempt-0-3\/markers/)).toHaveLength(3);
  });

  test.each(['preserve', 'resample'])(
    'slots that pass on tries 1, 2 and 3 come out in slot order, under %s',
    async (mode) => {
      const { create, asked } = await bench(judging((n, attempt) => attempt === 3 - n));
      const columns = [uuid('tag'), llm('answer', 'try {{ n }} {{ retry.attempt }} {{ tag }}'), GATE[1]];
      const run = await create(gated({ max_attempts: 5, sampler_retry_mode: mode }, { columns }), { seed });
      expect(run.result).toMatchObject({
        status: 'succeeded',
        warnings: [],
        retry: { unresolved: 0, exhausted: false },
      });
      expect(pluck(run.result.retry.attempts, 'candidates')).toEqual([3, 2, 1]);
      const rows = await run.rows();
      expect(rows).toMatchObject(seed);
      const tags = asked()
        .slice(0, 3)
        .map((prompt) => prompt.split(' ')[3]);
      expect(new Set(tags).size).toBe(mode === 'preserve' ? 1 : 3);
      expect(rows[0].tag).toBe(tags[2]);
    },
  );

  test.each(['preserve', 'resample'])(
    "the seed's selection, shuffle and constraints hold in every attempt, under %s",
    async (mode) => {
      const { fanmill } = await bench();
      const config = {
        seed_config: {
          source: { seed_type: 'df', df: seedOf(20) },
          sampling_strategy: 'shuffle',
          selection_strategy: { start: 5, end: 12 },
        },
        columns: [column.sampler('x', { sampler_type: 'uniform', params: { low: 0, high: 1 } }), check('ok', 'true')],
        constraints: [{ constraint_type: 'scalar_inequality', target_column: 'x', operator: 'gt', rhs: 0.6 }],
      };
      const plain = await fanmill.preview({ config, random_seed: 3 });
      const { records } = await fanmill.preview({
        config: { ...config, columns: [config.columns[0], check('ok', 'retry.attempt == 3')] },
        random_seed: 3,
        retry_until: { predicate_column: 'ok', max_attempts: 3, sampler_retry_mode: mode },
      });
      expect(pluck(records, 'id')).toEqual(pluck(plain.records, 'id'));
      expect(Math.min(...pluck(records, 'x'))).toBeGreaterThan(0.6);
      expect(records.filter(({ x }, at) => x === plain.records[at].x)).toHaveLength(mode === 'preserve' ? 8 : 0);
    },
  );

  test('a cohort with no seed and no model resamples to the same rows at any batch size', async () => {
    const roll = column.sampler('roll', { sampler_type: 'category', params: { values: [1, 2, 3] } });
    const job = {
      config: { columns: [roll, uuid('tag'), check('ok', 'roll == 3')] },
      retry_until: { predicate_column: 'ok', max_attempts: 50, sampler_retry_mode: 'resample' },
    };
    const rows = async (buffer_size: number) =>
      (await new Fanmill().preview(job, { num_records: 30, random_seed: 1, run_config: { buffer_size } })).records;
    const whole = await rows(100);
    expect(pluck(whole, 'roll')).toEqual(Array(30).fill(3));
    expect(await rows(4)).toEqual(whole);
  });

  test("a second try reads the judge's critique, and the first reads nulls", async () => {
    const { create, asked } = await bench(({ prompt }) => {
      if (prompt.startsWith('review')) return prompt.includes('draft 2') ? verdict(2) : verdict(1, 'Too short.');
      return `draft ${prompt[0]}`;
    });
    const prompt =
      '{{ retry.attempt }}|{{ retry.previous.answer is none }}|{% if retry.previous %}{{ retry.previous.answer }}: {{ retry.previous.review.quality.reasoning }}{% endif %}';
    const columns = [llm('answer', prompt), judge, check('ok', 'review.quality.score >= 2')];
    const run = await create(gated({ max_attempts: 3 }, { columns }), { seed: seedOf(1) });
    expect(asked().slice(0, 2)).toEqual(['1|True|', '2|False|draft 1: Too short.']);
    expect(Object.keys((await run.rows())[0])).toEqual(['id', 'n', 'answer', 'review', 'ok']);
  });

  test('after a failed attempt, retry.previous is still the last one that finished', async () => {
    const { create, asked } = await bench(judging((_, attempt) => [REFUSED, 'second', REFUSED, 'yes'][attempt - 1]));
    const columns = [llm('answer', 'try 0 {{ retry.attempt }} {{ retry.previous.answer }}'), GATE[1]];
    const run = await create(gated({ max_attempts: 4 }, { columns }), { seed: seedOf(1) });
    expect(asked()).toEqual(['try 0 1 None', 'try 0 2 None', 'try 0 3 second', 'try 0 4 second']);
    expect(run.result).toMatchObject({ status: 'succeeded', terminal_failures: [], losses: [] });
  });

  test('true, false, null and failed rows are counted apart, and a slot ends as its last attempt did', async () => {
    const outcomes = [
      [true],
      [false, false],
      [null, null],
      ['throw', 'throw'],
      ['throw', false],
      [false, 'throw'],
      [NaN, true],
    ];
    const tries = outcomes.map((list) => [...list]);
    const cell = ({ n }) => {
      const outcome = tries[n].shift();
      if (outcome === 'throw') throw new Error('No.');
      return { note: 'seen', ok: outcome };
    };
    const { create } = await bench(undefined, {
      columns: { note: { type: 'string', side_effect_columns: { ok: 'json' }, cell } },
    });
    const run = await create(gated({ max_attempts: 2, ...PARTIAL }, { columns: [custom('note')] }), {
      seed: seedOf(7),
    });
    expect(run.result.retry.attempts).toEqual([
      { candidates: 7, accepted: 1, rejected: 2, undecided: 2, failed: 2, cancelled: 0 },
      { candidates: 6, accepted: 1, rejected: 2, undecided: 1, failed: 2, cancelled: 0 },
    ]);
    expect(run.result.counts).toMatchObject({ produced: 2, rejected: 3, failed: 2 });
    expect(pluck(run.result.terminal_failures, 'seed_record_id')).toEqual(['r3', 'r5']);
    expect((await run.unresolved()).map((slot) => [slot.seed_record_id, slot.state, slot.predicate])).toEqual([
      ['r1', 'rejected', false],
      ['r2', 'rejected', null],
      ['r3', 'failed', null],
      ['r4', 'rejected', false],
      ['r5', 'failed', null],
    ]);
  });

  describe.each(['json', 'bool'])('a plugin predicate of type %s', (type) => {
    test.each([[1], [0], ['true'], ['false'], [[true]], [{ ok: true }]])('that gives %j is an error', async (value) => {
      const { fanmill } = await bench(undefined, { columns: { ok: { type, cell: () => value } } });
      const error = await caught(fanmill.preview(gated({ max_attempts: 2 }, { columns: [custom('ok')] }), { seed }));
      expect(error.result).toMatchObject({ status: 'failed', counts: { produced: 0, rejected: 0 } });
      expect(error.code).toBe(type === 'json' ? 'invalid_predicate' : 'no_records');
    });
  });

  test("a plugin can't change a slot's seed or preserved values, nor its place", async () => {
    const seen = [];
    const cell = (row) => {
      seen.push(structuredClone(row));
      row.list.push('spoilt');
      Object.assign(row, { id: 'spoilt', tag: 'spoilt' });
      return { ok: seen.length > 1, more: 1, id: 'spoilt', position: 9 };
    };
    const ok = { type: 'bool', required_columns: ['tag'], side_effect_columns: { more: 'int' }, cell };
    const { create } = await bench(undefined, { columns: { ok } });
    const run = await create(gated({ max_attempts: 2 }, { columns: [uuid('tag'), custom('ok')] }), {
      seed: [{ id: 'a', list: ['x'] }],
    });
    expect(seen[1]).toEqual(seen[0]);
    expect(await run.rows()).toEqual([{ ...seen[0], ok: true, more: 1 }]);
  });

  test('columns named like the bookkeeping survive', async () => {
    const own = { retry: 'mine', position: -1, verdict: 'v', values: 'w', _data_designer_record_retry_slot: 9 };
    const columns = [llm('answer', 'try 0 {{ retry }}'), GATE[1]];
    const { create, asked } = await bench(({ repeat }) => (repeat > 0 ? 'yes' : 'no'));
    const run = await create(gated({ max_attempts: 2 }, { columns }), { seed: [{ id: 'a', ...own }] });
    expect(asked()).toEqual(['try 0 mine', 'try 0 mine']);
    expect(await run.rows()).toEqual([{ id: 'a', ...own, answer: 'yes', ok: true }]);
  });

  test('values of every kind come through the attempts unchanged', async () => {
    const row = { id: 2n ** 60n, zip: '00501', half: 0.5, none: null, nested: { list: [1, 2], text: 'é\n\u2028"' } };
    const columns = [
      column.expression('whole', { expr: '{{ half * 4 }}', dtype: 'float' }),
      column.expression('seen', { expr: '{{ zip }} {{ retry.previous.whole }}' }),
      check('ok', 'retry.attempt == 2'),
    ];
    const { create } = await bench();
    const run = await create(gated({ max_attempts: 2 }, { columns }), { seed: [row] });
    expect(await run.rows()).toEqual([{ ...row, whole: 2, seen: '00501 2.0', ok: true }]);
  });

  test('an attempt that would pass the candidate bound is not begun', async () => {
    const { create, asked } = await bench(oneMoreEach);
    const run = await create(gated({ max_candidate_records: 4, ...PARTIAL }), { seed });
    expect(asked()).toHaveLength(3);
    expect(run.result.counts).toMatchObject({ produced: 1, rejected: 2 });
  });
});

describe('publication', () => {
  test('processors run once, on the accepted rows alone, and a dropped predicate shows only in the attempts', async () => {
    const given = [];
    const spy = { process: (rows) => (given.push(...rows), rows) };
    const { create, out } = await bench(oneMoreEach, { processors: { spy } });
    const config = {
      columns: [GATE[0], check('ok', "answer == 'yes'", { drop: true }), uuid('tag')],
      processors: [
        { name: 'spy', processor_type: 'custom', processor_function: 'spy' },
        { name: 'chat', processor_type: 'schema_transform', template: { text: '{{ id }} {{ ok }}' } },
        { name: 'tidy', processor_type: 'drop_columns', column_names: ['tag'] },
      ],
    };
    const run = await create(gated({ max_attempts: 2, ...PARTIAL }, config), { seed });
    expect(given.map((row) => Object.keys(row))).toEqual(Array(2).fill(['id', 'n', 'answer', 'ok', 'tag']));
    expect(await run.rows()).toEqual(seedOf(2).map((row) => ({ ...row, answer: 'yes' })));
    expect(await run.unresolved()).toMatchObject([{ last_attempt: { ok: false, answer: 'no' } }]);
    expect(filesIn(out, /\.parquet$/)).toEqual(
      ['dropped-columns-parquet-files', 'parquet-files', 'processors-files/chat'].map(
        (name) => `${name}/batch_00000.parquet`,
      ),
    );

    await create(gated({ max_attempts: 3 }, config), { seed, resume: 'always' });
    expect(pluck(given, 'id')).toEqual(['r0', 'r1', 'r2']);
  });

  test('a processor that changes the row count fails the run, and once mended costs no call', async () => {
    let keep = 1;
    const { create, asked } = await bench(oneMoreEach, {
      processors: { cut: { process: (rows) => rows.slice(0, keep) } },
    });
    const job = gated(
      { max_attempts: 3 },
      { processors: [{ name: 'cut', processor_type: 'custom', processor_function: 'cut' }] },
    );
    expect(await caught(create(job, { seed }))).toMatchObject({
      code: 'processor_failed',
      message: expect.stringMatching(/removed 2 accepted rows/),
    });
    [keep] = [3, asked()];
    expect(await (await create(job, { seed, resume: 'always' })).rows()).toHaveLength(3);
    expect(asked()).toEqual([]);
  });

  test('the profiler runs once, on the accepted rows, and opening or resuming restores it with the usage', async () => {
    const { create, fanmill, out, asked, json } = await bench((request) => {
      if (request.prompt.startsWith('review')) return verdict(request.prompt.includes('review yes') ? 2 : 1);
      return request.prompt.startsWith('try') ? oneMoreEach(request) : 'All good.';
    });
    const config = {
      columns: [GATE[0], judge, check('ok', 'review.quality.score == 2')],
      profilers: [{ model_alias: 'm' }],
    };
    await caught(create(gated({ max_attempts: 2 }, config), { seed }));
    expect(asked()).toHaveLength(10);
    const job = gated({ max_attempts: 2, ...PARTIAL }, config);
    const run = await create(job, { seed, resume: 'always' });
    expect(asked()).toHaveLength(1);
    expect(run.result.usage.mock).toMatchObject({ requests: 11, total_tokens: 165 });
    const profile = await run.profile();
    expect(profile.column_statistics).toContainEqual(
      expect.objectContaining({ column_name: 'answer', num_records: 2 }),
    );
    expect(JSON.stringify(profile.column_profiles)).toContain('All good.');

    for (const again of [await fanmill.open(out), await create(job, { seed, resume: 'always' })]) {
      expect([await again.profile(), again.result.usage]).toEqual([profile, run.result.usage]);
    }
    expect(asked()).toEqual([]);
    expect(json('metadata.json').model_usage).toEqual(run.result.usage);
  });

  test('full and partial results record the same config hash and target, with the true count', async () => {
    const { create, json } = await bench(oneMoreEach);
    const partial = await create(gated({ max_attempts: 2, ...PARTIAL }), { seed });
    const [warning] = partial.result.warnings;
    expect(warning).toMatchObject({ code: 'biased_result', message: expect.stringMatching(/biased toward the slots/) });
    const before = json('metadata.json');
    expect(before).toMatchObject({
      target_num_records: 3,
      actual_num_records: 2,
      record_retry: {
        accepted_records: 2,
        unresolved_records: 1,
        candidate_records: 5,
        distribution_warning: warning.message,
      },
    });
    await create(gated({ max_attempts: 3 }), { seed, resume: 'always' });
    expect(json('metadata.json')).toMatchObject({
      config_hash: before.config_hash,
      actual_num_records: 3,
      record_retry: { exhausted: false, distribution_warning: null },
    });
  });

  test('when nothing passes, return_partial gives an empty data set with its schema', async () => {
    const { create, out, json } = await bench(judging(() => false));
    const columns = [GATE[0], check('ok', "answer == 'yes'", { drop: true })];
    const run = await create(gated({ max_attempts: 2, sampler_retry_mode: 'resample', ...PARTIAL }, { columns }), {
      seed,
    });
    expect(run.result).toMatchObject({
      status: 'partial',
      counts: { rejected: 3 },
      warnings: [{ message: expect.stringMatching(/sampled values/) }],
    });
    expect(await run.rows()).toEqual([]);
    const duck = await (await DuckDBInstance.create()).connect();
    expect((await duck.runAndReadAll(`from '${out}/parquet-files/*.parquet'`)).columnNames()).toEqual([
      'id',
      'n',
      'answer',
    ]);
    expect(json('metadata.json')).toMatchObject({ actual_num_records: 0, target_num_records: 3 });
  });
});

describe('typed errors', () => {
  test('a judge that passes nothing stops at the bound, and each last verdict can be looked up', async () => {
    const { create, asked, folder, out } = await bench(judging((n, attempt) => `no ${n} ${attempt}`));
    const job = gated({ max_candidate_records: 30 });
    const error = await caught(create(job, { seed: seedOf(10) }));
    expect(error).toBeInstanceOf(RetryExhaustedError);
    expect(error.message).toMatch(/bound ran out after 30 candidates in 3 attempts, with 0 of 10/);
    expect(error.result).toMatchObject({
      status: 'failed',
      counts: { rejected: 10 },
      retry: { unresolved: 10, exhausted: true },
    });
    expect(asked()).toHaveLength(30);
    const slots = await collect(error.unresolved());
    expect(slots).toMatchObject(
      seedOf(10).map(({ id, n }) => ({ seed_record_id: id, attempts: 3, last_attempt: { answer: `no ${n} 3` } })),
    );

    expect(await caught(create(job, { seed: seedOf(10), resume: 'always' }))).toBeInstanceOf(RetryExhaustedError);
    expect(asked()).toEqual([]);
    const [json, table] = await Promise.all(
      [['--json'], []].map((flags) => runCli(['failures', out, '--rejected', ...flags], { cwd: folder })),
    );
    expect([json.json, table.stdout]).toEqual([slots, expect.stringMatching(/r9 +rejected +3 +false/)]);
  });

  test('an attempt in which every row fails does not end the policy', async () => {
    const { create } = await bench(judging((_, attempt) => attempt === 2 || REFUSED));
    expect((await create(gated({ max_attempts: 2 }), { seed })).result).toMatchObject({
      status: 'succeeded',
      terminal_failures: [],
    });
  });

  test('a cohort in which no row is ever judged is a generation failure, not exhaustion', async () => {
    const { create } = await bench(judging(() => REFUSED));
    const error = await caught(create(gated({ max_attempts: 2 }), { seed }));
    expect(error).toBeInstanceOf(NoRecordsError);
    expect(error.result).toMatchObject({ counts: { failed: 3 }, retry: { candidates: 6, unresolved: 3 } });
    expect(pluck(await collect(error.unresolved()), 'state')).toEqual(Array(3).fill('failed'));
    const partial = await create(gated({ max_attempts: 2, ...PARTIAL }), { seed, resume: 'always' });
    expect(partial.result).toMatchObject({ status: 'partial', counts: { failed: 3 } });
  });

  test.each(['raise', 'return_partial'])(
    'an early shutdown keeps its type under %s, with every unresolved slot',
    async (on_exhausted) => {
      const { create } = await bench(judging((_, attempt) => attempt === 2 && REFUSED));
      const run_config = { buffer_size: 10, shutdown_error_window: 4, max_in_flight_tasks: 2 };
      const error = await caught(create(gated({ max_attempts: 2, on_exhausted }), { seed: seedOf(40), run_config }));
      expect(error).toBeInstanceOf(EarlyShutdownError);
      expect(error.result).toMatchObject({
        status: 'stopped',
        counts: { cancelled: 40 },
        retry: { unresolved: 40, exhausted: false },
      });
      const slots = await collect(error.unresolved());
      expect(slots).toMatchObject(seedOf(40).map(({ id }) => ({ seed_record_id: id, state: 'cancelled' })));
      // Which batch begins first is not fixed, so neither is which slots had their second attempt.
      const kinds = new Set(slots.map(({ attempts, predicate }) => `${attempts} ${predicate}`));
      expect(kinds).toEqual(new Set(['2 null', '1 false']));
    },
  );
});

describe('media', () => {
  const looking = {
    columns: [{ ...GATE[0], multi_modal_context: [{ column_name: 'photo' }] }, GATE[1]],
  };

  test('seed images reach every attempt, even if the originals are deleted', async () => {
    const folder = folderWith({
      'seed.jsonl': '{"id":"a","n":1,"photo":["images/a.png"]}\n',
      'images/a.png': png('a'),
    });
    const { create, server } = await bench((request) => {
      if (!request.isProbe) rmSync(join(folder, 'images'), { recursive: true, force: true });
      return oneMoreEach(request);
    });
    const run = await create(gated({ max_attempts: 2 }, looking), { seed: join(folder, 'seed.jsonl') });
    expect(run.result.status).toBe('succeeded');
    expect(server.calls.map(({ body }) => JSON.stringify(body).includes(png('a').toString('base64')))).toEqual([
      true,
      true,
    ]);
  });

  test.each(['images/none.png', 'images/../../none.png'])('the seed image %s is refused by its row', async (photo) => {
    const folder = folderWith({ 'seed.json': [{ id: 'a', n: 1, photo }] });
    const { create, server } = await bench();
    await expect(create(gated({ max_attempts: 2 }, looking), { seed: join(folder, 'seed.json') })).rejects.toThrow(
      /row 1, column "photo"/,
    );
    expect(server.requests).toEqual([]);
  });

  test("only accepted rows' images are published, and other paths stay as they are", async () => {
    const { create, out } = await bench(painting);
    const config = {
      model_configs: PAINTERS,
      columns: [
        column.image('art', { model_alias: 'm', prompt: 'art {{ n }} {{ retry.attempt }}' }),
        check('ok', 'art and retry.attempt > n + 1'),
      ],
    };
    const given = seed.map((row) => ({ ...row, note: 'images/../none.png' }));
    await create(gated({ max_attempts: 1, ...PARTIAL }, config), { seed: given });
    expect(filesIn(out, /^images/)).toEqual([]);
    const rows = await (
      await create(gated({ max_attempts: 3, ...PARTIAL }, config), { seed: given, resume: 'always' })
    ).rows();
    expect(rows).toMatchObject(given.slice(0, 2));
    expect(sorted(filesIn(out, /^images/))).toEqual(sorted(pluck(rows, 'art').flat()));
    expect(rows.map(({ art }) => readFileSync(join(out, art[0])))).toEqual([png('art 0 2'), png('art 1 3')]);
  });
});

describe('preview', () => {
  test('runs the attempts on a few rows, each with its share of the candidate bound', async () => {
    const { fanmill } = await bench(oneMoreEach);
    const { result, records, projection } = await fanmill.preview(gated({ max_candidate_records: 200 }), {
      seed: seedOf(100),
    });
    expect(pluck(result.retry.attempts, 'candidates')).toEqual([10, 9]);
    expect([result.status, pluck(records, 'id'), projection.requests]).toEqual(['partial', ['r0', 'r1'], 190]);
  });

  test('refuses and raises as the run would', async () => {
    const { fanmill } = await bench(oneMoreEach);
    await expect(fanmill.preview(gated({ max_candidate_records: 50 }), { seed: seedOf(100) })).rejects.toThrow(
      /at least 100/,
    );
    await expect(fanmill.preview(gated({ max_attempts: 2 }), { seed })).rejects.toThrow(RetryExhaustedError);
  });
});

test('the CLI exits with 1 on exhaustion, and goes on once the bound is raised', async () => {
  const { folder, asked } = await bench(oneMoreEach);
  writeFileSync(join(folder, 'seed.json'), JSON.stringify(seed));
  const create = (max_attempts: number, ...flags: string[]) => {
    writeFileSync(join(folder, 'job.json'), JSON.stringify(gated({ max_attempts })));
    return runCli(
      ['create', 'job.json', '--seed', 'seed.json', '--providers', 'providers.json', '--out', 'run', ...flags],
      { cwd: folder },
    );
  };
  const first = await create(2);
  expect(first.code).toBe(1);
  expect(first.stdout + first.stderr).toMatch(/failures run --rejected/);
  asked();
  const second = await create(3, '--resume', '--json');
  expect([second.code, second.json.status, asked()]).toEqual([0, 'succeeded', ['try 2 3']]);
});
