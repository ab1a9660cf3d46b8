import { getOwn, type Row, setOwn, type Value } from '#base';
import type { Definition } from './definition.ts';
import { markOf, mediaMarksOf, type ReadImage } from './marks.ts';

/** An answer from the journal of a row that never finished, under a digest of what was asked. */
export interface PastAnswer {
  column: string;
  key: string;
  value: Value;
  /** The column's model aliases when it asked, since they are part of the key. */
  aliases: string[];
}

/** All that an earlier run can give to one row. */
export interface PastRow {
  /** The position whose random streams it drew from. */
  draw: number;
  /** The cells that can be taken. */
  cells: Row;
  /** The marks of the other values that those cells were made from. */
  marks: Record<string, string>;
  media?: Record<string, string>;
  answers?: PastAnswer[];
  /** The earlier run lost it. */
  lost?: true;
}

/** Makes the past rows of one stage. */
export class PastRowMaker {
  readonly #outputs: string[];
  readonly #givenReads: string[];
  readonly #media: string[];
  readonly #readImage: ReadImage;

  constructor(definitions: Definition[], readImage: ReadImage) {
    this.#outputs = definitions.flatMap(({ outputs }) => outputs);
    const reads = definitions.flatMap(({ reads, gate }) => [...reads, ...(gate?.reads ?? [])]);
    this.#givenReads = [...new Set(reads)].filter((name) => !this.#outputs.includes(name));
    this.#media = [...new Set(definitions.flatMap(({ media }) => media))];
    this.#readImage = readImage;
  }

  get readsMedia(): boolean {
    return this.#media.length > 0;
  }

  /** `given` is the row that the stage began with, and `held` has the generated cells that the run still holds. */
  make(draw: number, given: Row, held: Row): PastRow {
    const row: PastRow = { draw, cells: {}, marks: {} };
    for (const name of this.#outputs) if (Object.hasOwn(held, name)) setOwn(row.cells, name, held[name] as Value);
    for (const name of this.#givenReads) setOwn(row.marks, name, markOf(getOwn(given, name) ?? null));
    return row;
  }

  async addMedia(row: PastRow, given: Row): Promise<void> {
    row.media = await mediaMarksOf({ ...given, ...row.cells }, this.#media, this.#readImage);
  }
}

/** The mark of a value that can't be known. No value has it. */
const UNKNOWN_MARK = '?';

/**
 * What a row that never finished passes on: its own answers, and what a run before it had `given` it. Of that, only the
 * columns that its own run left as they were can be taken, and only if the row is as it was when they were made.
 */
export function inherit(own: PastRow, given: PastRow, columns: Definition[], unchanged: Set<string>): PastRow {
  const isEdited = (name: string, mine = own.marks, theirs = given.marks): boolean =>
    Object.hasOwn(mine, name) && getOwn(mine, name) !== getOwn(theirs, name);
  const stands = ({ name, reads, media, gate }: Definition): boolean =>
    unchanged.has(name) &&
    ![...reads, ...(gate?.reads ?? [])].some((read) => isEdited(read)) &&
    !media.some((read) => isEdited(read, own.media ?? {}, given.media ?? {}));
  const row: PastRow = { ...own, cells: {}, marks: { ...given.marks, ...own.marks }, answers: own.answers ?? [] };
  if (given.media) row.media = { ...given.media, ...own.media };
  for (const column of columns) {
    const isKept = stands(column);
    if (isKept) row.answers?.unshift(...(given.answers ?? []).filter((answer) => answer.column === column.name));
    for (const name of column.outputs) {
      const value = getOwn(given.cells, name);
      if (isKept && value !== undefined) setOwn(row.cells, name, value);
      // The cells that are kept were made from the old value, so they must not be held against a newer one.
      else if (!isKept) setOwn(row.marks, name, value === undefined ? UNKNOWN_MARK : markOf(value));
    }
  }
  return row;
}
