/** What a reshape step takes, gives and records. */
import type { Field, RandomKey, Row, Value } from '#base';
import type { FailureKind, FilterCause, Warning } from '#schema';
import type { Store } from '#store';
import type { Page } from '../spill/pages.ts';
import type { Program } from '../spill/phases.ts';

/** The caller's record that a row came from, however many stages ago. */
export interface Origin {
  source_row_index: number | null;
  seed_record_id: Value;
  /** After a reshape: the indices that led from the record to the row. */
  path?: number[];
  /** For a group that is of no one record. */
  group_key?: Row;
  /** Stands for the record where the run has no seed: its position when it was first reshaped. */
  ancestor?: number;
}

export interface Entry {
  row: Row;
  origin: Origin;
}

/** Rows from outside, in parts that one task each can take. */
export type Source = (() => AsyncIterable<Entry[]>)[];

/** A row that a step removed on purpose. */
export interface Filtered {
  origin: Origin;
  cause: FilterCause;
  /** The row that stays, or the row of `against`. */
  match?: Origin;
  similarity?: number;
}

/** A row that a step could not make. `row` has the cells that are known. */
export interface Lost extends Entry {
  column: string | null;
  failure_kind: FailureKind;
  reason: string;
}

/** The records, or earlier groups, that went into a group of no one record. */
export interface Merged {
  into: Origin;
  from: Origin[];
}

/** What a step has done, over all intakes. */
export interface StepRecord {
  rowsIn: number;
  rowsOut: number;
  filtered: Page<Filtered>[];
  lost: Page<Lost>[];
  merged: Page<Merged>[];
  warnings: Warning[];
  /** The rows that later ones are held against. */
  earlier: Page<Entry>[];
  /** The members of the groups that it has lost, which may yet be completed. */
  held: Page<Member>[];
}

export interface Member {
  key: string;
  position: number;
  cells: Row;
  origin: Origin;
}

/** A step that looks at one row at a time. */
export interface RowStep {
  scope: 'row';
  /** Of the rows that it gives. */
  fields: Field[];
  /** The columns that it needs, and those that it adds, replaces or removes. */
  reads: string[];
  changes: string[];
  /** The column that a failure names. */
  column: string | null;
  /** Gives the rows that one becomes, or why it becomes none. That throws a `CellError` to lose the row. */
  prepare(random: RandomKey): Promise<(entry: Entry) => Entry[] | FilterCause>;
}

/** A step that needs to see all the rows. */
export interface TableStep {
  scope: 'table';
  fields: Field[];
  /** Whether it reports the rows lost before it, as a group does, so that they are not passed to later steps. */
  absorbsLosses: boolean;
  run(input: Page<Entry>[], context: StepContext): Program<{ rows: Page<Entry>[]; record: Partial<StepRecord> }>;
}

export type Step = RowStep | TableStep;

export interface StepContext {
  store: Store;
  batchRows: number;
  random: RandomKey;
  before: StepRecord;
  /** The rows that were lost before this step, as far as their cells are known. */
  lostBefore: Source;
  against: Source;
}
