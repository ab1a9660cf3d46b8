import { serialOf } from './serials.ts';

/** A cell that is not text, as a workbook stores it. */
export interface CellValue {
  kind: 'number' | 'bool' | 'date' | 'timestamp' | 'time' | 'duration';
  number: number;
}

/** Excel keeps 15 digits of a number. */
const WHOLE_DIGITS = 15;

/** The number, Boolean or moment that a sheet's reader would give as this very text. */
export function cellValueOf(text: string): CellValue | undefined {
  if (text === 'true' || text === 'false') return { kind: 'bool', number: Number(text === 'true') };
  if (text.length > 40 || !/^-?\d/.test(text)) return undefined;
  const number = Number(text);
  if (String(number) === text && isExact(number)) return { kind: 'number', number };
  const serial = serialOf(text);
  return serial && { kind: serial.kind, number: serial.days };
}

/** Whether a spreadsheet keeps every digit of the number, if it is whole. */
export function isExact(number: number): boolean {
  return !Number.isInteger(number) || Math.abs(number) < 10 ** WHOLE_DIGITS;
}
