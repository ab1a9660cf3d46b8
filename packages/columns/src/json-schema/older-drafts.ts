import type { PlainRow, PlainValue } from '#base';
import { asObject, mapSubschemas } from './document.ts';

const BOUNDS = [
  ['minimum', 'exclusiveMinimum'],
  ['maximum', 'exclusiveMaximum'],
] as const;

/** Rewrites the keywords that meant something else before 2020-12: a tuple's `items`, and Boolean exclusive bounds. */
export function inCurrentDraft(schema: PlainRow): PlainRow {
  const current = { ...schema };
  if (Array.isArray(schema.items)) {
    current.prefixItems = schema.items;
    delete current.items;
    delete current.additionalItems;
    if (schema.additionalItems !== undefined) current.items = schema.additionalItems;
  }
  if (typeof schema.$ref === 'string') current.$ref = schema.$ref.replace(/\/items(?=\/\d+(?:\/|$))/g, '/prefixItems');
  for (const [inclusive, exclusive] of BOUNDS) {
    if (typeof schema[exclusive] !== 'boolean') continue;
    delete current[exclusive];
    if (!schema[exclusive] || schema[inclusive] === undefined) continue;
    current[exclusive] = schema[inclusive];
    delete current[inclusive];
  }
  return mapSubschemas(current, (subschema): PlainValue => {
    const object = asObject(subschema);
    return object ? inCurrentDraft(object) : subschema;
  });
}
