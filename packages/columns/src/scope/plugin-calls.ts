import { getOwn, type PlainRow, type Row, suggest, toPlain } from '#base';
import { CellError, type FailureKind, Halt, Interrupted, StoreError } from '#schema';
import { describeThrown } from '../error-place.ts';
import type { ColumnScope } from './scope.ts';

const EXAMPLES = {
  columns: '{ type: "string", required_columns: [...], cell: (row) => ... }',
  validators: '(records) => records.map((record) => ({ is_valid: ... }))',
};

/** Finds a plugin by the name that a config gives, or reports how to write it. */
export function findPlugin<T>(
  scope: ColumnScope,
  field: string,
  kind: keyof typeof EXAMPLES,
  plugins: Readonly<Record<string, T>> | undefined,
  name: string,
): T | undefined {
  const plugin = getOwn(plugins ?? {}, name);
  if (plugin) return plugin;
  scope.problem(
    field,
    `no plugin is registered as "${name}".${suggest(name, Object.keys(plugins ?? {}))} ` +
      'Give the Python file that defines it to --plugin, or a JavaScript file that has ' +
      `export default { ${kind}: { ${JSON.stringify(name)}: ${EXAMPLES[kind]} } }`,
  );
  return undefined;
}

/** Runs a plugin's code. Its own error may quote a row, so it is kept as the cause and never as the reason. */
export async function callPlugin<T>(
  name: string,
  kind: FailureKind,
  signal: AbortSignal,
  work: () => T | Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof CellError || error instanceof Halt || error instanceof Interrupted) throw error;
    // A plugin's model call can meet the store, through the budget or a shared limit. That is no fault of the row.
    if (error instanceof StoreError) throw error;
    if (signal.aborted) throw new Interrupted();
    throw new CellError(kind, `the plugin "${name}" threw ${describeThrown(error)}`, { cause: error });
  }
}

const takingExactCells = new WeakSet<object>();

/** Marks a plugin's function as one for another language, which tells `2.0` from `2`: it gets the engine's own cells. */
export function withExactCells<F extends object>(call: F): F {
  takingExactCells.add(call);
  return call;
}

/** Makes a row into what a plugin's function takes. */
export function inputFor(call: object): (row: Row) => PlainRow {
  return takingExactCells.has(call) ? (row) => row as PlainRow : (row) => toPlain(row);
}
