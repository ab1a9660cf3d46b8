import type { SchemaTree } from 'hyparquet';
import { getMaxDefinitionLevel, getMaxRepetitionLevel, isFlatColumn } from 'hyparquet/src/schema.js';
import type { ColumnPages } from './column-pages.ts';
import type { Values } from './page.ts';

type Levels = Uint8Array | Uint32Array;

/** Some whole rows of a leaf, as the library assembles them. */
export interface LeafPart {
  skipped: 0;
  data: [Values];
  definitionLevels: Levels;
  repetitionLevels: Levels;
}

const NO_LEVELS = new Uint8Array(0);

/** Cuts a leaf column's pages at the ends of rows, since each column's pages end at different rows. */
export class LeafRows {
  /** Whole rows that can be taken without reading. */
  ready = 0;
  readonly #pages: ColumnPages;
  readonly #repeats: boolean;
  /** The level of a value that is present. A flat column's values include its nulls, and have no levels. */
  readonly #defined: number | null;
  #values: Values = [];
  #nextValue = 0;
  #definitions: Levels = NO_LEVELS;
  #repetitions: Levels = NO_LEVELS;

  constructor(pages: ColumnPages, schemaPath: SchemaTree[]) {
    this.#pages = pages;
    this.#repeats = getMaxRepetitionLevel(schemaPath) > 0;
    this.#defined = (!isFlatColumn(schemaPath) && getMaxDefinitionLevel(schemaPath)) || null;
  }

  async skip(rows: number): Promise<void> {
    for (let left = rows; left > 0; ) {
      left -= await this.fill(this.#repeats ? 0 : left);
      const taken = Math.min(left, this.ready);
      this.take(taken);
      left -= taken;
    }
  }

  /** Reads until a row is ready, or until pages of up to `skippable` rows were passed over. Returns their rows. */
  async fill(skippable = 0): Promise<number> {
    while (this.ready === 0) {
      if (this.#pages.done) throw new Error('a column has fewer rows than its row group');
      // What is left is the beginning of a row that goes on in the next page.
      const begun = Array.from(this.#values.slice(this.#nextValue) as unknown[]);
      [this.#values, this.#nextValue] = [[], 0];
      const page = await this.#pages.next(skippable);
      if (page.skipped > 0) return page.skipped;
      const { data = [], definitionLevels = NO_LEVELS, repetitionLevels = NO_LEVELS } = page;
      this.#values = begun.length > 0 ? begun.concat(Array.from(data as unknown[])) : data;
      this.#definitions = joined(this.#definitions, definitionLevels);
      this.#repetitions = joined(this.#repetitions, repetitionLevels);
      this.ready = this.#countRows();
    }
    return 0;
  }

  take(rows: number): LeafPart {
    let entries = rows;
    if (this.#repeats) {
      entries = 0;
      for (let row = 0; row < rows; row++) while (this.#repetitions[++entries]);
    }
    const part = {
      definitionLevels: this.#definitions.subarray(0, entries),
      repetitionLevels: this.#repetitions.subarray(0, entries),
    };
    const present = this.#defined === null ? entries : countOf(part.definitionLevels, this.#defined);
    const values = this.#values.slice(this.#nextValue, (this.#nextValue += present));
    this.#definitions = this.#definitions.subarray(entries);
    this.#repetitions = this.#repetitions.subarray(entries);
    this.ready -= rows;
    return { ...part, skipped: 0, data: [values] };
  }

  #countRows(): number {
    if (!this.#repeats) return this.#defined === null ? this.#values.length : this.#definitions.length;
    return Math.max(0, countOf(this.#repetitions, 0) - (this.#pages.done ? 0 : 1));
  }
}

function countOf(levels: Levels, level: number): number {
  let count = 0;
  for (let at = 0; at < levels.length; at++) if (levels[at] === level) count++;
  return count;
}

function joined(first: Levels, second: Levels): Levels {
  if (first.length === 0) return second;
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
