/** What each column's cells cost, read from the journal. Usage is kept by model, and estimates and the report need it by column. */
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
  const cells = new Set<string>();
  for (const { row, column, usage } of charges) {
    const { requests = 0, input_tokens = 0, output_tokens = 0, cost_usd = null } = usage ?? {};
    const known = cells.size;
    const paid = usage ? cells.add(`${row} ${column}`).size - known : 0;
    addColumnCounts(counts, column, {
      ...NO_CELLS,
      requests,
      input_tokens,
      output_tokens,
      cost_usd,
      paid,
      corrections: usage ? 0 : 1,
    });
  }
  return counts;
}
