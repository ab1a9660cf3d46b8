import type { Clock, Field, PlainValue, Row } from '#base';
import type { Store } from '#store';
import type { RowNumbers } from './row-numbers.ts';

export interface SeedOptions {
  /** The source's place in the job, for problems. */
  path: string;
  /** It keeps its text unless every value prints back exactly as written. */
  idColumn: string | null;
  /**
   * Names that the job refers to and does not make itself. One that matches a single column but for letter case and
   * spacing becomes that column's name.
   */
  wanted?: readonly string[];
  env: Readonly<Record<string, string | undefined>>;
  openStore(location: string): Store;
  /** For waiting out a busy server: the time, a way to stop, and a way to say so. */
  clock?: Clock | undefined;
  signal?: AbortSignal | undefined;
  onNotice?: ((message: string) => void) | undefined;
}

/** What a whole pass over a seed found. It is plain JSON, so that a later process can read the rows with it. */
export interface TableProfile {
  fields: Field[];
  rowCount: number;
  /** What was detected or passed over that the user should hear of, such as a title above the header. */
  notes: string[];
  /** Version 0.1 read some of these cells or types otherwise, so a run that it began has another copy of them. */
  revised?: boolean;
  /** Only for CSV and Excel. */
  rowNumbers?: RowNumbers;
  /** The reader's own findings: delimiter, encoding, file list and the like. */
  layout: PlainValue;
}

export type Inspection = { done: true; profile: TableProfile } | { done: false; checkpoint: PlainValue };

export interface TablePage {
  /** Each row has every field of the profile, conformed to its type. */
  rows: Row[];
  /** Plain JSON. Reading from it gives this page's first row again, without reading what came before where the format allows. */
  cursor: PlainValue;
}

/** A seed of any size, read in two streaming passes. Bad input throws an `InvalidJobError` that names file and line. */
export interface Table {
  /** For messages. */
  readonly name: string;
  /** The first pass. It asks `shouldPause` between pages, after some progress, and goes on from the checkpoint that it then returns. */
  inspect(options?: { checkpoint?: PlainValue; shouldPause?: () => boolean }): Promise<Inspection>;
  read(profile: TableProfile, cursor?: PlainValue): AsyncIterable<TablePage>;
  /** Reads a file that a cell names, relative to the seed's own folder. Null if it is absent or the path leaves that folder. */
  readBeside(path: string): Promise<Uint8Array | null>;
}
