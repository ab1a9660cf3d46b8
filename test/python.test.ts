import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Fanmill } from '#fanmill';
import { root } from '../scripts/bundle.mjs';
import { pythonEnv, pythonOf } from '../scripts/python.mjs';
import { BatchProvider } from './support/batch-provider.ts';
import { builtCli, folderWith, runCli, startCli } from './support/cli.ts';
import { listening } from './support/network.ts';
import { jobOf } from './support/virtual-run.ts';

const PACKAGE = join(root, 'packages/python');
const python = pythonOf('tools');

function needsPython(skip) {
  if (!python && process.env.CI !== 'true') skip('there is no Python environment; run `npm run setup:python`');
}

test('the Python package passes its own tests', async ({ skip }) => {
  needsPython(skip);
  const options = { cwd: PACKAGE, env: pythonEnv(dirname(await builtCli())) };
  const outcome = await new Promise((resolve) => {
    execFile(python, ['-m', 'pytest', '-q'], options, (error, stdout, stderr) =>
      resolve(error || /\d+ skipped/.test(stdout) ? stdout + stderr : 'passed'),
    );
  });
  expect(outcome).toBe('passed');
});

const ASKS_TWICE = `
import data_designer.config as dd

@dd.custom_column_generator(model_aliases=["a"])
def twice(row, generator_params, models):
    try:
        first, _ = models["a"].generate("one")
        return {**row, "said": models["a"].generate(f"two {first}")[0]}
    except Exception:
        return {**row, "said": "fallback"}
`;

test("a Python function's model calls are sent directly under a batch API", async ({ skip }) => {
  needsPython(skip);
  const provider = new BatchProvider();
  const endpoint = `http://${await listening(provider.httpServer())}/v1`;
  const cwd = folderWith({
    'twice.py': ASKS_TWICE,
    'job.json': jobOf({ rows: 3, columns: [{ name: 'said', column_type: 'custom', generator_function: 'twice' }] }),
    'providers.json': { providers: [{ name: 'local', endpoint, api_key: 'sk-test', batch_api: true }] },
  });
  const options = { cwd, env: { PYTHONPATH: pythonEnv('').PYTHONPATH, FANMILL_PYTHON: python } };
  const flags = ['--batch-api', '--plugin', 'twice.py', '--providers', 'providers.json', '--out', 'run', '--json'];
  const { stdout } = await runCli(['create', 'job.json', ...flags], options);
  expect(JSON.parse(stdout), stdout).toMatchObject({ status: 'succeeded', counts: { produced: 3 } });
  expect((await runCli(['export', 'run', '--format', 'csv'], options)).stdout).toMatch(/(two.*one[^]*){3}/);
  expect(provider.jobs).toEqual([]);
  expect(provider.direct).toHaveLength(6);
});

const HEARS_CTRL_C = `
import os, signal, time
import data_designer.config as dd

heard = []
usual = signal.getsignal(signal.SIGINT)
signal.signal(signal.SIGINT, lambda *args: heard.append(usual(*args)))

@dd.custom_column_generator()
def interrupt(row):
    if not heard:
        os.kill(os.getpid(), signal.SIGINT)
    while not heard:
        time.sleep(0.01)
    return {**row, "said": "done"}
`;

test('a Python file serves the next run of a program that outlived Ctrl-C', async ({ skip }) => {
  needsPython(skip);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('PYTHONPATH', pythonEnv('').PYTHONPATH).stubEnv('FANMILL_PYTHON', python);
  const fanmill = new Fanmill({ plugins: [join(folderWith({ 'hears.py': HEARS_CTRL_C }), 'hears.py')] });
  const config = { columns: [{ name: 'said', column_type: 'custom', generator_function: 'interrupt' }] };
  for (const run of ['first', 'second']) {
    expect((await fanmill.preview({ config, num_records: 1 })).result.status, run).toBe('succeeded');
  }
});

const DIES_ONCE = `
import os
import data_designer.config as dd

@dd.custom_column_generator()
def fragile(row):
    if not os.path.exists("died"):
        open("died", "w").close()
        os._exit(1)
    return {**row, "said": "done"}
`;

test('serve starts a Python file again for the run after the one that it died in', async ({ skip }) => {
  needsPython(skip);
  const columns = [{ name: 'said', column_type: 'custom', generator_function: 'fragile' }];
  const cwd = folderWith({ 'dies.py': DIES_ONCE, 'job.json': { config: { columns }, num_records: 1 } });
  const env = { PYTHONPATH: pythonEnv('').PYTHONPATH, FANMILL_PYTHON: python, FANMILL_TOKEN: 'token' };
  const { child, printed } = await startCli(['serve', '--port', '0', '--plugin', 'dies.py'], { cwd, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [, url] = await printed(/Listening on (\S+)\n/);
  const create = async () => (await runCli(['create', 'job.json', '--remote', url, '--json'], { cwd, env })).json;
  expect(await create()).toMatchObject({ status: 'stopped', error: { code: 'interrupted' } });
  expect(await create()).toMatchObject({ status: 'succeeded', counts: { produced: 1 } });
});
