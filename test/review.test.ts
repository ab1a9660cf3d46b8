import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { column, Fanmill, InvalidJobError } from '#fanmill';
import { folderWith, runCli } from './support/cli.ts';
import { bench, caught, filesIn, llm, models, pluck, REFUSED, seedOf } from './support/policies.ts';
import { runtimeWith, startServing } from './support/serving.ts';

const seed = seedOf(3);
const stage = (name: string, prompt: string) => ({
  name,
  config: { model_configs: models(), columns: [llm(name, prompt)] },
});
const flow = (final = 'final {{ id }} {{ verdict }}') => ({
  stages: [stage('draft', 'draft {{ id }}'), stage('final', final)],
  seed_id_column: 'id',
});
const PLAIN = flow('final {{ id }}');
const DRAFTS = ['draft r0', 'draft r1', 'draft r2'];
/** Sorted anew, less one record, with a row and a column of the reviewer's own. */
const REVIEWED = 'id,verdict\nr2,good\nextra,new\nr0,bad\n';

async function paused(handler?) {
  const given = await bench(handler);
  const run = await given.create(flow(), { seed, targets: 'draft' });
  expect(given.asked()).toEqual(DRAFTS);
  const file = join(given.folder, 'reviewed.csv');
  writeFileSync(file, REVIEWED);
  return { ...given, run, file, reviewed: { stage_output_overrides: { draft: file } } };
}

const problemsOf = async (promise) => {
  const error = await caught(promise);
  expect(error).toBeInstanceOf(InvalidJobError);
  return error.message;
};

describe('a workflow that pauses for review', () => {
  test('ends at its target, and stays there until it is told to go on', async () => {
    const { run, fanmill, out, asked } = await paused();
    expect(run.result).toMatchObject({ status: 'succeeded', warnings: [{ code: 'paused', stage: 'draft' }] });
    expect(pluck(await run.rows(), 'id')).toEqual(['r0', 'r1', 'r2']);
    expect((await fanmill.resume(out)).result.stages).toHaveLength(1);
    expect(await problemsOf(fanmill.resume(out, { targets: 'final' }))).toMatch(/no column "verdict"/);
    expect(asked()).toEqual([]);
  });

  test('goes on with the reviewed rows, each traced to its record', async () => {
    const { fanmill, out, asked, reviewed } = await paused(({ prompt }) =>
      /bad|new/.test(prompt) ? REFUSED : undefined,
    );
    const run = await fanmill.resume(out, reviewed);
    expect(asked()).toEqual(['final extra new', 'final r0 bad', 'final r2 good']);
    expect(Object.keys((await run.rows())[0])).toEqual(['id', 'verdict', 'final']);
    expect(await run.rows('draft')).toHaveLength(3);
    expect(run.result.stages[1].override).toEqual({ rows_in: 3, rows_out: 3, removed: 1, added: 1 });
    expect(await run.failures()).toMatchObject([
      { stage: 'final', seed_record_id: 'extra', source_row_index: null },
      { stage: 'final', seed_record_id: 'r0', source_row_index: 0 },
    ]);
    await run.export(join(out, 'account.jsonl'), { account: true });
    const account = readFileSync(join(out, 'account.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(account.map(({ id, _status }) => `${id} ${_status}`)).toEqual([
      'r0 failed',
      'r1 filtered',
      'r2 produced',
      'extra failed',
    ]);
    const statesOf = async (target) => (await run.explain(target)).stages.map(({ rows }) => pluck(rows, 'state'));
    expect(await statesOf('r0')).toEqual([['produced'], ['failed']]);
    expect(await statesOf('r1')).toEqual([['produced'], []]);
    expect(await statesOf('extra')).toEqual([[], ['failed']]);
    expect(await statesOf({ row: 1, stage: 'final' })).toEqual([[], ['failed']]);
  });

  test('pays nothing for the same review again, and refuses another until told to rerun', async () => {
    const { fanmill, create, out, asked, file, reviewed } = await paused();
    await fanmill.resume(out, reviewed);
    asked();
    await create(flow(), { seed, resume: 'always', ...reviewed });
    await create(flow(), { seed, resume: 'always' });
    await fanmill.resume(out, reviewed);
    rmSync(file);
    expect(await (await fanmill.resume(out)).rows()).toHaveLength(3);
    writeFileSync(file, 'id,verdict\nr1,fine\n');
    expect(await problemsOf(fanmill.resume(out, reviewed))).toMatch(/other rows .* add --rerun-from final/);
    expect(asked()).toEqual([]);

    const run = await fanmill.resume(out, { ...reviewed, rerun_from: 'final' });
    expect(asked()).toEqual(['final r1 fine']);
    expect(pluck(await run.rows(), 'id')).toEqual(['r1']);
  });

  test("refuses a review that was saved over the run's own file, and keeps that edit on going on", async () => {
    const { fanmill, create, out, asked } = await bench();
    await create(PLAIN, { seed, targets: 'draft' });
    const own = 'parquet-files/batch_00000.parquet';
    for (const path of [own, `stages/draft/${own}`, 'parquet-files', 'parquet-files/*.parquet']) {
      const stage_output_overrides = { draft: join(out, path) };
      expect(await problemsOf(fanmill.resume(out, { stage_output_overrides }))).toMatch(/the run's own files/);
    }
    expect(asked()).toEqual(DRAFTS);
    writeFileSync(join(out, own), 'my review');
    expect((await fanmill.resume(out, { targets: 'final' })).result.warnings).toMatchObject([{ code: 'file_edited' }]);
    expect(filesIn(out, /edited/).map((kept) => readFileSync(join(out, kept), 'utf8'))).toEqual(['my review']);
  });

  test('a review feeds a preview, an estimate and a later run that reuses this one', async () => {
    const { fanmill, create, out, folder, asked, reviewed } = await paused();
    await fanmill.resume(out, reviewed);
    asked();
    expect((await fanmill.estimate(flow(), { seed, ...reviewed })).columns.final.to_run).toBe(3);
    await create(flow(), { seed, ...reviewed, reuse_from: out, out: join(folder, 'again') });
    expect(asked()).toEqual([]);
    await fanmill.preview(flow(), { seed, ...reviewed, num_records: 1 });
    expect(asked()).toEqual(['draft r0', 'final r2 good']);
  });

  test('rerun_from takes a changed stage, keeps the rows that it replaces, and is not repeated', async () => {
    const { fanmill, create, out, asked } = await bench();
    await create(PLAIN, { seed });
    const [part] = filesIn(join(out, 'stages/final/parquet-files'));
    const before = readFileSync(join(out, 'stages/final/parquet-files', part));
    asked();

    const run = await create(flow('again {{ id }}'), { seed, resume: 'always', rerun_from: 'final' });
    expect(asked()).toEqual(['again r0', 'again r1', 'again r2']);
    expect(pluck(await run.rows(), 'final').join()).toMatch(/again r0.*again r1.*again r2/);
    expect(run.result.usage.mock.requests).toBe(9);
    expect(readFileSync(join(out, 'set-aside/001/final/parquet-files', part))).toEqual(before);
    await fanmill.resume(out);
    expect(asked()).toEqual([]);

    const first = await fanmill.resume(out, { rerun_from: 'draft', targets: 'draft' });
    expect(asked()).toEqual(DRAFTS);
    expect(Object.keys((await first.rows())[0])).toEqual(['id', 'n', 'draft']);
    expect(existsSync(join(out, 'stages/final/parquet-files', part))).toBe(false);
    await fanmill.resume(out, { targets: 'final' });
    expect(asked()).toEqual(['again r0', 'again r1', 'again r2']);
  });

  test('refuses what it could not honour, before any call', async () => {
    const { create, asked } = await bench();
    const refusal = (options, job = PLAIN) => problemsOf(create(job, { seed, ...options }));
    expect(await refusal({ targets: ['darft'] })).toMatch(/targets: there is no stage "darft".*"draft"/);
    expect(await refusal({ stage_output_overrides: { final: 'x.csv' } })).toMatch(/would go to no stage/);
    expect(await refusal({ stage_output_overrides: { draft: 'gone.csv' } })).toMatch(/gone\.csv/);
    expect(await refusal({ rerun_from: 'final' })).toMatch(/Add --resume/);
    expect(await refusal({ targets: 'draft' }, { config: PLAIN.stages[0].config })).toMatch(/is for a workflow/);
    expect(asked()).toEqual([]);
    await create(PLAIN, { seed });
    expect(await refusal({ targets: 'draft', resume: 'always' })).toMatch(/"final" has begun/);
  });

  test('works over HTTP, where the file is uploaded and no other may be named', async () => {
    const { server } = await bench();
    const { url, token, post } = await startServing({ runtime: runtimeWith({ providers: [server.provider] }) });
    const fanmill = Fanmill.remote(url, { token });
    const { location, result } = await fanmill.create(flow(), { seed, targets: 'draft' });
    const file = join(folderWith({ 'reviewed.csv': REVIEWED }), 'reviewed.csv');
    const named = await post(`/runs/${result.run_id}/resume`, { stage_output_overrides: { draft: file } });
    expect([named.status, named.text]).toEqual([400, expect.stringMatching(/is a local path/)]);

    const run = await fanmill.resume(location, { stage_output_overrides: { draft: file } });
    expect(pluck(await run.rows(), 'id')).toEqual(['r2', 'extra', 'r0']);
    const again = await fanmill.resume(location, { rerun_from: 'final' });
    expect(again.result.usage.mock.requests).toBe(9);
  });

  test('works from the command line, through a spreadsheet', async () => {
    const say = (name, expr) => ({ name, config: { columns: [column.expression(name, { expr })] } });
    const cwd = folderWith({
      'seed.csv': 'id\n007\n8\n',
      'job.json': { seed_id_column: 'id', stages: [say('draft', 'd{{ id }}'), say('final', '{{ draft }}!')] },
    });
    const fanmill = (...args) => runCli(args, { cwd });
    const { stdout } = await fanmill('create', 'job.json', '--seed', 'seed.csv', '--out', 'run', '--targets', 'draft');
    expect(stdout).toMatch(/--stage-output\s+draft=FILE/);
    await fanmill('export', 'run', '--out', 'review.xlsx');
    const resumed = await fanmill('resume', 'run', '--stage-output', 'draft=review.xlsx', '--json');
    const override = { rows_in: 2, rows_out: 2, removed: 0, added: 0 };
    expect(JSON.parse(resumed.stdout), resumed.stdout).toMatchObject({ stages: [{}, { override }] });
  });
});
