/** How much of a provider's limits a run on Lambda uses, and what AWS bills for it. Every figure is simulated. */
import { availableParallelism } from 'node:os';
import { forEachParallel } from '#base';
import { withBundle } from '../../test/simulation/load.ts';
import { runChild } from '../lambda/child.ts';
import type { Bill } from '../lambda/cloud.ts';
import { printTable, verdict, whole } from '../lambda/table.ts';
import type { Case, Outcome } from './simulate.ts';

const LEAST_USED = 0.85;
const LAMBDA_GB = 1769 / 1024;
/** Thousands of calls in flight outlive the default young generation, and collecting them would take most of the time. */
const FLAGS = ['--max-semi-space-size=128'];

const million = { rows: 1e6, max_parallel_requests: 2000 };
const PLANNED: Case = { ...million, method: 'calls' };
const SMALL_BATCHES: Case = {
  ...million,
  rows: 96_000,
  run_config: { buffer_size: 1000, max_concurrent_row_groups: 8 },
  method: 'calls',
};
const hundredMillion = { rows: 1e8, max_parallel_requests: 384_000, method: 'batches' } as const;
const CASES: Case[] = [
  PLANNED,
  { ...million, requests_per_minute: 10_000, method: 'batches' },
  { ...million, requests_per_minute: 10_000, timeout: 60, method: 'batches' },
  { ...million, tokens_per_minute: 5e6, max_tokens: 512, method: 'batches' },
  { ...million, tokens_per_minute: 5e6, method: 'batches' },
  hundredMillion,
  { ...hundredMillion, requests_per_minute: 2e6 },
  { ...hundredMillion, requests_per_minute: 2e6, timeout: 60 },
];

/** List prices in us-east-1, as docs/aws.md has them. */
const ITEMS: { name: string; usd: number; of: (bill: Bill) => number }[] = [
  { name: 'Lambda GB-seconds', usd: 0.0000133334, of: (bill) => bill.lambda_seconds * LAMBDA_GB },
  { name: 'S3 puts, copies and lists', usd: 0.005 / 1000, of: (bill) => bill.put + bill.copy + bill.list },
  { name: 'S3 gets', usd: 0.0004 / 1000, of: (bill) => bill.get },
  { name: 'State transitions', usd: 0.025 / 1000, of: (bill) => bill.transitions },
];

const outcomes = new Map<Case, Outcome>();
await withBundle('bench/fan-out/case.ts', (file) =>
  forEachParallel([...CASES, SMALL_BATCHES], availableParallelism(), async (given) => {
    outcomes.set(given, await runChild(file, given, FLAGS));
  }),
);

printTable(
  ['Rows (simulated)', 'Limits', 'Batches', 'Lambdas', 'Minutes', 'Peak', 'Used', 'Peak ≤ 100%, used ≥ 85%', 'Method'],
  CASES.map(fanOutRow),
);
console.log(
  '\nA replayed case runs the real plan, and every call of a few real batches, each with its share of the limits. The map is',
  'then put together from those recordings, drawn at random. It leaves out the growth of shares at the end, and reduce.',
);
printTable(
  [
    'Per million calls (simulated)',
    `Batches of 1,000 rows (scaled from ${whole(SMALL_BATCHES.rows)} calls)`,
    'As the plan chooses',
  ],
  ITEMS.map(({ name, usd, of }) => [
    name,
    ...[SMALL_BATCHES, PLANNED].map((given) => {
      const amount = (of(outcomes.get(given)?.bill as Bill) * 1e6) / given.rows;
      return `${whole(amount)} (${(amount * usd).toFixed(3)} USD)`;
    }),
  ]),
);

function fanOutRow(given: Case): string[] {
  const { batches, recorded, lambdas, seconds, peak, used } = outcomes.get(given) as Outcome;
  const { rows, max_parallel_requests, requests_per_minute, tokens_per_minute, max_tokens, timeout, method } = given;
  const limits = [
    `${whole(max_parallel_requests)} slots`,
    requests_per_minute && `${whole(requests_per_minute)} requests a minute`,
    tokens_per_minute && `${whole(tokens_per_minute)} tokens a minute, \`max_tokens\` ${max_tokens ?? 'unset'}`,
    timeout && `\`timeout\` ${timeout}`,
  ];
  return [
    whole(rows),
    limits.filter(Boolean).join(', '),
    ...[batches, lambdas, seconds / 60].map(whole),
    ...[peak, used].map((share) => `${(100 * share).toFixed(1)}%`),
    verdict(peak <= 1 && used >= LEAST_USED),
    method === 'calls' ? 'every call run' : `replayed from ${recorded} measured batches`,
  ];
}
