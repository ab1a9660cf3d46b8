import { fromPlain } from '#base';
import { callPlugin, findPlugin, inputFor } from '../scope/plugin-calls.ts';
import type { ColumnScope } from '../scope/scope.ts';
import { type Validator, type ValidatorParams, verdictReader } from './verdicts.ts';

const FIELD = 'validator_params.validation_function';

export async function callableValidator(
  { validation_function: name, output_schema }: ValidatorParams<'local_callable'>,
  scope: ColumnScope,
): Promise<Validator | null> {
  const plugin = findPlugin(scope, FIELD, 'validators', scope.context.plugins.validators, name);
  const reader = await verdictReader(output_schema, scope);
  if (!plugin) return null;
  if (typeof plugin !== 'function')
    scope.problem(FIELD, `the plugin "${name}" must be a function over a list of records.`);
  const seed_fields = scope.context.seedFields ?? [];
  return {
    type: reader.type,
    async judge(records, signal) {
      const data = await callPlugin(name, 'validator_error', signal, async () =>
        fromPlain(await plugin(records.map(inputFor(plugin)), { seed_fields, signal })),
      );
      return reader.read({ data }, records.length);
    },
  };
}
