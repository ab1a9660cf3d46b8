/**
 * `npm run simulate` runs 100,000 seeds; `-- --seeds N --from K` others; `-- --replay SEED` one, with its trace.
 * `-- --only TEXT` leaves out the seeds whose scenario does not have that in its name.
 */
import { parseArgs } from 'node:util';
import { loadSimulation } from './load.ts';

const { drawSchedule, simulate } = await loadSimulation();
const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '100000' },
    from: { type: 'string', default: '0' },
    only: { type: 'string', default: '' },
    replay: { type: 'string' },
  },
});
// A stray step's error is thrown again where the seed awaits it, and must not end the seeds that follow.
process.on('unhandledRejection', () => {});
const first = Number(values.replay ?? values.from);
const seeds = values.replay ? 1 : Number(values.seeds);
let [ran, failed] = [0, 0];
for (let seed = first; seed < first + seeds; seed++) {
  const { scenario, faults } = drawSchedule(seed);
  if (!scenario.name.includes(values.only)) continue;
  ran++;
  if (values.replay) console.log(scenario.name, faults);
  await simulate(scenario, seed, faults, values.replay ? console.log : undefined).catch((error: Error) => {
    failed++;
    console.log(`seed ${seed} (${scenario.name}): ${values.replay ? error.stack : error.message.split('\n')[0]}`);
    if (values.replay) console.dir(error, { depth: 5 });
  });
  if ((seed + 1) % 1000 === 0) console.log(`${seed + 1 - first} seeds, ${failed} failed`);
}
console.log(`${ran - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
