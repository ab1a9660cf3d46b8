/** A line for every input record, in input order, that says what became of it. */
import { isDeepStrictEqual } from 'node:util';
import {
  conform,
  type Field,
  getOwn,
  parseJson,
  type Row,
  STRING,
  setOwn,
  stringifyJson,
  TypeMismatch,
  type Value,
} from '#base';
import type { AccountEntry } from '#schema';
import { type Changes, checkStorable, inPages } from '#tables';
import { sortLines } from './sort-lines.ts';

const ACCOUNT_COLUMNS = ['_status', '_stage', '_column', '_reason'];

/** A field of the export, and its name in the seed or the output. */
interface Column extends Field {
  source: string;
  inSeed: boolean;
  inOutput: boolean;
}

/** The seed's columns, then those that the run added, and then the account's own. */
export function accountTable(
  seedFields: Field[],
  outputFields: Field[],
  entries: () => AsyncIterable<AccountEntry>,
  changes: Changes,
): { fields: Field[]; pages: () => AsyncIterable<Row[]>; kept: string[] } {
  const isSame = (a: Field, b: Field): boolean => a.name === b.name && isDeepStrictEqual(a.type, b.type);
  const taken = new Set(ACCOUNT_COLUMNS);
  const column = (field: Field, inSeed: boolean, inOutput: boolean): Column => {
    let { name } = field;
    while (taken.has(name)) name += inSeed ? '_input' : '_output';
    if (name !== field.name)
      changes.tell('renamed', name, `The name "${field.name}" is taken, so that column is "${name}".`);
    taken.add(name);
    return { ...field, name, source: field.name, inSeed, inOutput };
  };
  const isIn = (fields: Field[], field: Field): boolean => fields.some((other) => isSame(field, other));
  const columns = [
    ...seedFields.map((field) => column(field, true, isIn(outputFields, field))),
    ...outputFields.filter((field) => !isIn(seedFields, field)).map((field) => column(field, false, true)),
  ];
  const rowOf = (seed: Row, { status, stage, column: lostAt, reason, cells }: Line): Row => {
    const row: Row = { _status: status, _stage: stage, _column: lostAt, _reason: reason };
    for (const one of columns) {
      const [given, made] = [getOwn(seed, one.source), getOwn(cells, one.source)];
      if (status === 'produced' && one.inOutput) setOwn(row, one.name, made ?? null);
      else if (given === undefined) setOwn(row, one.name, ifFitting(made, one));
      else setOwn(row, one.name, one.inSeed ? given : null);
    }
    return row;
  };
  return {
    fields: [...columns, ...ACCOUNT_COLUMNS.map((name) => ({ name, type: STRING }))],
    kept: ACCOUNT_COLUMNS,
    pages: () => inPages(rowsOf(inInputOrder(entries()), rowOf)),
  };
}

type Line = Pick<AccountEntry, 'stage' | 'column' | 'reason' | 'cells'> & { status: string };

const NOT_REQUESTED: Line = { status: 'not_requested', stage: null, column: null, reason: null, cells: {} };

/** A record none of whose rows has a fate of its own still gets a line. */
async function* rowsOf(
  entries: AsyncIterable<AccountEntry>,
  rowOf: (seed: Row, line: Line) => Row,
): AsyncGenerator<Row> {
  let seed: Row = {};
  let owed: Line | undefined;
  for await (const entry of entries) {
    if (entry.status === 'seed' || entry.source_row_index === null) {
      if (owed) yield rowOf(seed, owed);
      [seed, owed] = entry.status === 'seed' ? [entry.cells, NOT_REQUESTED] : [{}, undefined];
    }
    if (entry.status === 'passed_on') owed &&= { ...NOT_REQUESTED, stage: entry.stage };
    else if (entry.status !== 'seed') {
      owed = undefined;
      yield rowOf(seed, entry);
    }
  }
  if (owed) yield rowOf(seed, owed);
}

/** Each record is followed by its rows. Rows of no one record come last. */
async function* inInputOrder(entries: AsyncIterable<AccountEntry>): AsyncGenerator<AccountEntry> {
  const digits = (number: number): string => number.toString(36).padStart(6, '0');
  async function* keyed(): AsyncGenerator<string> {
    for await (const entry of entries) {
      const { source_row_index: record, path = [], place } = entry;
      const origin = record === null ? '~' : [record, ...path].map(digits).join('');
      yield `${origin} ${place.map(digits).join('')}\t${stringifyJson(entry)}`;
    }
  }
  for await (const line of sortLines(keyed())) yield parseJson(line.slice(line.indexOf('\t') + 1)) as AccountEntry;
}

/** A lost row keeps what earlier stages made, unless a later one gives that name another type. */
function ifFitting(value: Value | undefined, { type }: Field): Value {
  try {
    const fitted = conform(value, type);
    checkStorable(fitted, type);
    return fitted;
  } catch (error) {
    if (error instanceof TypeMismatch) return null;
    throw error;
  }
}
