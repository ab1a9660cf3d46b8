/**
 * The same Python program on NVIDIA's engine and on Fanmill's, each as a whole process that ends by loading its frame.
 * `npm run bench:python` takes about three minutes, most of them NVIDIA's; `-- w2` or `-- custom` does one part.
 */
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { pythonEnv, setUpPython } from '../../scripts/python.mjs';
import { startServer } from '../local.ts';
import { median, ROOT, SCRATCH } from '../measure.ts';

const WORKLOADS = {
  w2: { title: 'w2 from Python: three chained calls a row', rows: 5000, target: 30 },
  custom: { title: 'A Python custom column', rows: 100_000, target: 5 },
};

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '3' }, scale: { type: 'string', default: '1' } },
  allowPositionals: true,
});
const python = setUpPython('nvidia');
const out = join(SCRATCH, 'python');
const server = await startServer();

/** Wall time, and the CPU time of the process with its children. */
function measure(engine: string, workload: string, rows: number): { wall: number; cpu: number } {
  rmSync(out, { recursive: true, force: true });
  const command = [python, join(ROOT, 'bench/python/workload.py'), engine, workload, String(rows), out, server.origin];
  const { status, stderr } = spawnSync('bash', ['-c', 'TIMEFORMAT="%R %U %S"; time "$@"', 'bash', ...command], {
    env: { ...pythonEnv(join(ROOT, 'dist')), DATA_DESIGNER_HOME: join(out, 'home'), LC_NUMERIC: 'C' },
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) throw new Error(`${engine} failed on ${workload}:\n${stderr}`);
  const [wall = 0, user = 0, system = 0] = stderr.trim().split('\n').at(-1)?.split(' ').map(Number) ?? [];
  return { wall, cpu: user + system };
}

try {
  console.log('| Work | Fanmill | Data Designer | Result | Target | Met |\n|---|---|---|---|---|---|');
  for (const [name, { title, rows: allRows, target }] of Object.entries(WORKLOADS)) {
    if (positionals.length > 0 && !positionals.includes(name)) continue;
    const rows = Math.round(allRows * Number(values.scale));
    const runs = Array.from({ length: Number(values.runs) }, () => measure('fanmill', name, rows));
    const ours = { wall: median(runs.map(({ wall }) => wall)), cpu: median(runs.map(({ cpu }) => cpu)) };
    const theirs = measure('data_designer.interface', name, rows);
    const times = [ours, theirs].map(({ wall, cpu }) => `${wall.toFixed(1)} s, ${cpu.toFixed(1)} s of CPU`);
    const ratio = theirs.wall / ours.wall;
    const result = `${ratio.toFixed(1)}× as fast, ${(theirs.cpu / ours.cpu).toFixed(1)}× by CPU`;
    const cells = [`${title}, ${rows.toLocaleString('en')} rows`, ...times, result, `≥ ${target}×`];
    console.log(`| ${[...cells, ratio >= target ? 'yes' : '**no**'].join(' | ')} |`);
  }
} finally {
  server.stop();
  rmSync(out, { recursive: true, force: true });
}
