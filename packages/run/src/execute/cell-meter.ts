import type { ModelUsage } from '#schema';
import { addColumnCounts, type CellCounts, NO_CELLS } from '../records/cell-counts.ts';

/** What each column's cells cost in one try. Usage is kept by model, and a later estimate needs it by column. */
export class CellMeter {
  /** Undefined until something is spent. */
  counts: CellCounts | undefined;

  spend(column: string, usage: Partial<ModelUsage>, isCellsFirst: boolean): void {
    const { requests = 0, input_tokens = 0, output_tokens = 0, cost_usd = null } = usage;
    const spent = { ...NO_CELLS, requests, input_tokens, output_tokens, cost_usd, paid: Number(isCellsFirst) };
    addColumnCounts((this.counts ??= {}), column, spent);
  }
}
