/** Where a row is lost. Each failure goes from here into the journal, then its batch's marker, then `failures.jsonl`. */
import { type Row, stringifyJson, type Value } from '#base';
import type { CellError } from '#schema';
import { type DatedDetail, DETAIL_SIZE, fitted } from '../records/details.ts';
import type { DatedFailure } from '../records/marker.ts';
import { type Origin, originOf, type WorkRow } from '../records/work-row.ts';
import type { BatchCell } from './cell.ts';
import type { Equipment } from './equipment.ts';
import type { Journal } from './journal.ts';

/** Once a try's details have taken this many characters, the rest are kept brief. */
const FULL_DETAILS_SIZE = 4_000_000;
const BRIEF_DETAIL_SIZE = 4_000;

export interface LostCell {
  cell: BatchCell;
  /** The cells that its row had by then. */
  values: Row;
  error: CellError;
}

/**
 * Returns the function that loses a row of one try. It journals the loss at once, so that a row that has failed is not
 * paid for again after a crash.
 */
export function rowLoser(journal: Journal, { compiled, maskKeys }: Equipment): (lost: LostCell) => void {
  const outputs = compiled.config.columns.flatMap((column) => column.outputs);
  let spent = 0;
  return ({ cell, values, error }) => {
    const made = outputs.filter((name) => Object.hasOwn(values, name));
    const cells = Object.fromEntries(made.map((name) => [name, values[name] as Value]));
    const size = spent < FULL_DETAILS_SIZE ? DETAIL_SIZE : BRIEF_DETAIL_SIZE;
    const detail = fitted({ ...error.detail, cells }, size, maskKeys);
    spent += stringifyJson(detail).length;
    const { position: row, column, hasPaid } = cell;
    // A plugin that threw can be mended, and then needs the same replies. If it throws on them again, they go.
    const replays = (error.kind === 'custom_error' && hasPaid) || undefined;
    journal.recordFailure({ row, column, failure_kind: error.kind, reason: error.message, detail, replays });
  };
}

/** What `explain` shows of these failures. It stays out of their records, which are safe to log. */
export function detailsOf(journal: Journal, failures: DatedFailure[]): DatedDetail[] {
  return failures.flatMap(({ seed_row_index: row, generation }) => {
    const detail = journal.failureOf(row)?.detail;
    return detail ? [{ row, generation, detail }] : [];
  });
}

/** The failures that the journal holds for these rows, from this try or an earlier one. */
export function journalledFailures(journal: Journal, rows: WorkRow[]): DatedFailure[] {
  return rows.flatMap((row) => {
    const cause = journal.failureOf(row.position);
    return cause ? [failureRecord(row, cause)] : [];
  });
}

/** The failures of rows whose batch never committed. One that had failed by then keeps its own cause. */
export function lostWithBatch(journal: Journal, rows: WorkRow[], batch: number, generation: number): DatedFailure[] {
  const reason = `batch ${batch} failed on every try`;
  const lost = { column: null, failure_kind: 'batch_lost', reason, generation } as const;
  return rows.map((row) => failureRecord(row, journal.failureOf(row.position) ?? lost));
}

/** The one place where a failure's record is made, whether a column, a lost batch or a reshape lost the row. */
export function failureRecord(
  row: Origin & { position: number },
  cause: Pick<DatedFailure, 'column' | 'failure_kind' | 'reason' | 'generation'>,
): DatedFailure {
  const { column, failure_kind, reason, generation } = cause;
  return { seed_row_index: row.position, ...originOf(row), column, failure_kind, reason, generation } as DatedFailure;
}
