/** How much of a provider's limit the runs of one deployment use together. Every figure is simulated. */
import { withBundle } from '../../test/simulation/load.ts';
import { runChild } from '../lambda/child.ts';
import { printTable, verdict, whole } from '../lambda/table.ts';

const ROWS = 30_000;
const CASES = [
  { runs: 5, limit: 'requests_per_minute', amount: 1_000 },
  { runs: 5, limit: 'tokens_per_minute', amount: 750_000 },
  { runs: 1, limit: 'tokens_per_minute', amount: 750_000 },
];

const lines = await withBundle('bench/deployment/case.ts', async (file) => {
  const measured: string[][] = [];
  for (const { runs, limit, amount } of CASES) {
    const jobs = Array.from({ length: runs }, () => ({ rows: ROWS / runs, parallel: 2_000 }));
    const { peak, used, ends } = await runChild<{ peak: number; used: number; ends: number[] }>(file, [
      { [limit]: amount },
      jobs,
    ]);
    measured.push([
      `${runs} × ${whole(ROWS / runs)}`,
      `${whole(amount)} ${limit.replace('_per_', ' a ')}`,
      ...[Math.min(...ends), Math.max(...ends)].map((minutes) => minutes.toFixed(1)),
      ...[peak, used].map((share) => `${(100 * share).toFixed(1)}%`),
      verdict(peak <= 1 && used >= 0.85),
    ]);
  }
  return measured;
});
printTable(['Runs × rows (simulated)', 'Limit', 'First ends, minutes', 'Last ends', 'Peak', 'Used', 'Met'], lines);
