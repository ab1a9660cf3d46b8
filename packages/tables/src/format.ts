import type { Field, Row } from '#base';
import { InvalidJobError, type ReadOptions } from '#schema';
import type { ByteSource } from './byte-source.ts';
import type { Shape } from './shape.ts';

export interface SeedFile extends ByteSource {
  /** A path or URL, for messages. */
  name: string;
}

/** A place between two records. `offset` is in bytes or rows, as suits the format; `line` counts from 1. */
export interface Position {
  offset: number;
  line: number;
}

export interface Settings {
  options: ReadOptions;
  idColumn: string | null;
  wanted: readonly string[];
  note: (message: string) => void;
  /** Sets the profile's `revised`. */
  revise: () => void;
}

/** A field, with the name that the file has for it. */
export interface Column extends Field {
  source: string;
  /** Its points divide thousands, as in `1.500,25`. */
  pointsGroup?: boolean;
}

export interface Surveyed {
  count: number;
  end: Position;
  /** The number that a spreadsheet shows beside each of the rows. */
  rowNumbers?: number[];
}

/** A way of storing rows. Its `Layout` is what it detected in one file, as plain JSON. */
export interface Format<Layout = unknown> {
  /** The `read_options` that it honours. */
  readonly options: readonly (keyof ReadOptions)[];
  detect(file: SeedFile, settings: Settings): Promise<Layout>;
  /** Adds each page to what `table` has seen, and may refine the layout as it goes. */
  survey(file: SeedFile, layout: Layout, table: Shape, settings: Settings, from?: Position): AsyncIterable<Surveyed>;
  /** Gives each column its type, once every file has been surveyed. */
  settle(columns: NamedShape[], settings: Settings, tableName: string): Column[];
  read(
    file: SeedFile,
    layout: Layout,
    columns: Column[],
    from?: Position,
  ): AsyncIterable<{ rows: Row[]; start: Position }>;
}

export interface NamedShape {
  name: string;
  source: string;
  shape: Shape;
}

export function badSeed(place: string, message: string): InvalidJobError {
  return new InvalidJobError({ path: place, message });
}

export function placeOfLine(file: SeedFile, line: number): string {
  return `${file.name}, line ${line}`;
}

export function badLine(file: SeedFile, line: number, message: string): InvalidJobError {
  return badSeed(placeOfLine(file, line), message);
}
