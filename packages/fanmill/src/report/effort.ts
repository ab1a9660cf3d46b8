/** What the run took: attempts, tokens and money. */
import { counted } from '#base';
import { type Attempt, type ModelUsage, type Result, totalUsage } from '#schema';
import { dollars, grouped } from '../text.ts';
import type { StageFacts } from './facts.ts';
import { type Content, html } from './html.ts';
import { byStage, type Cell, Figure, meter, note, table } from './widgets.ts';

export function attemptsSection(stages: StageFacts[]): Content {
  return byStage(stages, attemptsOf);
}

function attemptsOf({ retry, status }: StageFacts): Content {
  if (retry === null || retry.attempts.length === 0) return null;
  const { attempts, accepted, target, candidates, exhausted } = retry;
  const unfinished = status === 'running' ? 'Pending' : 'Cancelled';
  const rare = (
    [
      ['Undecided', 'undecided'],
      ['Failed', 'failed'],
      [unfinished, 'cancelled'],
    ] as const
  ).filter(([, key]) => attempts.some((attempt) => attempt[key] > 0));
  const rows = attempts.map((attempt, index) => [
    html`<b>${index + 1}</b>`,
    attempt.candidates,
    attempt.accepted,
    attempt.rejected,
    ...rare.map(([, key]) => attempt[key]),
    acceptance(attempt),
  ]);
  const heads = ['Attempt', 'Candidates', 'Accepted', 'Rejected', ...rare.map(([head]) => head), 'Acceptance'];
  const outcome = `${grouped(accepted)} of ${counted(target, 'row')} accepted, from ${counted(candidates, 'candidate')}.`;
  return [note([outcome, exhausted && ' The bound ran out.']), table('Acceptance per attempt', heads, rows)];
}

function acceptance({ accepted, candidates, cancelled }: Attempt): Content {
  return meter('produced', accepted, candidates - cancelled);
}

const USAGE_HEADS = ['Model', 'Requests', 'Errors', 'Throttled', 'Tokens in', 'Tokens out', 'Cost'];

export function usageSection({ usage, counts }: Result, stages: StageFacts[]): Content {
  const rows = stages.flatMap(({ name, usage: ofStage }) =>
    Object.entries(ofStage).map(([model, used]) => usageRow(name === undefined ? model : `${name} / ${model}`, used)),
  );
  if (rows.length === 0) return null;
  const total = totalUsage(usage);
  if (rows.length > 1) rows.push(usageRow(html`<b>Total</b>`, total));
  const { total_tokens, cost_usd, requests_without_usage: uncounted } = total;
  const price = cost_usd === null ? '' : ` and ${dollars((1000 * cost_usd) / counts.produced)}`;
  const isPartlyPriced = cost_usd !== null && Object.values(usage).some((used) => used.cost_usd === null);
  const remarks = [
    counts.produced > 0 &&
      `That is ${counted(Math.round((1000 * total_tokens) / counts.produced), 'token')}${price} for each 1,000 rows produced. `,
    isPartlyPriced && 'The cost leaves out the models that have no price. ',
    uncounted > 0 && `${counted(uncounted, 'reply', 'replies')} gave no token counts, so the true figures are higher.`,
  ];
  return [table('Usage by model', USAGE_HEADS, rows), remarks.some(Boolean) && note(remarks)];
}

function usageRow(label: Content, used: ModelUsage): Cell[] {
  const cost = new Figure(used.cost_usd === null ? 'no price' : dollars(used.cost_usd));
  const { requests, failed_requests, throttled_requests, input_tokens, output_tokens } = used;
  return [label, requests, failed_requests, throttled_requests, input_tokens, output_tokens, cost];
}
