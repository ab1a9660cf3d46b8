/** `npm run bench` measures everything; `-- w1 cold` only those parts, and `-- --runs 1` fewer times. */
import { rmSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { verdict } from './lambda/table.ts';
import { LOCAL, startServer } from './local.ts';
import { SCRATCH } from './measure.ts';

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '5' } },
  allowPositionals: true,
});
const SIMULATED = ['fan-out', 'deployment', 'reduce'];
const known = [...Object.keys(LOCAL), ...SIMULATED];
const unknown = positionals.filter((name) => !known.includes(name));
if (unknown.length > 0) throw new Error(`There is no benchmark ${unknown.join(', ')}. Known: ${known.join(', ')}.`);
const wanted = (name: string): boolean => positionals.length === 0 || positionals.includes(name);

const server = await startServer();
try {
  console.log(
    `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB\n`,
  );
  console.log('| Work | Fanmill | Baseline | Result | Target | Met |\n|---|---|---|---|---|---|');
  for (const [, measure] of Object.entries(LOCAL).filter(([name]) => wanted(name))) {
    for (const { work, ours, baseline, result, target, met } of await measure({
      runs: Number(values.runs),
      server: server.origin,
    })) {
      console.log(`| ${[work, ours, baseline, result, target, verdict(met)].join(' | ')} |`);
    }
  }
} finally {
  server.stop();
  rmSync(SCRATCH, { recursive: true, force: true });
}
for (const name of SIMULATED.filter(wanted)) await import(`./${name}/main.ts`);
