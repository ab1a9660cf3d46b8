import { float, parseNumber, type Value } from '#base';
import type { Column } from '../format.ts';
import { integerKind, Seen, SMALL_INTEGERS } from '../shape.ts';

const INTEGER = /^(?:0|-?[1-9]\d*)$/;
/** An exponent needs a fraction or a sign, since `0E8` and `1E5` are codes more often than numbers. */
const DECIMAL = /^-?(?:0|[1-9]\d*)(?:[.,]\d+(?:[eE][+-]?\d+)?|[eE][+-]\d+)$|^-0$/;
const MAYBE_THOUSANDS = /^-?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^-?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:[ '\u00a0\u202f]\d{3})+(?:[.,]\d+)?)$/;
const POINT_GROUPED = /^-?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$/;
const DATE = /^(?!0000)\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])$/;
const CODE = /^0\d+$/;
const BOOLEAN = /^(?:true|false|True|False|TRUE|FALSE)$/;
/** A float holds any number of up to 15 digits. */
const SHORT = 16;

/** What a cell's text could be read as without changing it, as `Seen` bits. */
export function cellKind(text: string): number {
  if (INTEGER.test(text)) {
    if (text.length < SHORT) return text[0] === '-' ? SMALL_INTEGERS : Seen.small;
    return text.length > 20 ? Seen.other : integerKind(BigInt(text));
  }
  if (DECIMAL.test(text)) return decimalKind(text);
  if (DATE.test(text)) return isRealDate(text) ? Seen.date : Seen.text;
  if (BOOLEAN.test(text)) return Seen.bool;
  if (CODE.test(text)) return Seen.other;
  if (POINT_GROUPED.test(text))
    return significant(text).length < SHORT && text.length < 20 ? Seen.pointGrouped : Seen.grouped;
  return GROUPED.test(text) ? Seen.grouped : Seen.text;
}

function decimalKind(text: string): number {
  const mayRound = text.length > SHORT || text.includes('e') || text.includes('E');
  if (mayRound && significant(String(readDecimal(text))) !== significant(text)) return Seen.other;
  if (text.includes(',')) return MAYBE_THOUSANDS.test(text) ? Seen.commaOrThousands : Seen.comma;
  if (MAYBE_THOUSANDS.test(text)) return Seen.pointOrThousands;
  return text.includes('.') ? Seen.float : Seen.exponent;
}

function significant(number: string): string {
  const digits = number.replace(/[eE].*|[-.,]/g, '');
  const start = digits.search(/[^0]/);
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return start < 0 ? '' : digits.slice(start, end);
}

function isRealDate(text: string): boolean {
  const day = Number(text.slice(8));
  return day <= 28 || new Date(text).getUTCDate() === day;
}

function readDecimal(text: string): number {
  return Number(text.includes(',') ? text.replace(',', '.') : text);
}

/** Reads the cells of a column whose type came from their kinds. */
export function cellReader({ type, pointsGroup }: Pick<Column, 'type' | 'pointsGroup'>): (text: string) => Value {
  const { kind } = type;
  if (pointsGroup) {
    const read = cellReader({ type });
    return (text) => read(text.replaceAll('.', ''));
  }
  // A workbook gives a moment at midnight as its date.
  if (kind === 'timestamp') return (text) => (text.includes('T') ? text : `${text}T00:00:00`);
  if (kind === 'int' || kind === 'uint') return (text) => (text.length < SHORT ? Number(text) : parseNumber(text));
  if (kind === 'float') return (text) => float(readDecimal(text));
  if (kind === 'bool') return (text) => text.length === 'true'.length;
  return (text) => text;
}
