import type { Row, Value } from '#base';
import type { CellError } from '#schema';

interface FillerBase<Cell> {
  readonly name: string;
  /** The columns that it fills: its own first, then its side effects. */
  readonly outputs: readonly string[];
  /** The columns that it reads. A skip in one of them skips this cell too, if `propagatesSkip`. */
  readonly requires: readonly string[];
  /** Further columns that must be there first, such as those of `skip.when`. */
  readonly waitsFor: readonly string[];
  readonly propagatesSkip: boolean;
  readonly skipWhen: ((row: Row, cell: Cell) => boolean) | null;
  /** What a skipped cell holds. Its side effects hold null. */
  readonly skipValue: Value;
}

/** Costs nothing and gives the same value every time: samplers and expressions. */
export interface InstantFiller<Cell> extends FillerBase<Cell> {
  readonly mode: 'instant';
  compute(row: Row, cell: Cell): Value;
}

/** Works on one row. It returns a value for each of its outputs. */
export interface CellFiller<Cell> extends FillerBase<Cell> {
  readonly mode: 'cell';
  generate(row: Row, cell: Cell): Promise<Row>;
}

/** Works on several rows at once. What it throws loses them all; an error in its result loses that row alone. */
export interface GroupFiller<Cell> extends FillerBase<Cell> {
  readonly mode: 'group';
  /** Rows per call. `Infinity` waits for every living row of the batch. */
  readonly size: number;
  generate(rows: Row[], cells: Cell[]): Promise<(Row | CellError)[]>;
}

/**
 * How one column is filled. Fillers never change the row that they are given. They throw a `CellError` to lose the row,
 * a `Halt` to stop the run, and let `Interrupted` through. `Cell` is whatever the caller hands to each cell.
 */
export type Filler<Cell> = InstantFiller<Cell> | CellFiller<Cell> | GroupFiller<Cell>;
