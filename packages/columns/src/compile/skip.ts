import { conform, type FieldType, TypeMismatch, type Value } from '#base';
import { CellError, type ColumnConfig } from '#schema';
import { RenderError } from '#template';
import type { Column } from '../column.ts';
import { type ColumnScope, renderOptions } from '../scope/scope.ts';
import { castSkipValue } from '../types/expression.ts';

const WHEN = 'skip.when';

/** `type` is unknown for a column that did not compile. */
export function compileSkip(
  config: ColumnConfig,
  scope: ColumnScope,
  type: FieldType | undefined,
): Pick<Column, 'skipWhen' | 'skipValue'> {
  if (!config.skip) return { skipWhen: null, skipValue: null };
  return {
    skipWhen: compileCondition(config.skip.when, scope),
    skipValue: type ? fillValue(config, config.skip.value, type, scope) : null,
  };
}

function compileCondition(source: string, scope: ColumnScope): Column['skipWhen'] {
  const template = scope.template(WHEN, source);
  if (!template) return null;
  if (template.names.length === 0 && !template.readsWholeRow) {
    scope.problem(WHEN, 'the condition must read a column, inside braces: for example {{ stock == 0 }}.');
  }
  return (row, cell) => {
    try {
      return template.isTrue(row, renderOptions(WHEN, cell));
    } catch (error) {
      if (!(error instanceof RenderError)) throw error;
      if (error.kind !== 'value') throw new CellError('template_error', `${WHEN}: ${error.message}`);
      cell.warn('skip_error', `${WHEN} could not be evaluated, so the cell was skipped: ${error.message}`);
      return true;
    }
  };
}

function fillValue(config: ColumnConfig, value: Value, type: FieldType, scope: ColumnScope): Value {
  try {
    return conform(config.column_type === 'expression' ? castSkipValue(value, config.dtype) : value, type);
  } catch (error) {
    if (!(error instanceof TypeMismatch)) throw error;
    const advice = type.kind === 'struct' || type.kind === 'list' ? 'Remove it' : 'Give one of that type, or remove it';
    scope.problem('skip.value', `the value does not fit the column's type, ${type.kind}. ${advice} to get null.`);
    return null;
  }
}
