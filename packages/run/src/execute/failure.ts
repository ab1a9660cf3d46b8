/** Where a row is lost. Each failure goes from here into the journal, then its batch's marker, then `failures.jsonl`. */
import type { Row } from '#base';
import type { CellError } from '#schema';
import type { DatedFailure } from '../records/marker.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import type { BatchCell } from './cell.ts';
import type { CellFailure, Journal } from './journal.ts';

export interface LostCell {
  cell: BatchCell;
  /** The cells that its row had by then. */
  values: Row;
  error: CellError;
}

/** Journals the loss at once, so that a row that has failed is not paid for again after a crash. */
export function loseRow(journal: Journal, { cell, error }: LostCell): void {
  const { position: row, column, hasPaid } = cell;
  // A plugin that threw can be mended, and then needs the same replies. If it throws on them again, they go.
  const replays = (error.kind === 'custom_error' && hasPaid) || undefined;
  journal.recordFailure({ row, column, failure_kind: error.kind, reason: error.message, replays });
}

/** The failures that the journal holds for these rows, from this try or an earlier one. */
export function journalledFailures(journal: Journal, rows: WorkRow[]): DatedFailure[] {
  return rows.flatMap((row) => {
    const cause = journal.failureOf(row.position);
    return cause ? [failureRecord(row, cause)] : [];
  });
}

/** The failures of rows whose batch never committed. */
export function lostWithBatch(rows: WorkRow[], batch: number, generation: number): DatedFailure[] {
  const reason = `batch ${batch} failed on every try`;
  return rows.map((row) => failureRecord(row, { column: null, failure_kind: 'batch_lost', reason, generation }));
}

function failureRecord(row: WorkRow, cause: Pick<DatedFailure, keyof CellFailure | 'generation'>): DatedFailure {
  return { seed_row_index: row.position, ...originOf(row), ...cause } as DatedFailure;
}
