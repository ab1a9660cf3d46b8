import type { Row } from '#base';
import { runRows, type Filler } from '#scheduler';
import { CellError, type Warning } from '#schema';
import type { RunContext } from '../context/context.ts';
import type { CellCounts } from '../records/cell-counts.ts';
import { causeOf, haltFor } from '../records/halt.ts';
import type { DatedFailure } from '../records/marker.ts';
import { addWarnings } from '../records/tally.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import type { AnswerSource } from './answers.ts';
import { BatchCell, type BatchScope, type CallQueue } from './cell.ts';
import type { Equipment } from './equipment.ts';
import { journalledFailures, rowLoser } from './failure.ts';
import type { Journal } from './journal.ts';

/** After this many tries that ran out of time with nothing to show, a call that does so again loses its row. */
const IDLE_TRIES = 3;

/** What became of the rows that a try was given. Those in neither list are still to do. */
export interface Filled {
  /** With every column in `values`. */
  done: WorkRow[];
  failures: DatedFailure[];
  warnings: Warning[];
  /** How many cells were reused, in a run that reuses another. */
  cells?: CellCounts | undefined;
}

export interface FillOptions {
  equipment: Equipment;
  journal: Journal;
  /** The cells that a row begins with. They are filled in place. */
  startingCells: (row: WorkRow) => Row;
  queue: CallQueue | null;
  /** The last is asked first. */
  sources: readonly AnswerSource[];
  /** By default a row's draw is its position. */
  drawOf?: ((position: number) => number) | undefined;
}

/** Runs the scheduler over the rows. A fault of the run raises a halt; any other is thrown once the batch is quiet. */
export async function fillRows(
  { store, control, progress, driver }: Pick<RunContext, 'store' | 'control' | 'progress' | 'driver'>,
  given: WorkRow[],
  { equipment, journal, queue, startingCells, sources, drawOf = (position) => position }: FillOptions,
): Promise<Filled> {
  const rows = given.filter(({ position }) => !journal.failureOf(position));
  const cells = rows.map(startingCells);
  const ends = Array.from<string | undefined>({ length: rows.length });
  const warnings = new Map<number, Warning[]>();
  const faults: unknown[] = [];
  const scope: BatchScope = {
    store,
    control,
    progress,
    journal,
    drawOf,
    queue,
    lastChance: journal.idleTries >= IDLE_TRIES,
    hasEnded: (row) => ends[row] !== undefined || faults.length > 0,
    warn(row, column, code, message) {
      const known = warnings.get(row) ?? [];
      if (known.some((warning) => warning.column === column && warning.message === message)) return;
      warnings.set(row, [...known, { code, column, message, count: 1 }]);
    },
    // After a leading spread, Node 20 would give each batch's scope a new shape, and compile the cells' code again.
    ...equipment,
  };
  const onFault = (error: unknown): void => {
    const isHalt = haltFor(error) !== null;
    if (!isHalt) faults.push(error);
    // If this batch will get no other try, the others stop paying at once.
    if (isHalt || !driver.retriesSteps) control.raise(causeOf(error));
  };
  const loseRow = rowLoser(journal, equipment);
  const rowAt = (row: number): WorkRow => rows[row] as WorkRow;

  await runRows<BatchCell>({
    fillers: equipment.compiled.config.columns.map((column) =>
      sources.reduce<Filler<BatchCell>>((filler, source) => source(filler, column), column),
    ),
    rows: cells,
    window: equipment.window,
    abort: control.abort,
    // A stopping run still finishes the rows whose answers it already has.
    mayBegin: (row) => faults.length === 0 && (!control.stop.aborted || journal.knows(rowAt(row).position)),
    beginCell: (row, filler, isSalvage) => new BatchCell(scope, row, filler, rowAt(row).position, isSalvage),
    endCell(cell, end, isPutOff) {
      const failed = end instanceof CellError;
      // A row that failed before, and is here to be tried again, says nothing about the health of the run.
      const sign = cell.isOldNews || (failed && rowAt(cell.row).failed) ? 'unsettled' : end;
      if (cell.ticket !== null) equipment.breaker.end(cell.filler, cell.ticket, sign);
      if (!failed || isPutOff) return;
      try {
        loseRow({ cell, values: cells[cell.row] as Row, error: end });
      } catch (error) {
        onFault(error);
      }
    },
    endRow(row, { state }) {
      ends[row] = state;
      if (state === 'done') journal.forget(rowAt(row).position);
      if (state !== 'cancelled') progress.done++;
      if (state === 'failed') progress.failed++;
    },
    onFault,
  });
  if (faults.length > 0) throw faults[0];

  const filled: Filled = { done: [], failures: journalledFailures(journal, given), warnings: [] };
  rows.forEach((row, at) => {
    if (ends[at] !== 'done') return;
    filled.done.push({ position: row.position, ...originOf(row), values: cells[at] as Row });
    if (warnings.size > 0) addWarnings(filled.warnings, warnings.get(at) ?? []);
  });
  return filled;
}
