import type { ErrorObject } from 'ajv/dist/2020.js';
import { getOwn, isRow, type PlainRow, type Row, type Value } from '#base';
import { asObject, mapSubschemas } from './document.ts';

const MAX_FAULTS = 5;

/** What is wrong with a value, said twice. */
export interface Faults {
  /** For the model. It may quote the value's keys. */
  details: string;
  /** For a failure's reason: only the schema's own names and numbers. */
  rules: string;
}

export function describeFaults(errors: ErrorObject[], value: Value, names: ReadonlySet<string>): Faults {
  const list = (placeOf: (pointer: string) => string): string => {
    const faults = errors.map(({ instancePath, message, keyword, params }) => {
      const allowed = keyword === 'enum' ? ` ${JSON.stringify(params.allowedValues)}` : '';
      return `${placeOf(instancePath) || 'the value'} ${message}${allowed}`;
    });
    return [...new Set(faults)].slice(0, MAX_FAULTS).join('; ');
  };
  return { details: list((pointer) => pointer), rules: list((pointer) => fieldAt(pointer, value, names)) };
}

/** Every property that a schema names, at any depth. */
export function propertyNames(schema: PlainRow, names = new Set<string>()): Set<string> {
  for (const name of Object.keys(asObject(schema.properties) ?? {})) names.add(name);
  mapSubschemas(schema, (subschema) => {
    propertyNames(asObject(subschema) ?? {}, names);
    return subschema;
  });
  return names;
}

/** The object and key that a JSON pointer ends at, if that is a named property which holds null. */
export function nullAt(
  pointer: string,
  value: Value,
  names: ReadonlySet<string>,
): { object: Row; key: string } | undefined {
  const steps = stepsOf(pointer);
  const key = steps.pop();
  const object = steps.reduce(child, value);
  return key !== undefined && names.has(key) && isRow(object) && getOwn(object, key) === null
    ? { object, key }
    : undefined;
}

/** `steps[2].title`. A key that the schema does not name is the model's text, and is written `*`. */
function fieldAt(pointer: string, value: Value, names: ReadonlySet<string>): string {
  let field = '';
  let parent = value;
  for (const step of stepsOf(pointer)) {
    field += Array.isArray(parent) ? `[${step}]` : `${field && '.'}${names.has(step) ? step : '*'}`;
    parent = child(parent, step);
  }
  return field;
}

function stepsOf(pointer: string): string[] {
  const steps = pointer.split('/').slice(1);
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function child(parent: Value, step: string): Value {
  return (typeof parent === 'object' && parent !== null ? getOwn(parent as Row, step) : null) ?? null;
}
