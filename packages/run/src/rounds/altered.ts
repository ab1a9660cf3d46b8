import { getOwn, mapValues, setOwn } from '#base';
import type { CompiledConfig, OutputRows, OutputTable, Pipeline } from '#columns';
import { isSame } from '#reuse';
import { DATA_SET } from '../records/layout.ts';
import type { Marker } from '../records/marker.ts';
import { fromRanges, toRanges } from '../records/ranges.ts';
import type { WorkRow } from '../records/work-row.ts';

/** Whether a table has the stage's own columns, and not what a transform or an output processor made of them. */
export function holdsCells({ folder }: OutputTable): boolean {
  return folder === DATA_SET || folder === 'dropped-columns-parquet-files';
}

/** Which generated cells the processors changed, so that no later run takes one for what its column made. */
export function alteredCells(
  pipeline: Pipeline,
  { columns }: CompiledConfig,
  prior: Marker,
  done: WorkRow[],
  tables: OutputRows[],
): Marker['altered'] {
  if (!prior.altered && prior.parts.some(Boolean)) return undefined;
  const altered = mapValues(prior.altered ?? {}, fromRanges);
  const generated = new Set(columns.flatMap(({ outputs }) => outputs));
  for (const [index, table] of pipeline.tables.entries()) {
    const { rows = [], sources = [] } = holdsCells(table) ? (tables[index] ?? {}) : {};
    for (const { name } of table.fields.filter((field) => generated.has(field.name))) {
      const changed = rows.flatMap((row, at) => {
        const { position, values } = done[sources[at] as number] as WorkRow;
        return isSame(getOwn(row, name), getOwn(values, name)) ? [] : position;
      });
      if (changed.length > 0) setOwn(altered, name, [...(getOwn(altered, name) ?? []), ...changed]);
    }
  }
  return mapValues(altered, (positions) => toRanges(positions.sort((a, b) => a - b)));
}
