import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { folderWith, runCli, startCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';

const SEED = 'id,size\n0E8,1\n00501,big\nc,3\n';
const doubled = { name: 'doubled', column_type: 'expression', expr: '{{ size }}', dtype: 'int' };
const seed_config = { source: { seed_type: 'local', path: 'seed.csv' } };
const JOB = { seed_id_column: 'id', config: { seed_config, columns: [doubled] } };
const LOST = { seed_row_index: 1, seed_record_id: '00501', column: 'doubled', failure_kind: 'cast_error' };

function workspace(files: Record<string, unknown> = {}) {
  const cwd = folderWith({ 'seed.csv': SEED, 'job.json': JOB, ...files });
  const fanmill = (line: string, env = {}) => runCli(line.split(' '), { cwd, env });
  return { cwd, fanmill, read: (name: string) => readFileSync(join(cwd, name), 'utf8') };
}

describe('create, and the commands that read a run', () => {
  test('a partial run is summed up by column, kind and id, and can be read again', async () => {
    const { fanmill, read } = workspace();
    const created = await fanmill('create job.json --out run');
    expect(created.code).toBe(0);
    expect(created.stdout).toContain('partial: 2 of 3 rows produced');
    expect(created.stdout).toMatch(/doubled +cast_error +1 row\n.*\n +00501\n/);
    expect(created.stderr).toMatch(/3\/3 rows.*1 lost/);
    expect(created.stdout + created.stderr).not.toContain('\x1b');

    const [status, failures, listed, jsonl, csv, cancel, again] = await Promise.all(
      [
        'status run --json',
        'failures run --json',
        'failures run',
        'export run',
        'export run --out out/data.CSV --json',
        'cancel run --json',
        'create job.json --out run --json',
      ].map((line) => fanmill(line)),
    );
    expect(status.json).toMatchObject({ status: 'partial', counts: { produced: 2 }, terminal_failures: [LOST] });
    expect(failures.json).toMatchObject([LOST]);
    expect(listed.stdout).toMatch(
      /^row +source_row +id +column +kind +reason\n1 +1 \(row 3 of the file\) +00501 +doubled +cast_error/,
    );
    expect(jsonl.stdout).toBe('{"id":"0E8","size":"1","doubled":1}\n{"id":"c","size":"3","doubled":3}\n');
    expect(csv.json).toMatchObject({ format: 'csv' });
    expect(read('out/data.CSV')).toMatch(/id,size,doubled\r?\n0E8,1,1/);
    expect(cancel.json).toMatchObject({ cancelled: false, status: 'partial' });
    expect([again.code, again.json.error.code]).toEqual([2, 'invalid_job']);
  });

  test('the exit code follows the status, and --json gives the result whatever it is', async () => {
    const { fanmill } = workspace({ 'bad.csv': 'id,size\na,x\n' });
    const [strict, failed, clean] = await Promise.all([
      fanmill('create job.json --out a --strict --json'),
      fanmill('create job.json --out b --seed bad.csv --json'),
      fanmill('create job.json --out c -n 1 --strict --json'),
    ]);
    expect([strict.code, strict.json.status]).toEqual([1, 'partial']);
    expect([failed.code, failed.json.status, failed.json.error.code]).toEqual([1, 'failed', 'no_records']);
    expect(failed.json.terminal_failures).toMatchObject([{ seed_record_id: 'a' }]);
    expect([clean.code, clean.json.status]).toEqual([0, 'succeeded']);
  });

  test("Data Designer's flags name the folder, and a second run takes a fresh one", async () => {
    const { cwd, fanmill, read } = workspace({ 'run.yaml': 'buffer_size: 1\nprogress_bar: false\n' });
    const line = 'create job.json -n 1 -d towns -o data -r never -c run.yaml -f jsonl --no-tui';
    expect([(await fanmill(line)).code, (await fanmill(line)).code]).toEqual([0, 0]);
    expect(readdirSync(join(cwd, 'data'))).toEqual(['towns', expect.stringMatching(/^towns_\d{4}-/)]);
    expect(JSON.parse(read('data/towns/towns.jsonl'))).toMatchObject({ id: '0E8' });
  });

  test('failures --rejected lists the unresolved slots', async () => {
    const ok = { name: 'ok', column_type: 'expression', expr: '{{ id == "c" }}', dtype: 'bool' };
    const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
    const { fanmill } = workspace({ 'job.json': { ...JOB, retry_until, config: { seed_config, columns: [ok] } } });
    expect((await fanmill('create job.json --out run')).stdout).toContain('failures run --rejected');
    expect((await fanmill('failures run --rejected --json')).json).toMatchObject([
      { seed_record_id: '0E8', state: 'rejected', attempts: 2 },
      { seed_record_id: '00501' },
    ]);
  });

  test('a reader that goes away is no error', async () => {
    const columns = [{ name: 'id', column_type: 'sampler', sampler_type: 'uuid', params: {} }];
    const { cwd, fanmill } = workspace({ 'job.json': { columns } });
    await fanmill('create job.json --out run -n 20000');
    const { child, ended } = await startCli(['export', 'run'], { cwd });
    child.stdout?.once('data', () => child.stdout?.destroy());
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  });
});

describe('bad input exits 2 with one JSON document, and writes nothing', () => {
  test.each([
    ['create job.json --num-record 3', /unknown option '--num-record'[^]*--num-records/],
    ['create job.json -n 0', /whole number, at least 1/],
    ['create job.json --id-column key', /key/],
    ['create job.json --seed gone.csv', /gone\.csv/],
    ['create typo.yaml', /^typo\.yaml: config\.columns\[0\]\.exp: is not a known key\. Did you mean "expr"/m],
    ['create unknown.yaml', /^unknown\.yaml: config\.columns\[0\]\.expr: .*nowhere/],
    ['create job.json --out seed.csv/run', /seed\.csv: is a file, where a folder is needed/],
    ['create config.py', /is Python/],
    ['create job.json --plugin typo.mjs', /^typo\.mjs: plugins\.column: .*Did you mean "columns"/],
    ['create job.json --remote http://127.0.0.1:9 --providers p.yaml', /cannot be used with/],
    ['status nowhere', /no run at/],
    ['download personas', /Data Designer command/],
  ])('%s', async (line, message) => {
    const { cwd, fanmill } = workspace({
      'typo.yaml': 'columns: [{name: a, column_type: expression, exp: x}]',
      'unknown.yaml': 'columns: [{name: a, column_type: expression, expr: "{{ nowhere }}"}]',
      'typo.mjs': 'export default { column: {} };',
    });
    const { code, json } = await fanmill(`${line} --json`);
    expect([code, json.error.message]).toEqual([2, expect.stringMatching(message)]);
    expect(existsSync(join(cwd, 'artifacts'))).toBe(false);
  });
});

describe('preview', () => {
  test('prints records in which a cell stays text, and writes nothing', async () => {
    const { cwd, fanmill } = workspace({ 'seed.csv': 'id,size\n\x1b[2Jred\x9b\u202e,1\n\x1b]0;x\x07,big\n' });
    const [plain, coloured, overruled] = await Promise.all([
      fanmill('preview job.json -n 2 --out run'),
      fanmill('preview job.json -n 2', { FORCE_COLOR: '1' }),
      fanmill('preview job.json -n 2', { FORCE_COLOR: '1', NO_COLOR: '1' }),
    ]);
    expect(plain.stdout).toMatch(/id +\\u001b\[2Jred\\u009b\\u202e\n/);
    expect(plain.stdout).toContain('\\u001b]0;x\\u0007');
    expect(coloured.stdout).toContain('\x1b[36mid');
    expect(overruled.stdout).toContain('\\u001b[2Jred');
    expect(plain.stdout + overruled.stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expect(readdirSync(cwd).sort()).toEqual(['job.json', 'seed.csv']);
  });

  test("projects the full run from the home folder's provider and prices", async () => {
    const server = await startModelServer();
    onTestFinished(() => server.close());
    const models = { m: { input_usd_per_million_tokens: 100, output_usd_per_million_tokens: 200 } };
    const columns = [{ name: 'text', column_type: 'llm-text', model_alias: 'mine', prompt: 'On {{ id }}' }];
    const { cwd, fanmill } = workspace({
      'job.json': { num_records: 1000, config: { seed_config, columns } },
      'home/model_providers.yaml': { providers: [{ name: 'local', endpoint: server.url, models }] },
      'home/model_configs.yaml': { model_configs: [{ alias: 'mine', model: 'm', provider: 'local' }] },
    });
    const env = { DATA_DESIGNER_HOME: join(cwd, 'home') };
    const { json } = await fanmill('preview job.json --json --save-results', env);
    expect(json.records).toHaveLength(10);
    expect(json.records[0]).toEqual({ id: '0E8', size: '1', text: 'Reply to: On 0E8' });
    expect(json.projection).toMatchObject({ rows: 1000, requests: 1000, total_tokens: 15_000, cost_usd: 2 });
    const [saved] = readdirSync(join(cwd, 'artifacts'));
    expect(readdirSync(join(cwd, 'artifacts', saved))).toContain('dataset.parquet');

    expect((await fanmill('check-models job.json --json', env)).json).toEqual({ model_aliases: ['mine'] });
    server.handler = () => ({ status: 401 });
    const refused = await fanmill('check-models job.json --json', env);
    expect([refused.code, refused.json.error.code]).toEqual([3, 'auth']);
    expect(readdirSync(join(cwd, 'home'))).toHaveLength(2);
  });
});

test('what a plugin prints or leaves open does not spoil --json', async () => {
  const plugin = `
    console.log('loading');
    setInterval(() => {}, 1000);
    export const columns = { shout: { type: 'string', cell(row) { process.stdout.write('cell'); return row.id + '!'; } } };`;
  const columns = [{ name: 'loud', column_type: 'custom', generator_function: 'shout' }];
  const { fanmill } = workspace({ 'plugin.mjs': plugin, 'job.json': { seed_config, columns } });
  const { code, json, stderr } = await fanmill('preview job.json -n 1 --plugin plugin.mjs --json');
  expect([code, json.records[0].loud]).toEqual([0, '0E8!']);
  expect(stderr).toMatch(/loading[^]*cell/);
});

test('a plugin that ends the process leaves a document, and no claim of success', async () => {
  const { fanmill } = workspace({ 'plugin.mjs': 'process.exit(0);' });
  const { code, json } = await fanmill('create job.json --plugin plugin.mjs --json');
  expect([code, json.error.code]).toEqual([1, 'interrupted']);
});

describe('init', () => {
  test('writes a job that runs, for headers that are no identifiers', async () => {
    const seed = 'Town Name;summary;if;{{ x }};Shop ID\nÅs;a;1;p;007\nÅs;b;2;q;008\n';
    const { fanmill, read } = workspace({ 'my.csv': seed });
    expect((await fanmill('init my.csv --out jobs/my.yaml --json')).json.seed_id_column).toBe('Shop ID');
    expect(parse(read('jobs/my.yaml')).config.seed_config.source.path).toBe('../my.csv');
    const { json } = await fanmill('create jobs/my.yaml --simulate --json');
    expect(json).toMatchObject({ status: 'succeeded', simulated: true, counts: { produced: 2 } });
    expect((await fanmill('init my.csv --out jobs/my.yaml')).code).toBe(2);
  });

  test('needs no seed', async () => {
    const { fanmill } = workspace();
    await fanmill('init');
    expect((await fanmill('validate job.yaml --simulate --json')).json.stages[0].num_records).toBe(20);
  });
});

test('the JSON Schema takes real jobs, and refuses a misspelt key', async () => {
  const accepts = new Ajv({ strict: false }).compile((await runCli(['schema'])).json);
  const example = parse(readFileSync('examples/airports/job.yaml', 'utf8'));
  const workflow = { stages: [{ name: 'a', config: 'a.yaml' }] };
  expect([example, JOB.config, { data_designer: JOB.config }, workflow].map((job) => accepts(job))).not.toContain(
    false,
  );
  expect(accepts({ ...JOB, num_record: 1 })).toBe(false);
});

test('the airports example loses exactly the airports that have no city', async () => {
  const job = resolve('examples/airports/job.yaml');
  const { code, json } = await runCli(['create', job, '--simulate', '--json'], { cwd: folderWith() });
  expect([code, json.counts.requested, json.counts.produced]).toEqual([0, 3376, 3364]);
  expect(json.terminal_failures.map((failure) => `${failure.seed_record_id} ${failure.column}`)).toEqual(
    'CLD HHH MIB MQT RCA RDR ROP ROR SCE SKA SPN YAP'.split(' ').map((id) => `${id} place`),
  );
});
