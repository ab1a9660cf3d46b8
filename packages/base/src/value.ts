/** A float with no fraction. A bare JS number can't say `2.0`, and templates and JSON must. */
export class WholeFloat {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }

  toJSON(): number {
    return this.value;
  }
}

/**
 * A cell inside the engine. A whole `number` is an integer, any other a float; a `bigint` appears only past 2^53.
 * Dates, times, decimals and bytes travel as text, and their field's type says what they are.
 */
export type Value = null | boolean | string | number | bigint | WholeFloat | Value[] | Row;
export type Row = { [name: string]: Value };

/** A cell as callers and plugins see it. */
export type PlainValue = null | boolean | string | number | bigint | PlainValue[] | PlainRow;
export type PlainRow = { [name: string]: PlainValue };

export function float(value: number): number | WholeFloat {
  return Number.isInteger(value) ? new WholeFloat(value) : value;
}

export function integer(value: bigint): number | bigint {
  const narrowed = Number(value);
  return Number.isSafeInteger(narrowed) ? narrowed : value;
}

export function isRow(value: unknown): value is Row {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof WholeFloat);
}

/** Reads a key that came from a user, so `constructor` finds a cell or nothing. */
export function getOwn<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Writes a key that came from a user, so `__proto__` is a name like any other. */
export function setOwn<T>(record: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__') {
    Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    record[key] = value;
  }
}

export function mapValues<A, B>(record: Readonly<Record<string, A>>, map: (value: A) => B): Record<string, B> {
  const mapped: Record<string, B> = {};
  for (const key of Object.keys(record)) setOwn(mapped, key, map(record[key] as A));
  return mapped;
}

export function toPlain(value: Row): PlainRow;
export function toPlain(value: Value): PlainValue;
export function toPlain(value: Value): PlainValue {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof WholeFloat) return value.value;
  return Array.isArray(value) ? value.map((item) => toPlain(item)) : mapValues(value, (item) => toPlain(item));
}

/** As `toPlain`, and with large integers rounded, for code that knows only JavaScript's numbers. */
export function withPlainNumbers(value: Value): PlainValue {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof WholeFloat) return value.value;
  return Array.isArray(value) ? value.map(withPlainNumbers) : mapValues(value, withPlainNumbers);
}

/** Takes in what a caller or plugin made. Throws a TypeError for what no cell can hold. */
export function fromPlain(value: unknown): Value {
  if (value === null || value === undefined) return null;
  if (typeof value === 'string' || typeof value === 'boolean' || value instanceof WholeFloat) return value;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? value : float(value);
  if (typeof value === 'bigint') return integer(value);
  if (Array.isArray(value)) return Array.from(value, fromPlain);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Object.prototype.toString.call(value) === '[object Object]') {
    return mapValues(value as Record<string, unknown>, fromPlain);
  }
  throw new TypeError(`a cell can't hold a ${Object.prototype.toString.call(value).slice(8, -1)}`);
}
