import * as z from 'zod';
import { getOwn, stringifyJson } from '#base';
import type { CompiledConfig, Plugins } from '#columns';
import { type ColumnConfig, type Config, type ModelConfig, modelConfigSchema } from '#schema';

/** What shapes a column but is not in its job: the operator's default models, and a plugin's version and models. */
const bindingSchema = z.object({ models: z.array(modelConfigSchema), version: z.string().nullable() });
export type Binding = z.output<typeof bindingSchema>;

/** By column. One that needs a binding and has none was made in a way that can't be known. */
export const bindingsSchema = z.record(z.string(), bindingSchema);
export type Bindings = z.output<typeof bindingsSchema>;

export function isPlugin(column: ColumnConfig): boolean {
  return (
    column.column_type === 'custom' ||
    (column.column_type === 'validation' && column.validator_type === 'local_callable')
  );
}

export function needsBinding(column: ColumnConfig, config: Config): boolean {
  return isPlugin(column) || ('model_alias' in column && config.model_configs.length === 0);
}

export function bindingsOf(config: Config, compiled: CompiledConfig, plugins: Plugins): Bindings {
  const modelOf = (alias: string): ModelConfig[] => compiled.models.filter((model) => model.alias === alias);
  return Object.fromEntries(
    compiled.columns
      .filter((column) => needsBinding(column.config, config))
      .map((column) => [
        column.name,
        { models: column.modelAliases.flatMap(modelOf), version: versionOf(column.config, plugins) },
      ]),
  );
}

/** The bindings that a resume left as they were. A column whose binding changed on the way holds cells of both. */
export function lastingBindings(before: Bindings, now: Bindings): Bindings {
  const shapeOf = (binding: Binding | undefined): string =>
    stringifyJson(binding && [binding.version, binding.models.map(modelShape)]);
  return Object.fromEntries(
    Object.entries(now).filter(([name, binding]) => shapeOf(getOwn(before, name)) === shapeOf(binding)),
  );
}

/** All of a model's config that can change a reply. */
export function modelShape(model: ModelConfig): object {
  const inference_parameters = sorted({ ...model.inference_parameters, max_parallel_requests: null, timeout: null });
  return sorted({ ...model, alias: null, skip_health_check: null, inference_parameters });
}

/** Without its empty fields, so that an option that is new and unset changes nothing. */
function sorted(fields: object): object {
  const given = Object.entries(fields).filter(([, value]) => value != null);
  return Object.fromEntries(given.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function versionOf(column: ColumnConfig, { columns = {}, validators = {} }: Plugins): string | null {
  let plugin: { version?: unknown } | undefined;
  if (column.column_type === 'custom') plugin = getOwn(columns, column.generator_function);
  else if (column.column_type === 'validation' && column.validator_type === 'local_callable') {
    plugin = getOwn(validators, column.validator_params.validation_function);
  }
  const version = plugin?.version;
  return typeof version === 'string' || typeof version === 'number' ? String(version) : null;
}
