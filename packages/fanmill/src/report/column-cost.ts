/** Which column the money went to. */
import { sum } from '#base';
import { totalUsage } from '#schema';
import { dollars } from '../text.ts';
import type { ColumnUsage } from '../metadata.ts';
import type { StageFacts } from './facts.ts';
import { type Content, html } from './html.ts';
import { Figure, meter, note, table } from './widgets.ts';

type Line = ColumnUsage & { name: string };

const HEADS = ['Column', 'Requests', 'Corrections', 'Tokens in', 'Tokens out', 'Cost', 'Share'];

export function columnCostSection(stages: StageFacts[]): Content {
  const lines = stages.flatMap(linesOf);
  if (lines.length === 0) return null;
  const isPriced = lines.every(({ cost_usd }) => cost_usd !== null) && lines.some(({ cost_usd }) => cost_usd);
  const weight = (line: Line): number =>
    isPriced ? (line.cost_usd as number) : line.input_tokens + line.output_tokens;
  const whole = sum(lines, weight);
  const rows = lines
    .sort((a, b) => weight(b) - weight(a))
    .map((line) => [
      html`<b>${line.name}</b>`,
      line.requests,
      line.corrections,
      line.input_tokens,
      line.output_tokens,
      new Figure(line.cost_usd === null ? 'no price' : dollars(line.cost_usd)),
      meter('amount', weight(line), whole),
    ]);
  const lead: Content = `Shares are of ${isPriced ? 'the cost' : 'all tokens'}, lost rows and every attempt included. A correction is a call made because a reply was refused.`;
  return [note(lead), table('Usage by column', HEADS, rows)];
}

/** A stage's columns, and a line for whatever else it paid for, so that the lines add up to its usage. */
function linesOf({ name: stage, metadata, usage }: StageFacts): Line[] {
  const named = (name: string): string => (stage === undefined ? name : `${stage} / ${name}`);
  const lines = Object.entries(metadata?.column_usage ?? {}).map(([name, used]) => ({ ...used, name: named(name) }));
  const total = totalUsage(usage);
  const rest = (key: 'requests' | 'input_tokens' | 'output_tokens' | 'cost_usd'): number =>
    Math.max(0, (total[key] ?? 0) - sum(lines, (line) => line[key] ?? 0));
  if (lines.length === 0 || rest('requests') === 0) return lines;
  const other = {
    name: named('(no column)'),
    requests: rest('requests'),
    corrections: 0,
    input_tokens: rest('input_tokens'),
    output_tokens: rest('output_tokens'),
    cost_usd: total.cost_usd === null ? null : rest('cost_usd'),
  };
  return [...lines, other];
}
