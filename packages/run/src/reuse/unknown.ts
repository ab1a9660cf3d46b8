/** In an estimate, the values that only running would tell. */
import { randomUUID } from 'node:crypto';
import { type Field, type FieldType, isRow, type Row, type Value } from '#base';

const MARK = '\0?';

/** No two are alike, so none equals an earlier value or is taken for a duplicate. */
function unknownOf(type: FieldType): Value {
  return type.kind === 'struct' && type.fields.length > 0 ? unknownCells(type.fields) : MARK + randomUUID();
}

export function unknownCells(fields: readonly Field[]): Row {
  return Object.fromEntries(fields.map(({ name, type }) => [name, unknownOf(type)]));
}

/** Whether it is unknown, or holds something that is. */
export function isUnknown(value: Value | undefined): boolean {
  if (typeof value === 'string') return value.startsWith(MARK);
  return (Array.isArray(value) || isRow(value)) && Object.values(value).some(isUnknown);
}
