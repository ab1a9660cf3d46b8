/** What each column's cells cost, read from the journal. Usage is kept by model, and estimates and the report need it by column. */
import { type Spending, totalSpending } from '#reuse';
import type { ModelUsage } from '#schema';
import { addColumnCounts, type CellCounts, NO_CELLS } from '../records/cell-counts.ts';

/** In place of a digest, marks that a cell asked again. Like a reply, it is written once however often the cell is replayed. */
export const CORRECTION = 'correction';

/** A reply that was paid for, or with no usage a correction. */
export interface Charge {
  row: number;
  column: string;
  usage: Partial<ModelUsage> | undefined;
}

export function chargesOf(
  kept: (Omit<Charge, 'usage'> & { key: string }) | undefined,
  usage: Charge['usage'],
): Charge[] {
  return kept && (usage || kept.key === CORRECTION) ? [{ row: kept.row, column: kept.column, usage }] : [];
}

export function meterCells(charges: Charge[]): CellCounts {
  const counts: CellCounts = {};
  for (const column of new Set(charges.map((charge) => charge.column))) {
    const charged = charges.filter((charge) => charge.column === column);
    const paid = charged.filter(({ usage }) => usage);
    addColumnCounts(counts, column, {
      ...NO_CELLS,
      ...totalSpending(paid.map(({ usage }) => spendingOf(usage))),
      paid: new Set(paid.map(({ row }) => row)).size,
      corrections: charged.length - paid.length,
    });
  }
  return counts;
}

function spendingOf({
  requests = 0,
  input_tokens = 0,
  output_tokens = 0,
  cost_usd = null,
}: Charge['usage'] = {}): Spending {
  return { requests, input_tokens, output_tokens, cost_usd };
}
