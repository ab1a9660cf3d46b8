/** What one cell of a column costs, by what an earlier run paid. */
import * as z from 'zod';
import { getOwn, type Row, stringifyJson, sum } from '#base';
import type { Usage } from '#schema';
import type { Definition } from './definition.ts';

export const spendingSchema = z.object({
  requests: z.number(),
  input_tokens: z.number(),
  output_tokens: z.number(),
  cost_usd: z.number().nullable(),
});
export type Spending = z.output<typeof spendingSchema>;

/** By column, for one cell. */
export const cellCostsSchema = z.record(z.string(), spendingSchema);
export type CellCosts = z.output<typeof cellCostsSchema>;

export interface Evidence {
  definitions: Definition[];
  /** By column, what some of its cells cost together. Runs of the first format did not record it. */
  metered: Record<string, Spending & { paid: number }>;
  /** The costs that the run took over from the one that it reused. */
  inherited: CellCosts;
  /** The stage's usage, the rows that it was spent on, and a few of them. */
  usage: Usage;
  rows: number;
  sample: Row[];
}

export function scaled({ requests, input_tokens, output_tokens, cost_usd }: Spending, factor: number): Spending {
  return {
    requests: requests * factor,
    input_tokens: input_tokens * factor,
    output_tokens: output_tokens * factor,
    cost_usd: cost_usd === null ? null : cost_usd * factor,
  };
}

/** The cost is unknown if that of any part with requests is. */
export function totalSpending(parts: readonly Spending[]): Spending {
  const isPriced = parts.every(({ requests, cost_usd }) => requests === 0 || cost_usd !== null);
  return {
    requests: sum(parts, ({ requests }) => requests),
    input_tokens: sum(parts, ({ input_tokens }) => input_tokens),
    output_tokens: sum(parts, ({ output_tokens }) => output_tokens),
    cost_usd: isPriced ? Math.round(sum(parts, ({ cost_usd }) => cost_usd ?? 0) * 1e10) / 1e10 : null,
  };
}

export function cellCostsOf(evidence: Evidence): CellCosts {
  const costOf = (column: Definition): Spending | undefined => {
    const metered = getOwn(evidence.metered, column.name);
    if (metered && metered.paid > 0) return scaled(metered, 1 / metered.paid);
    return getOwn(evidence.inherited, column.name) ?? shareOf(column, evidence);
  };
  return Object.fromEntries(
    evidence.definitions.flatMap((column) => {
      const cost = column.model && costOf(column);
      return cost ? [[column.name, cost]] : [];
    }),
  );
}

/** Divides a model's usage among the columns that call it, by the sizes of what they send and of what they hold. */
function shareOf(column: Definition, { definitions, usage, rows, sample }: Evidence): Spending | undefined {
  const used = getOwn(usage, column.model?.model ?? '');
  if (!used || used.requests === 0) return undefined;
  const callers = definitions.filter(({ model }) => model?.model === column.model?.model);
  const sizeOf = (name: string): number =>
    sum(sample, (row) => stringifyJson(getOwn(row, name) ?? null).length) / Math.max(1, sample.length);
  const weightOf = (size: (caller: Definition) => number): number =>
    (size(column) * callers.length) / sum(callers, size) || 1;
  const requests = Math.max(1, used.requests / Math.max(1, rows * callers.length));
  const mean = scaled(used, requests / used.requests);
  const input_tokens = mean.input_tokens * weightOf(({ bytes, reads }) => bytes + sum(reads, sizeOf));
  const output_tokens = mean.output_tokens * weightOf(({ name }) => sizeOf(name));
  const weight = (input_tokens + output_tokens) / (mean.input_tokens + mean.output_tokens) || 1;
  return { ...scaled(mean, weight), requests, input_tokens, output_tokens };
}
