import { followPointer, isRow, mapValues, type PlainRow, type PlainValue } from '#base';

const HOLDS_ONE = [
  'items',
  'additionalProperties',
  'unevaluatedProperties',
  'unevaluatedItems',
  'contains',
  'propertyNames',
  'not',
  'if',
  'then',
  'else',
];
const HOLDS_LIST = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const HOLDS_MAP = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];

export function asObject(value: PlainValue | undefined): PlainRow | undefined {
  return isRow(value) ? (value as PlainRow) : undefined;
}

/** The schemas in a keyword's list. `true` and `false` say nothing of shape, and read as the empty schema. */
export function schemasIn(value: PlainValue | undefined): PlainRow[] {
  return Array.isArray(value) ? value.map((item) => asObject(item) ?? {}) : [];
}

/** Copies a schema, with each of its direct subschemas mapped. */
export function mapSubschemas(schema: PlainRow, map: (subschema: PlainValue, keyword: string) => PlainValue): PlainRow {
  const copy = { ...schema };
  for (const [keyword, value] of Object.entries(schema)) {
    const visit = (subschema: PlainValue): PlainValue => map(subschema, keyword);
    const members = HOLDS_MAP.includes(keyword) && asObject(value);
    if (members) copy[keyword] = mapValues(members, visit);
    else if (HOLDS_LIST.includes(keyword) && Array.isArray(value)) copy[keyword] = value.map(visit);
    else if (HOLDS_ONE.includes(keyword)) copy[keyword] = visit(value);
  }
  return copy;
}

/** Follows a `$ref` that is a JSON pointer into the same document. */
export function resolveRef(root: PlainRow, ref: PlainValue | undefined): PlainRow | undefined {
  return asObject(followPointer(root, ref));
}

/** The schemas with all that they pull in: by `$ref`, `allOf` and whatever `more` names. */
export function expand(
  root: PlainRow,
  schemas: PlainRow[],
  more: (part: PlainRow) => PlainRow[] = () => [],
): PlainRow[] {
  const parts = new Set(schemas);
  for (const part of parts) {
    for (const next of [resolveRef(root, part.$ref), ...schemasIn(part.allOf), ...more(part)])
      if (next) parts.add(next);
  }
  return [...parts];
}

export function branchesOf(schema: PlainRow): PlainRow[] {
  return [...schemasIn(schema.anyOf), ...schemasIn(schema.oneOf)];
}

/** The property that picks a branch of a `oneOf`, and the `$ref` for each of its values. */
export function discriminatorOf(schema: PlainRow): { property: string; mapping: PlainRow } | undefined {
  const { propertyName, mapping } = asObject(schema.discriminator) ?? {};
  const refs = asObject(mapping);
  const usable = schema.oneOf && typeof propertyName === 'string' && refs && Object.keys(refs).length > 0;
  return usable ? { property: propertyName, mapping: refs } : undefined;
}

/** Schemas are mostly written for Python, whose patterns name groups differently and escape more freely. */
export function toRegExp(pattern: string): RegExp {
  const [, flags = '', body = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern) ?? [];
  const source = body
    .replaceAll('(?P<', '(?<')
    .replace(/\(\?P=(\w+)\)/g, '\\k<$1>')
    .replace(/\\(.)/gs, (escaped, char) => (char === 'A' ? '^' : char === 'Z' ? '$' : escaped));
  try {
    return new RegExp(source, `${flags}u`);
  } catch {
    return new RegExp(source, flags);
  }
}

const DECIMAL_SAMPLES = ['1', '0.5', '1.50'];

/** Pydantic writes a decimal as a number or a patterned string. `places` is null if the pattern sets no limit. */
export function decimalOf(schema: PlainRow): { places: number | null } | undefined {
  const branches = schemasIn(schema.anyOf).filter(({ type }) => type !== 'null');
  const pattern = branches.find(({ type }) => type === 'string')?.pattern;
  if (branches.length !== 2 || !branches.some(({ type }) => type === 'number') || typeof pattern !== 'string')
    return undefined;
  const matcher = toRegExp(pattern);
  if (!/\\d|0-9/.test(pattern) || !DECIMAL_SAMPLES.some((sample) => matcher.test(sample))) return undefined;
  const places = /\\\.\??\\d\{0,(\d+)\}/.exec(pattern)?.[1];
  return { places: places === undefined ? null : Number(places) };
}
