import { type Value, WholeFloat } from '#base';
import { LIMITS } from '#schema';

const NUMBER_LENGTH = 8;

/** A page ends at whichever it reaches first. */
export const PAGE = { rows: 1000, characters: 2 * 2 ** 20 };

export const CELL_TOO_LARGE = `is larger than the limit of ${mebibytes(LIMITS.cellBytes)} for one cell. Keep such content in a file, and its path in the cell.`;
export const TOO_DEEP = `is nested more than ${LIMITS.nesting} levels deep, which is the limit. Flatten it, or store it as text.`;

export function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / 2 ** 20)} MiB`;
}

/** Roughly how long a value is when written out. */
export function textLength(value: Value, measure?: (text: string) => number): number {
  if (typeof value === 'string') return measure ? measure(value) : value.length;
  if (typeof value !== 'object' || value === null || value instanceof WholeFloat) return NUMBER_LENGTH;
  let length = 0;
  if (Array.isArray(value)) for (const item of value) length += textLength(item, measure);
  else for (const key in value) length += textLength(value[key] as Value, measure);
  return length;
}

export function isTooLarge(cell: Value): boolean {
  // A UTF-16 unit takes at most three bytes, so most cells need no exact count.
  return (
    textLength(cell) * 3 > LIMITS.cellBytes && textLength(cell, (text) => Buffer.byteLength(text)) > LIMITS.cellBytes
  );
}

/** Safe on a value that holds itself. */
export function isTooDeep(value: unknown, levelsLeft: number = LIMITS.nesting): boolean {
  if (typeof value !== 'object' || value === null || value instanceof WholeFloat) return false;
  if (ArrayBuffer.isView(value)) return false;
  return levelsLeft === 0 || Object.values(value).some((item) => isTooDeep(item, levelsLeft - 1));
}
