import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { folderWith, runCli } from './support/cli.ts';
import { readPage } from './support/manual.ts';
import { numbered, startServing } from './support/serving.ts';

describe('the CLI against a deployment', () => {
  it('creates, downloads, and reads the run by its URL and from its download', async () => {
    const api = await startServing();
    const columns = [{ name: 'big', column_type: 'expression', expr: '{{ 12 / (n - 1) > 5 }}', dtype: 'bool' }];
    const retry_until = { predicate_column: 'big', max_attempts: 2, on_exhausted: 'return_partial' };
    const seed = numbered(4).source.df.map((row) => JSON.stringify(row));
    const cwd = folderWith({ 'job.json': { config: { columns }, retry_until }, 'seed.jsonl': seed.join('\n') });
    const cli = (...args: string[]) => runCli(args, { cwd, env: { FANMILL_TOKEN: api.token } });

    const flags = ['--seed', 'seed.jsonl', '--id-column', 'id', '--remote', api.url, '--out', 'copy', '--json'];
    const created = await cli('create', 'job.json', ...flags);
    expect([created.code, created.json.counts], created.stdout + created.stderr).toMatchObject([
      0,
      { produced: 2, failed: 1, rejected: 1 },
    ]);
    expect(existsSync(join(cwd, 'copy', 'result.json'))).toBe(true);

    const run = `${api.url}/runs/${created.json.run_id}`;
    const [status, failures, rejected, exported, report, cancel] = await Promise.all([
      cli('status', created.json.run_id, '--remote', api.url, '--json'),
      cli('failures', run, '--json'),
      cli('failures', run, '--rejected', '--json'),
      cli('export', run, '--format', 'jsonl'),
      cli('report', run, '--out', 'report.html'),
      cli('cancel', run),
    ]);
    expect(status.json.counts).toEqual(created.json.counts);
    expect(failures.stdout).toContain('"1E0"');
    expect(rejected.stdout).toContain('"4E0"');
    expect(
      exported.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).id),
    ).toEqual(['2E0', '3E0']);
    expect(report.code, report.stderr).toBe(0);
    expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain('2E0');
    expect(cancel.stdout + cancel.stderr).toMatch(/already ended/);
    expect((await cli('create', 'job.json', ...flags, '--resume')).json.run_id).toBe(created.json.run_id);

    await api.close();
    const ofCopy = await Promise.all([
      cli('status', 'copy', '--json'),
      cli('export', 'copy', '--format', 'jsonl'),
      cli('report', 'copy', '--out', 'copy.html'),
    ]);
    expect([ofCopy[0].json.counts, ofCopy[1].stdout]).toEqual([created.json.counts, exported.stdout]);
    expect(readFileSync(join(cwd, 'copy.html'), 'utf8')).toContain('2E0');
  });
});

describe("the manual's examples", () => {
  const lacks = (program: string) => process.env.CI !== 'true' && spawnSync(program, ['--version']).status !== 0;

  async function run(language: string, program: string): Promise<string> {
    const api = await startServing();
    const { code } = readPage('docs/http.md').blocks.find((block) => block.language === language)!;
    const env = { PATH: process.env.PATH, FANMILL_URL: api.url, FANMILL_TOKEN: api.token };
    return (await promisify(execFile)(program, ['-c', code], { env, cwd: folderWith() })).stdout;
  }

  it.skipIf(lacks('curl'))('work with curl', async () => {
    expect(await run('sh', 'sh')).toMatch(/"status":"succeeded".*"failures":\[\].*batch_00000\.parquet/s);
  });

  it.skipIf(lacks('python3'))('work with Python', async () => {
    expect(await run('python', 'python3')).toMatch(/^partial .*\nA2 template_error\n$/);
  });
});
