import { pickCells, type Row } from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import type { Cell } from '../column.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';
import { callableValidator } from '../validators/callable.ts';
import { codeValidator } from '../validators/code.ts';
import { remoteValidator } from '../validators/remote.ts';
import type { Validator } from '../validators/verdicts.ts';

type Config = ColumnConfigOf<'validation'>;

/** A verdict of "invalid" is data. Only a validator that gives no verdict loses rows. */
export async function draftValidation(config: Config, scope: ColumnScope): Promise<Draft | null> {
  const { name, target_columns } = config;
  target_columns.forEach((target, index) => scope.reads(`target_columns[${index}]`, target));
  const validator = await validatorOf(config, scope);
  if (!validator) return null;
  const generate = async (rows: Row[], cells: Cell[]): Promise<(Row | CellError)[]> => {
    const verdicts = await validator.judge(
      rows.map((row) => pickCells(row, target_columns)),
      (cells[0] as Cell).signal,
    );
    return verdicts.map((verdict) => (verdict instanceof CellError ? verdict : { [name]: verdict }));
  };
  return {
    mode: 'group',
    size: config.batch_size,
    fields: [{ name, type: validator.type }],
    journalled: config.validator_type !== 'code',
    generate,
  };
}

function validatorOf(config: Config, scope: ColumnScope): Promise<Validator | null> {
  switch (config.validator_type) {
    case 'code':
      return codeValidator(config.validator_params.code_lang, config.target_columns, scope);
    case 'local_callable':
      return callableValidator(config.validator_params, scope);
    case 'remote':
      return remoteValidator(config.validator_params, scope);
  }
}
