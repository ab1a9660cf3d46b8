import { float, getOwn, integer, isRow, type Row, setOwn, type Value, WholeFloat } from './value.ts';

export type TimeUnit = 'ms' | 'us' | 'ns';

/**
 * What a column holds, fixed by the plan so that every part of a data set has one schema. Any value may be null.
 * `json` holds any value and is stored as JSON text. `date`, `time` and `timestamp` values are ISO text,
 * `decimal` values are digits, and `binary` values are base64.
 */
export type FieldType =
  | { kind: 'string' | 'int' | 'uint' | 'float' | 'bool' | 'json' | 'date' | 'binary' }
  | { kind: 'time' | 'timestamp'; unit: TimeUnit; utc: boolean }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'list'; item: FieldType }
  | { kind: 'struct'; fields: Field[] };

export interface Field {
  name: string;
  type: FieldType;
  /**
   * How a workbook held a column whose type doesn't show it, so that an export can give it back alike. `text`: its
   * numbers were text. `values`: what looks like a number, date or duration among its text was one.
   */
  stored_as?: 'text' | 'values' | undefined;
}

export const STRING: FieldType = { kind: 'string' };
export const INT: FieldType = { kind: 'int' };
export const FLOAT: FieldType = { kind: 'float' };
export const BOOL: FieldType = { kind: 'bool' };
export const JSON_TEXT: FieldType = { kind: 'json' };

export function listOf(item: FieldType): FieldType {
  return { kind: 'list', item };
}

export function structOf(fields: Record<string, FieldType>): FieldType {
  return { kind: 'struct', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) };
}

/** A value that its field can't hold. The message names types and declared fields, never the value. */
export class TypeMismatch extends Error {
  override readonly name = 'TypeMismatch';
}

/** Gives a value the exact shape of its type: floats marked, absent struct fields null, undeclared ones removed. */
export function conform(value: Value | undefined, type: FieldType, path = 'the value'): Value {
  if (value === null || value === undefined) return null;
  switch (type.kind) {
    case 'json':
      return value;
    case 'bool':
      if (typeof value === 'boolean') return value;
      break;
    case 'float':
      if (value instanceof WholeFloat) return value;
      if (typeof value === 'number' || typeof value === 'bigint') return float(Number(value));
      break;
    case 'int':
    case 'uint': {
      const whole = value instanceof WholeFloat ? integer(BigInt(value.value)) : value;
      if (fits64Bits(whole, type.kind)) return whole;
      break;
    }
    case 'list':
      if (Array.isArray(value)) return value.map((item) => conform(item, type.item, `an item of ${path}`));
      break;
    case 'struct':
      if (isRow(value)) return conformRow(value, type.fields);
      break;
    default:
      if (typeof value === 'string') return value;
  }
  throw new TypeMismatch(`${path} is not of type ${type.kind}`);
}

export function conformRow(row: Row, fields: readonly Field[]): Row {
  const conformed: Row = {};
  for (const { name, type } of fields) setOwn(conformed, name, conform(getOwn(row, name), type, name));
  return conformed;
}

function fits64Bits(value: Value, kind: 'int' | 'uint'): boolean {
  if (typeof value === 'number') return Number.isSafeInteger(value) && (kind === 'int' || value >= 0);
  if (typeof value !== 'bigint') return false;
  return value === (kind === 'int' ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value));
}
