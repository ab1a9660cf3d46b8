/** An estimate for a person. */
import { counted, sum } from '#base';
import type { Cause, ColumnEstimate, Estimate } from '#schema';
import { dollars, oneLine, safe } from '../text.ts';
import { causeCounts, headed, section } from './summary.ts';
import type { Look } from './terminal.ts';
import { wrap } from './wrap.ts';

const CAUSES: Record<Cause, string> = {
  new_row: 'in new rows',
  changed_input: 'with a changed input',
  changed_column: 'in a changed column',
  unfinished: 'unfinished',
};

export function estimateLines(estimate: Estimate, { paint, width }: Look): string[] {
  const { requests, input_tokens, output_tokens, cost_usd, batch_cost_usd, stages, columns } = estimate;
  const inBatches =
    batch_cost_usd === null || batch_cost_usd === cost_usd
      ? ''
      : ` with direct calls or ${dollars(batch_cost_usd)} with --batch-api`;
  const price = cost_usd === null ? '' : `, ${dollars(cost_usd)}${inBatches}`;
  const total =
    requests === 0
      ? 'no model calls'
      : `${counted(requests, 'request')}, about ${counted(input_tokens + output_tokens, 'token')}${price}`;
  const tables = stages.length > 0 ? stages : [{ name: 'Columns', columns }];
  const notes = [...estimate.notes, ...caveatsOf(tables.flatMap((table) => Object.entries(table.columns)))];
  return [
    `${paint('bold', 'estimate:')} ${total}`,
    ...tables.flatMap((table) => section(oneLine(table.name), headed(columnRows(table.columns), paint), paint)),
    ...section(
      'Notes',
      notes.flatMap((note) => wrap(safe(note), width - 2)),
      paint,
    ),
  ];
}

function columnRows(columns: Estimate['columns']): (string | number)[][] {
  const rows = Object.entries(columns).map(([name, column]) => {
    const { reused, to_run, model, cost_usd } = column;
    const cost = !model || to_run === 0 ? '' : cost_usd === null ? 'no price' : dollars(cost_usd);
    return [oneLine(name, 40), reused, to_run, cost, oneLine(whyOf(column))];
  });
  return [['column', 'reused', 'to run', 'cost', 'why'], ...rows];
}

function whyOf({ why, note }: ColumnEstimate): string {
  const counts = causeCounts(why, CAUSES);
  return note && counts ? `${counts}: ${note}` : counts;
}

function caveatsOf(columns: [string, ColumnEstimate][]): string[] {
  const paid = columns.filter(([, { requests }]) => requests > 0);
  const guessed = paid.filter(([, { model }]) => model?.tokens === 'guessed').map(([name]) => name);
  return [
    sum(paid, ([, { why }]) => why.changed_input) > 0 &&
      'Cells below one that is to run are counted in full. Where that one comes out the same, they are reused.',
    guessed.length > 0 &&
      `No earlier run measured the tokens of ${guessed.join(', ')}, so those are a guess. A preview measures them.`,
    paid.some(([, { cost_usd }]) => cost_usd === null) &&
      'Give the models prices in the providers file to see the cost.',
  ].filter((note) => note !== false);
}
