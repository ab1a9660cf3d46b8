import { followPointer, getOwn, isRow, type PlainRow, type PlainValue, setOwn } from '#base';

/** The keywords of JSON Schema that the simulated provider reads. Ajv has checked their types by now. */
export interface Keywords {
  $ref?: string;
  type?: string | string[];
  const?: PlainValue;
  enum?: PlainValue[];
  not?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  if?: Schema;
  then?: Schema;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  format?: string;
  items?: Schema | Schema[];
  prefixItems?: Schema[];
  contains?: Schema;
  minContains?: number;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  properties?: Record<string, Schema>;
  required?: string[];
  dependentRequired?: Record<string, string[]>;
  additionalProperties?: Schema;
  patternProperties?: Record<string, Schema>;
  propertyNames?: Schema;
  minProperties?: number;
  maxProperties?: number;
}
export type Schema = Keywords | boolean;

/** Follows a pointer such as `#/$defs/Node`, or finds an `$anchor` or `$id`. What it can't find allows anything. */
export function resolveReference(root: PlainRow, reference: string): Schema {
  if (!/^#(?:\/|$)/.test(reference)) return findNamed(root, reference) ?? true;
  return (followPointer(root, reference) ?? true) as Schema;
}

function findNamed(node: PlainValue, reference: string): Schema | undefined {
  if (typeof node !== 'object' || node === null) return undefined;
  if (isRow(node) && (node.$id === reference || node.$anchor === reference.slice(1))) return node as Keywords;
  for (const child of Object.values(node)) {
    const found = findNamed(child, reference);
    if (found) return found;
  }
  return undefined;
}

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'] as const;
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'] as const;

/** One schema that asks for what both do. */
export function intersect(a: Keywords, b: Keywords): Keywords {
  const both = { ...a, ...b };
  for (const key of LOWER_BOUNDS) if (key in a && key in b) both[key] = Math.max(Number(a[key]), Number(b[key]));
  for (const key of UPPER_BOUNDS) if (key in a && key in b) both[key] = Math.min(Number(a[key]), Number(b[key]));
  if (a.type && b.type) both.type = commonTypes([a.type].flat(), [b.type].flat());
  if (a.enum && b.enum) both.enum = a.enum.filter((value) => b.enum?.includes(value));
  if (a.required && b.required) both.required = [...a.required, ...b.required];
  if (a.multipleOf && b.multipleOf && a.multipleOf !== b.multipleOf) both.multipleOf = a.multipleOf * b.multipleOf;
  if (isRow(a.items) && isRow(b.items)) both.items = { allOf: [a.items, b.items] };
  if (a.properties && b.properties) {
    both.properties = { ...a.properties };
    for (const [name, schema] of Object.entries(b.properties)) {
      setOwn(both.properties, name, { allOf: [getOwn(a.properties, name) ?? true, schema] });
    }
  }
  return both;
}

function commonTypes(a: string[], b: string[]): string[] {
  const allows = (types: string[], type: string): boolean =>
    types.includes(type) || (type === 'integer' && types.includes('number'));
  return [...new Set([...a, ...b])].filter((type) => allows(a, type) && allows(b, type));
}
