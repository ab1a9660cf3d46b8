import type { PlainRow, PlainValue } from '#base';
import type { ColumnConfig } from '#schema';
import { asObject, branchesOf, expand } from './document.ts';
import { propertySchemas } from './shape.ts';

/** The values that a column's config lists, if it does, at a path inside its cell, where null stands for a list's items. */
export function declaredValues(config: ColumnConfig, path: readonly (string | null)[]): PlainValue[] | null {
  if (config.column_type === 'llm-judge') {
    const options = config.scores.find(({ name }) => name === path[0])?.options;
    return options && path[1] === 'score' ? Object.keys(options) : null;
  }
  if (config.column_type !== 'llm-structured') return null;
  const root = config.output_format;
  const partsOf = (schemas: PlainRow[]): PlainRow[] => expand(root, schemas, branchesOf);
  const parts = path.reduce(
    (above, key) =>
      partsOf(key === null ? above.map(({ items }) => asObject(items) ?? {}) : propertySchemas(above, key)),
    partsOf([root]),
  );
  const values = parts.flatMap((part) => (Array.isArray(part.enum) ? part.enum : [part.const ?? null]));
  return values.some((value) => value !== null) ? values.filter((value) => value !== null) : null;
}
