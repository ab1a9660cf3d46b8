import {
  conformRow,
  counted,
  type Field,
  fromPlain,
  isRow,
  messageOf,
  pickCells,
  type PlainRow,
  type Row,
  TypeMismatch,
} from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import type { Cell } from '../column.ts';
import { callPlugin, findPlugin, inputFor } from '../scope/plugin-calls.ts';
import type { ColumnContext, ColumnPlugin } from '../plugins.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';
import { typeOfSpec } from '../type-spec.ts';
import { compilePluginModels } from './custom-models.ts';

type Config = ColumnConfigOf<'custom'>;

const FIELD = 'generator_function';

export async function draftCustom(config: Config, scope: ColumnScope): Promise<Draft | null> {
  const name = config.generator_function;
  const plugin = findPlugin(scope, FIELD, 'columns', scope.context.plugins.columns, name);
  const fields = plugin && declaredFields(plugin, config, scope);
  if (!plugin || !fields) return null;
  const { required_columns = [], sees_upstream = false } = plugin;
  for (const column of required_columns) scope.reads(FIELD, column);
  scope.seesUpstream = sees_upstream;
  const modelsOf = await compilePluginModels(plugin, FIELD, scope);

  // Other columns may or may not be done yet, so a plugin sees only those that it can count on.
  const seed_fields = scope.context.seedFields ?? [];
  const convert = inputFor(Reflect.get(plugin, isPerCell(plugin) ? 'cell' : 'batch'));
  let visible: string[] | undefined;
  const inputOf = (row: Row): PlainRow => {
    visible ??= [...seed_fields.map((field) => field.name), ...scope.alsoWaitsFor, ...required_columns];
    return convert(pickCells(row, visible));
  };
  const contextOf = (cell: Cell): ColumnContext & { name: string } => ({
    name: config.name,
    params: structuredClone(config.generator_params ?? {}),
    models: modelsOf(cell),
    seed_fields,
    signal: cell.signal,
  });

  if (isPerCell(plugin)) {
    const generate = async (row: Row, cell: Cell): Promise<Row> => {
      const made = await callPlugin(name, 'custom_error', cell.signal, () =>
        plugin.cell(inputOf(row), contextOf(cell)),
      );
      const result = accept(made, fields, name);
      if (result instanceof CellError) throw result;
      return result;
    };
    return { mode: 'cell', fields, journalled: true, generate };
  }
  const generate = async (rows: Row[], cells: Cell[]): Promise<(Row | CellError)[]> => {
    const cell = cells[0] as Cell;
    const made = await callPlugin(name, 'custom_error', cell.signal, () =>
      plugin.batch(rows.map(inputOf), contextOf(cell)),
    );
    if (!Array.isArray(made) || made.length !== rows.length) {
      throw new CellError(
        'custom_error',
        `the plugin "${name}" did not return a list of ${counted(rows.length, 'result')}`,
      );
    }
    return Array.from(made, (result) => accept(result, fields, name));
  };
  return { mode: 'group', size: Infinity, fields, journalled: true, generate };
}

function isPerCell(plugin: ColumnPlugin): plugin is Extract<ColumnPlugin, { cell: unknown }> {
  return typeof (plugin as { cell?: unknown }).cell === 'function';
}

/** Checks the declaration, which may come from plain JavaScript. Null after a problem. */
function declaredFields(plugin: ColumnPlugin, config: Config, scope: ColumnScope): Field[] | null {
  const refuse = (field: string, fault: string): null => {
    scope.problem(field, `the plugin "${config.generator_function}" ${fault}.`);
    return null;
  };
  if (isPerCell(plugin) === (typeof (plugin as { batch?: unknown }).batch === 'function')) {
    return refuse(FIELD, 'must be an object with a type and one function, named either cell or batch');
  }
  const strategy = isPerCell(plugin) ? 'cell_by_cell' : 'full_column';
  if ((config.generation_strategy ?? strategy) !== strategy) {
    return refuse('generation_strategy', `works ${strategy}. Say that here, or leave the field out`);
  }
  for (const key of ['required_columns', 'model_aliases', 'tool_aliases'] as const) {
    const names: unknown = plugin[key] ?? [];
    if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
      return refuse(FIELD, `must give ${key} as a list of names`);
    }
  }
  if (!isRow(plugin.side_effect_columns ?? {})) {
    return refuse(FIELD, 'must give side_effect_columns as names with their types, such as { ext: "string" }');
  }
  try {
    const specs = [[config.name, plugin.type] as const, ...Object.entries(plugin.side_effect_columns ?? {})];
    return specs.map(([name, spec]) => ({ name, type: typeOfSpec(spec) }));
  } catch (error) {
    return refuse(FIELD, `declares a bad type: ${messageOf(error)}`);
  }
}

/** Takes in one result: the cell itself, or with side effects an object that holds every declared column. */
function accept(made: unknown, fields: Field[], plugin: string): Row | CellError {
  const refuse = (fault: string, cause?: unknown): CellError =>
    new CellError('custom_error', `the plugin "${plugin}" returned ${fault}`, { cause });
  try {
    const value = fromPlain(made);
    const row = fields.length === 1 ? { [(fields[0] as Field).name]: value } : value;
    if (!isRow(row)) return refuse('no object, though it declares side effects');
    const absent = fields.find(({ name }) => !Object.hasOwn(row, name));
    return absent ? refuse(`an object without "${absent.name}"`) : conformRow(row, fields);
  } catch (error) {
    if (error instanceof TypeMismatch) return refuse(`the wrong type: ${error.message}`);
    return refuse('a value that no cell can hold', error);
  }
}
