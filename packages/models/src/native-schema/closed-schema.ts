import { followPointer, isRow, mapValues, type PlainRow, type PlainValue } from '#base';

/** The part of JSON Schema that one family of APIs enforces. */
export interface SchemaDialect {
  /** Every property must be required, so an optional one becomes nullable. */
  requiresAll: boolean;
  allowsRecursion: boolean;
  /** A bound or a pattern in the form that these APIs take, or undefined to leave it to our own validation. */
  constraint(keyword: string, value: PlainValue): PlainValue | undefined;
}

/** Keywords that give a value more parts than `properties` and `items` show, which closing it would forbid. */
const WIDENING = ['patternProperties', 'prefixItems', 'if', 'dependentSchemas', 'dependencies', '$dynamicRef'];
const FORMATS = new Set(['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid']);
const NULL: PlainRow = { type: 'null' };

class Inexpressible extends Error {}

/**
 * Rewrites a schema so that every object is closed and only the dialect's keywords remain. Rules that are left out
 * are still in the prompt, and are checked in the reply. Null if a shape has no closed form, as a map has none.
 */
export function closeSchema(root: PlainRow, dialect: SchemaDialect): PlainRow | null {
  try {
    return new Closer(root, dialect).document();
  } catch (error) {
    if (error instanceof Inexpressible) return null;
    throw error;
  }
}

class Closer {
  readonly #root: PlainRow;
  readonly #dialect: SchemaDialect;
  readonly #names = new Map<PlainRow, string>();
  readonly #definitions: PlainRow = {};

  constructor(root: PlainRow, dialect: SchemaDialect) {
    this.#root = root;
    this.#dialect = dialect;
  }

  document(): PlainRow {
    const closed = this.#close(this.#target(this.#root));
    return this.#names.size > 0 ? { ...closed, $defs: this.#definitions } : closed;
  }

  #close(given: PlainValue | undefined): PlainRow {
    const schema = asSchema(given);
    if (WIDENING.some((keyword) => keyword in schema)) throw new Inexpressible();
    if (schema.$ref !== undefined || schema.allOf !== undefined) return this.#reference(this.#target(schema));
    const note: PlainRow = typeof schema.description === 'string' ? { description: schema.description } : {};
    const branches = schema.anyOf ?? schema.oneOf;
    if (Array.isArray(branches)) {
      if (schema.properties) throw new Inexpressible();
      return { anyOf: branches.map((branch) => this.#close(branch)), ...note };
    }
    const choices = 'const' in schema ? [schema.const as PlainValue] : schema.enum;
    if (Array.isArray(choices)) return { type: typeOfAll(choices), enum: choices, ...note };
    const type = schema.type ?? (schema.properties ? 'object' : undefined);
    if (Array.isArray(type)) return { anyOf: type.map((one) => this.#typed(schema, one)), ...note };
    return { ...this.#typed(schema, type), ...note };
  }

  #typed(schema: PlainRow, type: PlainValue | undefined): PlainRow {
    switch (type) {
      case 'object':
        return this.#object(schema);
      case 'array':
        return { type, items: this.#close(schema.items), ...this.#constraints(schema, ['minItems', 'maxItems']) };
      case 'string':
        if (FORMATS.has(schema.format as string)) return { type, format: schema.format as string };
        return { type, ...this.#constraints(schema, ['minLength', 'maxLength', 'pattern']) };
      case 'integer':
      case 'number':
        return { type, ...this.#constraints(schema, ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum']) };
      case 'boolean':
      case 'null':
        return { type };
      default:
        throw new Inexpressible();
    }
  }

  #object(schema: PlainRow): PlainRow {
    const listed = asSchema(schema.properties);
    const keys = Object.keys(listed);
    const required = Array.isArray(schema.required) ? schema.required : [];
    if (keys.length === 0 || required.some((key) => !keys.includes(key as string))) throw new Inexpressible();
    const properties = mapValues(listed, (property) => this.#close(property));
    const closed = { type: 'object', properties, required, additionalProperties: false };
    if (!this.#dialect.requiresAll) return closed;
    const entries = Object.entries(properties).map(([key, one]) => [key, required.includes(key) ? one : orNull(one)]);
    return { ...closed, properties: Object.fromEntries(entries), required: keys };
  }

  #constraints(schema: PlainRow, keywords: string[]): PlainRow {
    const kept: PlainRow = {};
    for (const keyword of keywords) {
      const value = schema[keyword] === undefined ? undefined : this.#dialect.constraint(keyword, schema[keyword]);
      if (value !== undefined) kept[keyword] = value;
    }
    return kept;
  }

  /** Every target moves to `$defs`, since a pointer into the old document may lead nowhere in the new. */
  #reference(target: PlainRow): PlainRow {
    let name = this.#names.get(target);
    if (name === undefined) {
      this.#names.set(target, (name = `part${this.#names.size}`));
      this.#definitions[name] = this.#close(target);
    } else if (!(name in this.#definitions) && !this.#dialect.allowsRecursion) throw new Inexpressible();
    return { $ref: `#/$defs/${name}` };
  }

  /** What a schema stands for, behind any `$ref` and any `allOf` of one. */
  #target(schema: PlainRow, seen: PlainRow[] = []): PlainRow {
    const { $ref, allOf, properties } = schema;
    if ($ref === undefined && allOf === undefined) return schema;
    const parts = [
      ...($ref === undefined ? [] : [followPointer(this.#root, $ref)]),
      ...(Array.isArray(allOf) ? allOf : []),
    ];
    if (parts.length !== 1 || properties || seen.includes(schema)) throw new Inexpressible();
    return this.#target(asSchema(parts[0]), [...seen, schema]);
  }
}

function asSchema(value: PlainValue | undefined): PlainRow {
  if (!isRow(value)) throw new Inexpressible();
  return value as PlainRow;
}

function typeOfAll(values: PlainValue[]): PlainValue {
  const types = new Set(
    values.map((value) => (value === null ? 'null' : typeof value === 'bigint' ? 'number' : typeof value)),
  );
  if (types.has('object')) throw new Inexpressible();
  return types.size === 1 ? ([...types][0] as string) : [...types];
}

function orNull(schema: PlainRow): PlainRow {
  const branches = Array.isArray(schema.anyOf) ? (schema.anyOf as PlainRow[]) : null;
  if (!branches) return { anyOf: [schema, NULL] };
  return branches.some(({ type }) => type === 'null') ? schema : { ...schema, anyOf: [...branches, NULL] };
}
