import { readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { collect } from '#base';
import { column, EarlyShutdownError, InvalidJobError, RetryExhaustedError } from '#fanmill';
import { folderWith } from './support/cli.ts';
import {
  bench,
  caught,
  check,
  custom,
  filesIn,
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
const COLUMNS = [llm('answer', 'try {{ n }}'), check('ok', "answer == 'yes'")];
const odd = judging((n) => n % 2 === 1);

function selecting(policy = {}, config = {}, job = {}) {
  return {
    seed_id_column: 'id',
    num_records: 3,
    run_config: { buffer_size: 2 },
    config: {
      seed_config: { source: { seed_type: 'df', df: seedOf(40) } },
      model_configs: models(),
      columns: COLUMNS,
      record_selection: { predicate_column: 'ok', max_candidate_records: 20, ...policy },
      ...config,
    },
    ...job,
  };
}

describe('the policy', () => {
  test.each([
    ['a blank predicate', { predicate_column: ' ' }, /predicate_column/],
    ['no cap', { max_candidate_records: undefined }, /max_candidate_records/],
    ['a cap that is text', { max_candidate_records: '20' }, /max_candidate_records/],
    ['a cap below the target', { max_candidate_records: 2 }, /is 2, but the stage needs at least 3/],
    ['an unknown ending', { on_exhausted: 'ignore' }, /on_exhausted/],
    ['a sampler as predicate', { predicate_column: 'tag' }, /never Boolean/],
    ['a seed column as predicate', { predicate_column: 'n' }, /comes from the seed/],
    ['a validation as predicate', { predicate_column: 'lint' }, /lint\.is_valid/],
    ["a model's text as predicate", { predicate_column: 'answer' }, /never Boolean/],
    ['a text expression as predicate', { predicate_column: 'text' }, /dtype: bool/],
  ])('refuses %s', async (_, policy, message) => {
    const { fanmill } = await bench();
    const lint = column.validation('lint', {
      target_columns: ['answer'],
      validator_type: 'code',
      validator_params: { code_lang: 'python' },
    });
    const columns = [...COLUMNS, uuid('tag'), lint, column.expression('text', { expr: '{{ ok }}' })];
    const error = await caught(fanmill.validate(selecting(policy, { columns })));
    expect([error instanceof InvalidJobError, error.message]).toEqual([true, expect.stringMatching(message)]);
  });

  test("can't be combined with retry_until", async () => {
    const job = selecting({}, {}, { retry_until: { predicate_column: 'ok', max_attempts: 2 } });
    await expect((await bench()).fanmill.validate(job)).rejects.toThrow(/keep one of them/);
  });

  test('survives YAML, and is part of the config hash', async () => {
    const hashes = [];
    for (const job of [
      selecting(),
      selecting({ max_candidate_records: 21 }),
      selecting({}, { record_selection: null }),
      selecting({}, { record_selection: undefined }),
    ]) {
      const { create, json } = await bench(odd);
      await create(join(folderWith({ 'job.yaml': stringify(job) }), 'job.yaml'));
      expect(json('builder_config.json').data_designer).toMatchObject(
        parse(stringify({ record_selection: job.config.record_selection })),
      );
      hashes.push(json('metadata.json').config_hash);
    }
    expect(hashes.map((hash) => hashes.indexOf(hash))).toEqual([0, 1, 2, 2]);
  });
});

describe('candidates', () => {
  test('a target of 3 in batches of 2, all passing, draws 4 and filters the last', async () => {
    const { create, json } = await bench(judging(() => true));
    const run = await create(selecting());
    expect(run.result).toMatchObject({ status: 'succeeded', counts: { requested: 4, produced: 3, filtered: 1 } });
    expect(pluck(await run.rows(), 'n')).toEqual([0, 1, 2]);
    expect(json('metadata.json').record_selection).toMatchObject({ accepted_records: 3, candidate_records: 4 });
  });

  test('an ordered seed goes on across batches, and the predicate may read a nested value', async () => {
    const { create } = await bench(judging((n) => JSON.stringify({ inner: { passed: n % 2 === 1 } })));
    const output_format = {
      type: 'object',
      properties: { inner: { type: 'object', properties: { passed: { type: 'boolean' } } } },
    };
    const columns = [
      column.llmStructured('answer', { model_alias: 'm', prompt: 'try {{ n }}', output_format }),
      check('ok', 'answer.inner.passed'),
    ];
    const run = await create(selecting({}, { columns }));
    expect(pluck(await run.rows(), 'n')).toEqual([1, 3, 5]);
    expect(run.result).toMatchObject({ status: 'succeeded', counts: { requested: 6, rejected: 3 } });
  });

  test('null and failed candidates use up the bound and have their own counts; other values are an error', async () => {
    let values = [null, 'throw', false, true];
    const cell = ({ n }) => (values[n] === 'throw' ? Promise.reject(new Error('No.')) : values[n]);
    const { create, folder } = await bench(undefined, { columns: { ok: { type: 'json', cell } } });
    const job = selecting({ max_candidate_records: 4, ...PARTIAL }, { columns: [custom('ok')] });
    const { result } = await create(job);
    expect(result).toMatchObject({ status: 'partial', terminal_failures: [{ seed_record_id: 'r1' }] });
    expect(result.retry.attempts).toEqual([
      { candidates: 4, accepted: 1, rejected: 1, undecided: 1, failed: 1, cancelled: 0 },
    ]);
    values = [true, 1];
    expect(await caught(create(job, { out: join(folder, 'other') }))).toMatchObject({ code: 'invalid_predicate' });
  });

  test('batches that fail or pass nothing leave no file, no processor call and the same schema', async () => {
    const sizes = [];
    const spy = { process: (rows) => (sizes.push(rows.length), rows) };
    const { create, out } = await bench(
      judging((n) => (n < 2 ? REFUSED : n >= 4)),
      { processors: { spy } },
    );
    const run = await create(
      selecting({}, { processors: [{ name: 'spy', processor_type: 'custom', processor_function: 'spy' }] }),
    );
    expect([sorted(sizes), run.result.status]).toEqual([[1, 2], 'succeeded']);
    expect(filesIn(out, /^parquet-files/)).toEqual([
      'parquet-files/batch_00000.parquet',
      'parquet-files/batch_00001.parquet',
    ]);
    expect(await run.rows()).toEqual(
      seedOf(7)
        .slice(4)
        .map((row) => ({ ...row, answer: 'yes', ok: true })),
    );
  });

  test('a rare predicate takes few rounds, and gives the same rows at any batch size', async () => {
    const { fanmill, folder } = await bench();
    const x = column.sampler('x', { sampler_type: 'uniform', params: { low: 0, high: 1 } });
    const config = {
      columns: [x, check('ok', 'x < 0.05')],
      record_selection: { predicate_column: 'ok', max_candidate_records: 100_000 },
    };
    const [small, large] = await Promise.all(
      [32, 1000].map((buffer_size) =>
        fanmill.create(
          { config, num_records: 40, random_seed: 1, run_config: { buffer_size } },
          { out: join(folder, `${buffer_size}`) },
        ),
      ),
    );
    expect(await small.rows()).toEqual(await large.rows());
    expect(small.result.retry.attempts.length).toBeLessThan(20);
    expect(small.result.counts).toMatchObject({ produced: 40, filtered: expect.toSatisfy((surplus) => surplus < 10) });
  });

  test('processors must keep every row, and some column', async () => {
    const { create } = await bench(odd, { processors: { none: { process: () => [] } } });
    const dropAll = { name: 'all', processor_type: 'drop_columns', column_names: ['*'] };
    await expect(create(selecting({}, { processors: [dropAll] }))).rejects.toThrow(InvalidJobError);
    const none = { name: 'none', processor_type: 'custom', processor_function: 'none' };
    expect(await caught(create(selecting({}, { processors: [none] })))).toMatchObject({ code: 'processor_failed' });
  });

  test('only the images of kept rows are published, and repeats share a file', async () => {
    const { create, out } = await bench(painting);
    const config = {
      model_configs: PAINTERS,
      columns: [
        column.image('art', { model_alias: 'm', prompt: 'art {{ [0, 1, 1, 3][n] }}' }),
        check('ok', 'art and n > 0'),
      ],
    };
    const rows = await (await create(selecting({}, config, { num_records: 2 }))).rows();
    expect(filesIn(out, /^images/)).toEqual(rows[0].art);
    expect([rows[1].art, readFileSync(join(out, rows[0].art[0]))]).toEqual([rows[0].art, png('art 1')]);
  });

  test('a preview draws a few, and running out of its own smaller bound is no error', async () => {
    const { fanmill } = await bench(judging((n) => n === 1));
    const { result, records } = await fanmill.preview(selecting({ max_candidate_records: 10_000 }));
    expect([result.status, result.counts.requested, pluck(records, 'n')]).toEqual(['partial', 30, [1]]);
  });
});

describe('when the bound runs out', () => {
  test('a partial result is profiled, and an empty one keeps its columns', async () => {
    const { create, json } = await bench(judging((n) => n === 5));
    const empty = await create(selecting({ max_candidate_records: 4, ...PARTIAL }));
    expect([await empty.rows(), pluck(await empty.fields(), 'name')]).toEqual([[], ['id', 'n', 'answer', 'ok']]);
    expect(await empty.profile()).toEqual({ column_statistics: [], column_profiles: [] });
    const partial = await create(selecting({ max_candidate_records: 8, ...PARTIAL }), { resume: 'always' });
    expect(partial.result.warnings).toMatchObject([{ message: expect.stringMatching(/Only 1 of 3 rows passed/) }]);
    expect((await partial.profile()).column_statistics[0].num_records).toBe(1);
    expect(json('metadata.json')).toMatchObject({ target_num_records: 3, actual_num_records: 1 });
  });

  test('failures never hide it under raise, and leave a partial result under return_partial', async () => {
    const { create } = await bench(judging(() => REFUSED));
    const error = await caught(create(selecting({ max_candidate_records: 4 })));
    expect(error).toBeInstanceOf(RetryExhaustedError);
    expect(error.message).toMatch(/4 of 4 in column "answer" \(provider_rejected/);
    expect(pluck(await collect(error.unresolved()), 'seed_record_id')).toEqual(['r0', 'r1', 'r2', 'r3']);
    const { result } = await create(selecting({ max_candidate_records: 4, ...PARTIAL }), { resume: 'always' });
    expect(result).toMatchObject({ status: 'partial', counts: { failed: 4 } });
  });

  test('an empty selection fails a workflow, unless allow_empty skips what follows', async () => {
    const never = { process: () => expect.unreachable() };
    const { create } = await bench(
      judging(() => false),
      { processors: { never } },
    );
    const { config } = selecting({ max_candidate_records: 4, ...PARTIAL });
    const output_processors = [{ name: 'never', processor_type: 'custom', processor_function: 'never' }];
    const job = (allow_empty: boolean) => ({
      stages: [
        { name: 'pick', config, num_records: 3, output_processors, allow_empty },
        { name: 'tag', config: { columns: [uuid('tag')] } },
      ],
    });
    expect(await caught(create(job(false)))).toMatchObject({
      code: 'empty_output',
      message: expect.stringMatching(/allow_empty/),
    });
    const { result } = await create(job(true), { resume: 'always' });
    expect(pluck(result.stages, 'status')).toEqual(['completed_empty', 'skipped_empty_upstream']);
  });
});

describe('resume', () => {
  test('leaves a finished run untouched, extends it to a higher target and refuses a lower one', async () => {
    const { create, asked } = await bench(judging(() => true));
    await create(selecting());
    asked();
    await create(selecting(), { resume: 'always' });
    const four = await create(selecting(), { resume: 'always', num_records: 4 });
    expect([asked(), pluck(await four.rows(), 'n')]).toEqual([[], [0, 1, 2, 3]]);
    const six = await create(selecting(), { resume: 'always', num_records: 6 });
    expect([asked(), pluck(await six.rows(), 'n')]).toEqual([
      ['try 4', 'try 5'],
      [0, 1, 2, 3, 4, 5],
    ]);
    await expect(create(selecting(), { resume: 'always' })).rejects.toThrow(/can only grow/);
  });

  test('after a stop keeps the earliest rows that pass, and repeats no call', async () => {
    const stop = new AbortController();
    const { create, asked } = await bench(judging((n) => (n === 2 && stop.abort(), n > 0)));
    const run_config = { buffer_size: 2, max_concurrent_row_groups: 1 };
    const job = selecting({}, { model_configs: models({ max_parallel_requests: 1 }) }, { run_config });
    expect((await create(job, { signal: stop.signal })).result).toMatchObject({
      status: 'stopped',
      counts: { produced: 2 },
    });
    expect(pluck(await (await create(job, { resume: 'always' })).rows(), 'n')).toEqual([1, 2, 3]);
    expect(asked()).toEqual(['try 0', 'try 1', 'try 2', 'try 3']);
  });

  test('after an early shutdown, which keeps its type, goes on and reports its own ending', async () => {
    const { create, server } = await bench(judging(() => REFUSED));
    const job = selecting({}, {}, { run_config: { buffer_size: 2, shutdown_error_window: 3 } });
    expect(await caught(create(job))).toBeInstanceOf(EarlyShutdownError);
    server.handler = judging(() => false);
    expect(await caught(create(job, { resume: 'always' }))).toBeInstanceOf(RetryExhaustedError);
  });

  test('rebuilds a broken publication from the accepted rows, without a call', async () => {
    let isBroken = true;
    const flaky = { process: (rows) => (isBroken && rows.length === 1 ? expect.unreachable() : rows) };
    const { create, asked, out } = await bench(odd, { processors: { flaky } });
    const job = selecting(
      {},
      { processors: [{ name: 'flaky', processor_type: 'custom', processor_function: 'flaky' }] },
    );
    expect(await caught(create(job))).toMatchObject({ code: 'processor_failed' });
    [isBroken] = [false, asked()];
    rmSync(join(out, 'parquet-files'), { recursive: true, force: true });
    expect([pluck(await (await create(job, { resume: 'always' })).rows(), 'n'), asked()]).toEqual([[1, 3, 5], []]);
  });

  test('names a part that has lost both copies, which not even if_possible pays to replace', async () => {
    const { create, out } = await bench(odd);
    await create(selecting());
    const [name] = filesIn(out, /accepted\.jsonl/);
    for (const copy of [name, `${name}.spare`]) truncateSync(join(out, copy), 5);
    for (const resume of ['always', 'if_possible']) {
      const error = await caught(create(selecting(), { resume, num_records: 4 }));
      expect([error.code, error.message]).toEqual(['damaged_run', expect.stringContaining(name)]);
    }
  });

  test('never clears a folder that holds something else', async () => {
    const out = folderWith({ 'metadata.json': 'not ours' });
    await expect((await bench(odd)).create(selecting(), { out, resume: 'if_possible' })).rejects.toThrow(
      /no run that Fanmill can resume/,
    );
    expect(filesIn(out)).toEqual(['metadata.json']);
  });
});
