import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { openRun } from '#run';
import { folderWith, runCli, startCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';
import { jobOf, VirtualRun } from './support/virtual-run.ts';

const ROWS = 12;
const OUT = "it's a $run";

/** Starts a run whose third call is held until the test lets it go. */
async function startHeldRun() {
  const held = withResolvers();
  const released = withResolvers();
  const server = await startModelServer(async ({ prompt }) => {
    if (prompt !== 'Row 2') return;
    held.resolve();
    await released.promise;
  });
  onTestFinished(() => server.close());
  const inference_parameters = { max_parallel_requests: 1, timeout: 600 };
  const model = { alias: 'a', model: 'm', provider: 'local', inference_parameters };
  const cwd = folderWith({
    'my providers.json': [server.provider],
    'seed.csv': ['n', ...Array(ROWS).keys()].join('\n'),
    'job.json': {
      model_configs: [model],
      columns: [{ name: 'text', column_type: 'llm-text', model_alias: 'a', prompt: 'Row {{ n }}' }],
    },
  });
  const args = ['create', 'job.json', '--seed', 'seed.csv', '--providers', 'my providers.json', '--out', OUT, '--json'];
  const running = await startCli(args, { cwd });
  onTestFinished(() => void running.child.kill('SIGKILL'));
  await held.promise;
  return { ...running, cwd, server, release: released.resolve };
}

function withResolvers() {
  let resolve = () => {};
  const promise = new Promise<void>((settle) => (resolve = settle));
  return { promise, resolve };
}

test.each(['SIGINT', 'SIGTERM'] as const)('%s drains, and the printed command finishes the run', async (signal) => {
  const { child, printed, ended, cwd, server, release } = await startHeldRun();
  child.kill(signal);
  await printed(signal === 'SIGINT' ? /Waiting for 1 call in flight/ : /Stopping/);
  release();
  const { code, json, stderr } = await ended;
  expect([code, json.status, json.error.code]).toEqual([3, 'stopped', 'cancelled']);
  expect(json.counts).toMatchObject({ produced: 3, cancelled: ROWS - 3, failed: 0 });

  const command = /To resume:\n {2}(.*)/.exec(stderr)?.[1] ?? '';
  const { stdout } = await promisify(exec)(command, { cwd });
  expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', run_id: json.run_id });
  expect(server.calls).toHaveLength(ROWS);
});

test('cancel stops a run from another process, and resume needs only its folder', async () => {
  const { ended, cwd, server, release } = await startHeldRun();
  expect((await runCli(['status', OUT, '--json'], { cwd })).json.status).toBe('running');
  expect((await runCli(['cancel', OUT, '--json'], { cwd })).json.cancelled).toBe(true);
  // The call stays held, so the run can end only by seeing the cancel, and giving that call up.
  const stopped = await ended;
  expect(stopped).toMatchObject({ code: 3, stderr: expect.stringContaining('--resume') });
  expect(stopped.json).toMatchObject({ error: { code: 'cancelled' }, counts: { produced: 2 } });
  release();
  const resumed = await runCli(['resume', OUT, '--providers', 'my providers.json', '--json'], { cwd });
  const again = server.calls.filter(({ repeat }) => repeat > 0).map(({ prompt }) => prompt);
  expect([resumed.json.counts.produced, server.calls.length, again]).toEqual([ROWS, ROWS + 1, ['Row 2']]);
});

test('a call that is answered soon after such a cancel is kept, and not paid for again', async () => {
  const run = new VirtualRun(({ row }) => {
    if (row !== 2) return undefined;
    void openRun(run.store).then((folder) => folder.cancel());
    return { delayMs: 3000 };
  });
  const job = jobOf({ rows: ROWS, parallel: 1, resume: 'if_possible' });
  expect(await run.local(job)).toMatchObject({ error: { code: 'cancelled' }, counts: { produced: 3 } });
  expect([(await run.local(job)).counts.produced, run.calls.length]).toEqual([ROWS, ROWS]);
});

test('a spent budget says how to raise it, and resume takes a higher one and more rows', async () => {
  const cwd = folderWith({ 'job.json': jobOf({ rows: 20, parallel: 1, budget: { max_total_tokens: 1 } }) });
  const stopped = await runCli('create job.json --simulate -n 10 --out run'.split(' '), { cwd });
  expect(stopped).toMatchObject({ code: 3, stderr: expect.stringContaining('add a higher --max-total-tokens') });
  const { json } = await runCli('resume run --max-total-tokens 100000 -n 15 --json'.split(' '), { cwd });
  expect(json).toMatchObject({ status: 'succeeded', counts: { produced: 15 }, usage: { m: { requests: 15 } } });
});

test('serve takes a run from --remote, and ends on SIGTERM', async () => {
  const columns = [{ name: 'twice', column_type: 'expression', expr: '{{ n * 2 }}', dtype: 'int' }];
  const cwd = folderWith({ 'seed.csv': 'n\n1\n2\n', 'job.json': { columns } });
  const { child, printed, ended } = await startCli(['serve', '--port', '0', '--out', 'stage'], { cwd });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [, url, FANMILL_TOKEN] = await printed(/Listening on (\S+)\nFANMILL_TOKEN=(\S+)\n/);
  const fanmill = (...args: string[]) => runCli(args, { cwd, env: { FANMILL_TOKEN } });

  const { json } = await fanmill('create', 'job.json', '--seed', 'seed.csv', '--remote', url, '--json');
  expect(json.status).toBe('succeeded');
  expect((await fanmill('export', json.location)).stdout).toBe('{"n":1,"twice":2}\n{"n":2,"twice":4}\n');
  expect((await fanmill('status', json.run_id, '--remote', url, '--json')).json).toEqual(json);
  expect((await fanmill('resume', json.location, '-n', '3', '--json')).json.counts.produced).toBe(3);
  child.kill('SIGTERM');
  expect((await ended).code).toBe(0);
});
