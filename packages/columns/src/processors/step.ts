import type { Field, Row } from '#base';
import type { OutputRows } from '../column.ts';

/** A data set that a step writes beside the main one. */
export interface SideTable {
  /** The processor that it is named after; null for dropped columns, which all go into one table. */
  name: string | null;
  fields: Field[];
  /** Makes its row from a row as the step saw it. */
  rowFrom(row: Row): Row;
}

/** One processor, checked against the columns that reach it. */
export interface Step {
  /** The columns that leave it. */
  fields: Field[];
  side?: SideTable;
  /** Only plugins change rows: to drop a column is to stop naming it in `fields`. */
  change?(batch: OutputRows): Promise<OutputRows>;
}
