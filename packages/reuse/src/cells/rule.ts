/** Whether a cell of an earlier run still holds, and if not, why. In doubt it does not. */
import { conformRow, type Field, getOwn, type Row, setOwn, toPlain, TypeMismatch, type Value } from '#base';
import type { Cause } from '#schema';
import { changedParts, type Definition } from './definition.ts';
import { isSame, markOf } from './marks.ts';
import type { PastRow } from './past-row.ts';
import { Recollection } from './recollection.ts';

/** Why no cell of a column holds, in words, or null if some may. */
export function changeOf(before: Definition | undefined, now: Definition, refreshed: boolean): string | null {
  if (!before) return 'it is a new column';
  if (refreshed) return 'it is to be refreshed';
  if (now.doubt) return `it ${now.doubt}`;
  if (before.doubt) return `the earlier run ${before.doubt}`;
  const parts = changedParts(before, now);
  return parts.length > 0 ? `its ${parts.join(', ')} changed` : null;
}

/** Whether a cell that was made under one definition can pass for one of the other, skipped or not. */
export function isInterchangeable(before: Definition | undefined, now: Definition, refreshed: boolean): boolean {
  return (
    changeOf(before, now, refreshed) === null &&
    isSame(before?.reads, now.reads) &&
    before?.gate?.mark === now.gate?.mark
  );
}

export interface Versions {
  before: Definition | undefined;
  now: Definition;
  /** The types of its outputs, as they are now. */
  fields: readonly Field[];
  /** The columns that a row has before any is generated. */
  seedColumns: readonly string[];
  refreshed: boolean;
}

/** The rule for one column. */
export class CellRule {
  readonly now: Definition;
  readonly change: string | null;
  readonly #before: Definition | undefined;
  readonly #fields: readonly Field[];
  readonly #seedReads: string[];
  /** It reads whole rows, and a row now has other columns. */
  readonly #readsOthers: boolean;

  constructor({ before, now, fields, seedColumns, refreshed }: Versions) {
    this.now = now;
    this.change = changeOf(before, now, refreshed);
    this.#before = before;
    this.#fields = fields;
    this.#seedReads = now.reads.filter((name) => seedColumns.includes(name));
    this.#readsOthers = !isSame(before?.reads, now.reads);
  }

  /** The column's outputs as the earlier row has them, or why they must be made. `media` marks the row's images. */
  take(row: Row, past: PastRow | null, media: Record<string, string> = {}): Row | Cause {
    if (!past) return 'new_row';
    if (this.change !== null) return 'changed_column';
    if (!this.now.outputs.every((name) => Object.hasOwn(past.cells, name))) {
      return this.#hasSameSeed(row, past) ? 'unfinished' : 'changed_input';
    }
    if (this.#readsOthers || !this.now.reads.every((name) => isAsItWas(name, row, past))) return 'changed_input';
    if (this.now.media.some((name) => getOwn(past.media ?? {}, name) !== (getOwn(media, name) ?? ''))) {
      return 'changed_input';
    }
    return this.#mayHaveBeenSkipped(row, past) ?? this.#conformed(past);
  }

  /**
   * Takes note of a sampled or computed value that the earlier run no longer holds. If it must have had this very value,
   * the cells that were made from it still hold.
   */
  noteRemade(row: Row, past: PastRow, value: Value): void {
    const { name, isRepeatable, reads } = this.now;
    if (!isRepeatable || this.#before?.gate || Object.hasOwn(past.marks, name)) return;
    if (reads.every((read) => isAsItWas(read, row, past))) setOwn(past.marks, name, markOf(value));
  }

  /** What an unfinished cell had been told. An answer's key covers all that was asked, but not a plugin's seed row. */
  recollection(row: Row, past: PastRow | null): Recollection | null {
    if (!past?.answers || this.change !== null) return null;
    if (this.now.type === 'custom' && !this.#hasSameSeed(row, past)) return null;
    const answers = past.answers.filter(({ column }) => column === this.now.name);
    return answers.length > 0 ? new Recollection(answers, this.now.aliases) : null;
  }

  #hasSameSeed(row: Row, past: PastRow): boolean {
    return !this.#readsOthers && this.#seedReads.every((name) => isAsItWas(name, row, past));
  }

  /**
   * A run does not record which cells it skipped. This one is not skipped now, so a value that looks like a skip's is
   * genuine only if every condition that could have skipped it is the same, and reads the same.
   */
  #mayHaveBeenSkipped(row: Row, past: PastRow): Cause | null {
    const gate = this.#before?.gate;
    if (!gate) return null;
    const value = toPlain(getOwn(past.cells, this.now.name) ?? null);
    const isCast = this.now.type === 'expression' && gate.value !== null;
    if (!isCast && !isSame(value, toPlain(gate.value))) return null;
    if (gate.mark !== this.now.gate?.mark) return 'changed_column';
    return gate.reads.every((name) => isAsItWas(name, row, past)) ? null : 'changed_input';
  }

  #conformed(past: PastRow): Row | Cause {
    try {
      return conformRow(past.cells, this.#fields);
    } catch (error) {
      if (error instanceof TypeMismatch) return 'changed_column';
      throw error;
    }
  }
}

/** False too where the earlier run no longer knows what the value was. */
function isAsItWas(name: string, row: Row, past: PastRow): boolean {
  const value = getOwn(row, name) ?? null;
  if (Object.hasOwn(past.cells, name)) return isSame(past.cells[name], value);
  return getOwn(past.marks, name) === markOf(value);
}
