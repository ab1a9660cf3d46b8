import { BOOL, type FieldType, FLOAT, INT, type Row, STRING, type Value, WholeFloat } from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import { castText, pythonText } from '#template';
import type { Cell } from '../column.ts';
import { type ColumnScope, type Draft, renderer } from '../scope/scope.ts';

type Config = ColumnConfigOf<'expression'>;

const TYPES: Record<Config['dtype'], FieldType> = { str: STRING, int: INT, float: FLOAT, bool: BOOL };

export function draftExpression({ name, expr, dtype }: Config, scope: ColumnScope): Draft | null {
  const template = scope.template('expr', expr);
  if (!template) return null;
  const render = renderer('expr', template);
  const compute = (row: Row, cell: Cell): Value => {
    const text = render(row, cell);
    if (text.trim() === '') throw new CellError('template_error', 'expr rendered as blank text');
    const value = cast(text, dtype);
    if (value === undefined)
      throw new CellError('cast_error', `the result of expr can't be stored as ${dtype}`, {
        detail: { rendered: text },
      });
    return value;
  };
  return { mode: 'instant', fields: [{ name, type: TYPES[dtype] }], compute };
}

/** Converts as Python's constructors do, so any text but the empty one is true. What can't be converted is left. */
export function castSkipValue(value: Value, dtype: Config['dtype']): Value {
  if (value === null) return null;
  if (dtype === 'bool') return Boolean(value instanceof WholeFloat ? value.value : value);
  const text = pythonText(typeof value === 'boolean' && dtype !== 'str' ? Number(value) : value);
  return cast(text, dtype) ?? value;
}

/** Undefined if the text is no such value, or is an integer too large to store. */
function cast(text: string, dtype: Config['dtype']): Value | undefined {
  const value = castText(text, dtype);
  return typeof value === 'bigint' && value !== BigInt.asIntN(64, value) ? undefined : value;
}
