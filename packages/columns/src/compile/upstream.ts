import type { Column } from '../column.ts';
import type { ColumnScope } from '../scope/scope.ts';

/** Has each column that sees upstream wait for all of it by name, so that its row never depends on timing. */
export function withUpstreamEdges(columns: Column[], scopes: readonly ColumnScope[]): Column[] {
  const makers = new Map(columns.flatMap((column) => column.outputs.map((name) => [name, column])));
  const samplers = columns.filter(({ config }) => config.column_type === 'sampler');
  return columns.map((column) => {
    const scope = scopes.find(({ name }) => name === column.name);
    if (!scope?.seesUpstream) return column;
    const reached = new Set([column, ...samplers]);
    for (const { requires, waitsFor } of reached) {
      for (const name of [...requires, ...waitsFor]) reached.add(makers.get(name) ?? column);
    }
    const upstream = columns
      .filter((other) => other !== column && reached.has(other))
      .flatMap(({ outputs }) => outputs);
    for (const name of upstream) scope.alsoWaitsFor.add(name);
    const waitsFor = new Set([...column.waitsFor, ...upstream.filter((name) => !column.requires.includes(name))]);
    return { ...column, waitsFor: [...waitsFor] };
  });
}
