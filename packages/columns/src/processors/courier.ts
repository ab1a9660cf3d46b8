import { isDeepStrictEqual } from 'node:util';
import {
  conform,
  type Field,
  fromPlain,
  getOwn,
  isRow,
  messageOf,
  type PlainRow,
  type Row,
  setOwn,
  suggest,
  TypeMismatch,
  toPlain,
  type Value,
} from '#base';
import { Halt } from '#schema';
import { checkStorable } from '#tables';
import type { ColumnChanges } from '../plugins.ts';
import { typeOfSpec } from '../type-spec.ts';
import type { Findings } from './findings.ts';

const ORIGIN = Symbol('fanmill.origin');

/** Carries rows to a processor or callback and back, holding it to the columns that it declared. */
export class Courier<Origin> {
  readonly fields: Field[];
  readonly #subject: string;
  readonly #input: readonly Field[];
  readonly #added: ReadonlySet<string>;
  readonly #allowed: ReadonlySet<string>;

  /** `subject` begins each message, as in `The processor "dedupe"`. `path` is where the config names it. */
  constructor(subject: string, plugin: ColumnChanges, input: readonly Field[], path: string, findings: Findings) {
    const types = new Map(input.map(({ name, type }) => [name, type]));
    for (const name of plugin.removes ?? []) {
      if (!types.delete(name))
        findings.lackingColumn(
          path,
          `${subject} removes "${name}", which is not a column that it sees.${suggest(name, types.keys())}`,
        );
    }
    for (const [name, spec] of Object.entries(plugin.adds ?? {})) {
      try {
        types.set(name, typeOfSpec(spec));
      } catch (error) {
        findings.problem(path, `${subject} adds "${name}", but ${messageOf(error)}.`);
      }
    }
    this.fields = [...types].map(([name, type]) => ({ name, type }));
    this.#subject = subject;
    this.#input = input;
    this.#added = new Set(Object.keys(plugin.adds ?? {}));
    this.#allowed = new Set([...input.map(({ name }) => name), ...this.#added]);
  }

  halt(what: string, cause?: unknown): Halt {
    return new Halt('processor_failed', `${this.#subject} ${what}`, { cause });
  }

  /** A copy that the plugin may change. Its origin is under a symbol, which `{...row}` keeps and JSON never shows. */
  send(row: Row, origin: Origin): PlainRow {
    const sent: PlainRow & { [ORIGIN]?: Origin } = { [ORIGIN]: origin };
    for (const { name } of this.#input) setOwn(sent, name, toPlain(getOwn(row, name) ?? null));
    return sent;
  }

  originOf(returned: unknown): Origin | undefined {
    if (!isRow(returned)) throw this.halt('returned something that is not a row. Each row is an object of columns.');
    return (returned as { [ORIGIN]?: Origin })[ORIGIN];
  }

  receive(returned: PlainRow, original: Row): Row {
    const undeclared = Object.keys(returned).find((key) => !this.#allowed.has(key));
    if (undeclared !== undefined) {
      // A key that is no plain name may be a cell's content.
      const name = /^\w{1,64}$/.test(undeclared) ? undeclared : '<name>';
      throw this.halt(
        `returned a column that it does not declare. Declare it with its type: adds: { ${name}: 'string' }.`,
      );
    }
    const row: Row = {};
    for (const field of this.fields) setOwn(row, field.name, this.#cell(returned, original, field));
    return row;
  }

  #cell(returned: PlainRow, original: Row, { name, type }: Field): Value {
    if (!Object.hasOwn(returned, name) && !this.#added.has(name)) {
      throw this.halt(`returned a row without the column "${name}". To remove it, declare removes: ['${name}'].`);
    }
    const value = getOwn(returned, name);
    const before = getOwn(original, name) ?? null;
    // Plain values can't tell 2.0 from 2, and no field type restores that inside JSON.
    const untouched = !this.#added.has(name) && type.kind !== 'string' && isDeepStrictEqual(value, toPlain(before));
    if (untouched) return before;
    try {
      const changed = conform(fromPlain(value), type, name);
      checkStorable(changed, type);
      return changed;
    } catch (error) {
      const fault = error instanceof TypeMismatch ? error.message : 'no cell can hold it';
      throw this.halt(
        `returned a bad value for "${name}": ${fault}. To change a column's type, declare it in adds.`,
        error,
      );
    }
  }
}
