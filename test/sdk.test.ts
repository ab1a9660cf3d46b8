import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  column,
  defineJob,
  definePlugins,
  Fanmill,
  InvalidJobError,
  NoRecordsError,
  RetryExhaustedError,
  RunNotFoundError,
  RunStoppedError,
} from '#fanmill';
import { folderWith } from './support/cli.ts';
import { type Handler, startModelServer } from './support/model-server.ts';
import { listening } from './support/network.ts';

const seed = [
  { id: '0E8', size: '1' },
  { id: '00501', size: 'big' },
  { id: 'c', size: '3' },
];
const count = column.expression('count', { expr: '{{ size }}', dtype: 'int' });
const job = defineJob({ seed_id_column: 'id', config: { columns: [count] } });
const asked = defineJob({
  config: {
    model_configs: [{ alias: 'a', model: 'm', provider: 'local', inference_parameters: { max_parallel_requests: 1 } }],
    columns: [column.llmText('text', { model_alias: 'a', prompt: 'On {{ id }}' })],
  },
});
const caught = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

async function modelServer(handler?: Handler) {
  const server = await startModelServer(handler);
  onTestFinished(() => server.close());
  return server;
}

describe('a run', () => {
  test('gives its rows, failures, profile and progress, and opens again', async () => {
    const folder = folderWith();
    const out = join(folder, 'run');
    const progress: number[] = [];
    const run = await new Fanmill().create(job, { seed, out, onProgress: ({ done }) => progress.push(done) });
    expect(run.result).toMatchObject({ status: 'partial', terminal_failures: [{ seed_record_id: '00501' }] });
    expect(progress.at(-1)).toBe(3);

    const opened = await new Fanmill().open(out);
    expect(opened.result).toEqual(run.result);
    const streamed = [];
    for await (const row of opened.rows()) streamed.push(row);
    expect(streamed.map((row) => row.count)).toEqual([1, 3]);
    expect(await opened.rows()).toEqual(streamed);
    expect(await opened.failures()).toEqual(run.result.terminal_failures);
    expect((await opened.profile())?.column_statistics).toContainEqual(
      expect.objectContaining({ column_name: 'count' }),
    );
    await opened.export(join(folder, 'data.jsonl'));
    expect(readFileSync(join(folder, 'data.jsonl'), 'utf8').trim().split('\n')).toHaveLength(2);
  });

  test("exports nothing over the run's own files, and needs no published one", async () => {
    const [fanmill, out] = [new Fanmill(), folderWith()];
    const run = await fanmill.create({ columns: [column.expression('one', { expr: '1' })] }, { out });
    const part = join(out, 'parquet-files/batch_00000.parquet');
    for (const file of [part, join(out, 'parquet-files/all.parquet'), join(out, 'failures.jsonl')]) {
      await expect(run.export(file)).rejects.toThrow(/among the run's own files/);
    }
    await expect(run.report(join(out, '_work/state.json'))).rejects.toThrow(/among the run's own files/);

    rmSync(part);
    await run.export(join(out, 'all.jsonl'));
    expect(readFileSync(join(out, 'all.jsonl'), 'utf8')).toBe('{"one":"1"}\n'.repeat(10));
    expect(await (await fanmill.resume(out)).rows()).toHaveLength(10);
  });

  test('warns that retry_failed passes over the failed candidates of a selection', async () => {
    const ok = column.expression('ok', { expr: '{{ 1 / n > 0 }}', dtype: 'bool' });
    const config = { columns: [ok], record_selection: { predicate_column: 'ok', max_candidate_records: 4 } };
    const [fanmill, out] = [new Fanmill(), folderWith()];
    await fanmill.create({ config, num_records: 1 }, { out, seed: [{ n: 0 }, { n: 1 }] });
    const { result } = await fanmill.resume(out, { retry_failed: true });
    expect(result).toMatchObject({ counts: { produced: 1, failed: 1 }, warnings: [{ code: 'not_retried' }] });
  });

  test('stops on its signal, and resumes without paying twice', async () => {
    const stop = new AbortController();
    const server = await modelServer(({ prompt }) => (prompt === 'On 00501' ? stop.abort() : undefined));
    const fanmill = new Fanmill({ providers: [server.provider] });
    const out = folderWith();
    const stopped = await fanmill.create(asked, { seed, out, signal: stop.signal });
    expect(stopped.result).toMatchObject({ status: 'stopped', counts: { produced: 2, cancelled: 1 } });
    expect((await fanmill.resume(out)).result.status).toBe('succeeded');
    expect(server.calls).toHaveLength(3);
  });

  test('a preview has records, and runs plugins', async () => {
    const plugins = definePlugins({ columns: { shout: { type: 'string', cell: (row) => `${row.id as string}!` } } });
    const config = { columns: [column.custom('loud', { generator_function: 'shout' })] };
    const preview = await new Fanmill({ plugins }).preview(config, { seed, num_records: 2 });
    expect(preview.records.map(({ loud }) => loud)).toEqual(['0E8!', '00501!']);
    expect([preview.location, preview.projection?.rows]).toEqual([null, 3]);
  });
});

describe('typed errors', () => {
  test.each(['create', 'preview'] as const)('%s throws the records when every row fails', async (method) => {
    const options = { seed: [seed[1]], num_records: 1, ...(method === 'create' && { out: folderWith() }) };
    const error = await caught(new Fanmill()[method](job, options));
    expect(error).toBeInstanceOf(NoRecordsError);
    expect(error.terminal_failures).toMatchObject([{ seed_record_id: '00501', column: 'count' }]);
  });

  test('exhaustion carries the unresolved slots', async () => {
    const columns = [column.expression('ok', { expr: '{{ id != "c" }}', dtype: 'bool' })];
    const gated = { ...job, config: { columns }, retry_until: { predicate_column: 'ok', max_attempts: 2 } };
    const error = await caught(new Fanmill().create(gated, { seed, out: folderWith() }));
    expect(error).toBeInstanceOf(RetryExhaustedError);
    expect(await error.unresolved()).toMatchObject([{ seed_record_id: 'c', attempts: 2 }]);
  });

  test('a bad key stops the run before its first row', async () => {
    const server = await modelServer(() => ({ status: 401 }));
    const fanmill = new Fanmill({
      providers: { providers: [{ ...server.provider, api_key: 'KEY' }] },
      env: { KEY: 'k' },
    });
    const error = await caught(fanmill.create(asked, { seed, out: folderWith() }));
    expect(error).toBeInstanceOf(RunStoppedError);
    expect([error.code, server.requests[0].headers.authorization]).toEqual(['auth', 'Bearer k']);
  });

  test('a misspelt option and a missing run are named', async () => {
    const error = await caught(new Fanmill().create(job, { numRecords: 2 } as object));
    expect(error).toBeInstanceOf(InvalidJobError);
    expect(error.message).toBe('options.numRecords: is not a known option. Did you mean "num_records"?');
    await expect(new Fanmill().open(folderWith())).rejects.toThrow(RunNotFoundError);
  });
});

describe('loading a job', () => {
  const seedAt = (path: string) => ({ source: { seed_type: 'local', path }, selection_strategy: { start: 1, end: 1 } });
  const idsOf = async (source: string, options = {}) =>
    (await new Fanmill().preview(source, { num_records: 1, ...options })).records.map(({ id }) => id);

  test('a path is read from its own file, else from the job, else from the working directory', async () => {
    const code = column.expression('code', { expr: '{{ iata }}' });
    const folder = folderWith({
      'near.yaml': 'config: configs/near.json',
      'far.yaml': 'config: configs/far.json',
      'here.json': { seed_config: seedAt('node_modules/vega-datasets/data/airports.csv'), columns: [code] },
      'configs/near.json': { data_designer: { seed_config: seedAt('a.csv'), columns: [count] } },
      'configs/far.json': { seed_config: seedAt('b.csv'), columns: [count] },
      'configs/a.csv': 'id,size\nx,1\nnear,1',
      'a.csv': 'id,size\nx,1\nwrong,1',
      'b.csv': 'id,size\nx,1\nfar,1',
    });
    expect(await idsOf(join(folder, 'near.yaml'))).toEqual(['near']);
    expect(await idsOf(join(folder, 'far.yaml'))).toEqual(['far']);
    expect(await idsOf(join(folder, 'near.yaml'), { seed: join(folder, 'b.csv') })).toEqual(['far']);
    const { stages } = await new Fanmill().validate(join(folder, 'here.json'));
    expect(stages[0].seed_columns).toContain('iata');
  });

  test('a problem names the file that holds its field', async () => {
    const folder = folderWith({ 'job.yaml': 'config: c.yaml\nresum: always', 'c.yaml': 'columns: 3' });
    expect((await caught(new Fanmill().validate(join(folder, 'job.yaml')))).problems).toMatchObject([
      { file: join(folder, 'c.yaml'), path: 'config.columns' },
      { file: join(folder, 'job.yaml'), path: 'resum' },
    ]);
  });

  test('a job may be a module or a URL, and is never changed', async () => {
    const server = createServer((_request, response) => response.end(JSON.stringify(job)));
    const module = join(folderWith({ 'job.mjs': `export default ${JSON.stringify(job)}` }), 'job.mjs');
    expect(await idsOf(`http://${await listening(server)}/job.json`, { seed })).toEqual(['0E8']);
    expect(await idsOf(module, { seed })).toEqual(['0E8']);
    expect(job).toEqual({ seed_id_column: 'id', config: { columns: [count] } });
  });
});

describe('a workflow', () => {
  const first = { columns: [column.expression('label', { expr: 'row {{ id }}' })] };

  test('passes rows through a callback, and a later loss keeps the id of the input', async () => {
    const run = await new Fanmill()
      .workflow({ seed_id_column: 'id' })
      .addStage('label', first, {
        async *on_success(rows) {
          for await (const row of rows) if (row.id !== '0E8') yield row;
        },
      })
      .addStage({ name: 'count', config: { columns: [count] } })
      .create({ seed, out: folderWith() });
    expect(await run.rows()).toEqual([{ id: 'c', size: '3', label: 'row c', count: 3 }]);
    expect(await run.rows('label')).toHaveLength(2);
    expect(await run.failures()).toMatchObject([{ stage: 'count', seed_record_id: '00501' }]);
  });

  const gate = { columns: [column.expression('ok', { expr: '{{ true }}', dtype: 'bool' })] };

  test.each([
    [{ name: 'label' }, /stages\[1\]\.name/],
    [{ name: 'a/b' }, /usable as a folder name/],
    [{ num_records: 0 }, /at least 1/],
    [{ output: 'processor:none' }, /stages\[1\]\.output/],
    [{ retry_until: { predicate_column: 'ok' } }, /needs a bound/],
    [{ num_records: 5, retry_until: { predicate_column: 'ok', max_candidate_records: 4 } }, /max_candidate_records/],
    [{ retry_until: { predicate_column: 'okay', max_attempts: 2 } }, /predicate_column/],
  ])('refuses %j when it is added', (fields, message) => {
    const workflow = new Fanmill().workflow().addStage('label', first);
    expect(() => workflow.addStage({ name: 'next', config: gate, ...fields })).toThrow(message);
    expect(workflow.toJob()).toMatchObject({ stages: [{ name: 'label' }] });
  });

  test('takes no code for a remote stage', () => {
    const workflow = Fanmill.remote('http://127.0.0.1:9').workflow();
    expect(() => workflow.addStage('a', first, { on_success: (rows) => rows })).toThrow(/can't be code/);
  });
});
