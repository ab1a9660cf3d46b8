import * as z from 'zod';
import { getOwn, setOwn } from '#base';
import { spendingSchema, totalSpending } from '#reuse';

const count = z.int().min(0);

const columnCountsSchema = spendingSchema.extend({
  /** The cells that the spending is of. */
  paid: count,
  /** The times that a reply was refused and the model was asked again. */
  corrections: count.default(0),
  /** In a run that reuses another, the cells of the rows that are settled. */
  reused: count,
  computed: count,
});
export type ColumnCounts = z.output<typeof columnCountsSchema>;

/** By column. */
export const cellCountsSchema = z.record(z.string(), columnCountsSchema);
export type CellCounts = z.output<typeof cellCountsSchema>;

export const NO_CELLS: ColumnCounts = { ...totalSpending([]), paid: 0, corrections: 0, reused: 0, computed: 0 };

export function addColumnCounts(total: CellCounts, column: string, added: ColumnCounts): void {
  const known = getOwn(total, column) ?? NO_CELLS;
  setOwn(total, column, {
    ...totalSpending([known, added]),
    paid: known.paid + added.paid,
    corrections: known.corrections + added.corrections,
    reused: known.reused + added.reused,
    computed: known.computed + added.computed,
  });
}

export function sumCellCounts(...parts: (CellCounts | undefined)[]): CellCounts {
  const total: CellCounts = {};
  for (const [column, counts] of parts.flatMap((part) => Object.entries(part ?? {}))) {
    addColumnCounts(total, column, counts);
  }
  return total;
}

/** The counts without those of settled rows, for a batch whose rows are to be made again. */
export function spendingAlone(cells: CellCounts): CellCounts {
  return Object.fromEntries(
    Object.entries(cells).map(([column, counts]) => [column, { ...counts, reused: 0, computed: 0 }]),
  );
}
