import { float, getOwn, isRow, type PlainRow, type Row, setOwn, type Value, WholeFloat } from '#base';
import { asObject, branchesOf, decimalOf, discriminatorOf, expand, resolveRef, schemasIn } from './document.ts';

const DECIMAL_TEXT = /^[+-]?(?:\d+\.?\d*|\.\d+)$/;

/** Every schema that may apply at one place in a value. Children are made on demand, so a schema may recurse. */
export class Shape {
  /** The keys that an object keeps here. Null when it is open, and keeps all. */
  readonly keys: ReadonlySet<string> | null;
  readonly #root: PlainRow;
  readonly #parts: PlainRow[];
  readonly #decimal: ReturnType<typeof decimalOf>;
  readonly #discriminator: ReturnType<typeof discriminatorOf>;
  readonly #properties = new Map<string, Shape>();
  readonly #branches = new Map<PlainRow, Shape>();
  #item: Shape | undefined;

  constructor(root: PlainRow, schemas: PlainRow[]) {
    this.#root = root;
    this.#parts = expand(root, schemas, alternativesOf);
    // Where several schemas meet, a decimal or a discriminator in one of them may not be the one that applies.
    const certain = schemas.length === 1 ? expand(root, schemas) : [];
    this.#decimal = certain.map(decimalOf).find(Boolean);
    this.#discriminator = certain.some((part) => part.properties)
      ? undefined
      : certain.map(discriminatorOf).find(Boolean);
    this.keys = keptKeys(root, this.#parts);
  }

  /** Removes the keys that the schema does not list, telling `onExtra` of each, and makes decimals floats. */
  tidy(value: Value, onExtra?: () => void): Value {
    if (this.#parts.length === 0) return value;
    if (Array.isArray(value)) return value.map((item) => this.#itemShape().tidy(item, onExtra));
    if (isRow(value)) return this.#branchFor(value).#tidyObject(value, onExtra);
    return this.#decimal ? toDecimal(value, this.#decimal.places) : value;
  }

  /**
   * The place of the first object that is of another shape altogether, such as a wrapper or a copy of the schema.
   * Tidying would leave nothing of it, and a schema with no required field would accept that.
   */
  strangerIn(value: Value, place = ''): { place: string; keys: string[] } | undefined {
    if (Array.isArray(value)) {
      return firstOf(value.entries(), ([index, item]) => this.#itemShape().strangerIn(item, `${place}[${index}]`));
    }
    if (!isRow(value)) return undefined;
    const shape = this.#branchFor(value);
    const { keys } = shape;
    if (!keys) return undefined;
    const listedIn = (object: Row): string[] => Object.keys(object).filter((key) => keys.has(key));
    const listed = listedIn(value);
    const copiesSchema =
      !keys.has('properties') && isRow(value.properties) && listedIn(value.properties).length === keys.size;
    if (copiesSchema || (listed.length === 0 && Object.keys(value).length > 0)) return { place, keys: [...keys] };
    return firstOf(listed, (key) =>
      shape.#propertyShape(key).strangerIn(value[key] as Value, place ? `${place}.${key}` : key),
    );
  }

  /** Whether the schema says in so many words that null may stand here. */
  get namesNull(): boolean {
    return this.#parts.some(({ type, nullable }) => [type].flat().includes('null') || nullable === true);
  }

  #tidyObject(object: Row, onExtra?: () => void): Row {
    const kept: Row = {};
    for (const [key, value] of Object.entries(object)) {
      if (this.keys && !this.keys.has(key)) onExtra?.();
      else setOwn(kept, key, this.keys ? this.#propertyShape(key).tidy(value, onExtra) : value);
    }
    return kept;
  }

  #branchFor(object: Row): Shape {
    if (!this.#discriminator) return this;
    const tag = getOwn(object, this.#discriminator.property);
    const branch = typeof tag === 'string' && resolveRef(this.#root, getOwn(this.#discriminator.mapping, tag));
    if (!branch) return this;
    const tagged = { properties: { [this.#discriminator.property]: {} } };
    return cached(this.#branches, branch, () => new Shape(this.#root, [branch, tagged]));
  }

  #propertyShape(key: string): Shape {
    return cached(this.#properties, key, () => new Shape(this.#root, propertySchemas(this.#parts, key)));
  }

  #itemShape(): Shape {
    this.#item ??= new Shape(
      this.#root,
      this.#parts.flatMap((part) => [...schemasIn(part.prefixItems), ...(part.items ? schemasIn([part.items]) : [])]),
    );
    return this.#item;
  }
}

export function propertySchemas(parts: PlainRow[], key: string): PlainRow[] {
  return parts.flatMap((part) => {
    const schema = getOwn(asObject(part.properties) ?? {}, key);
    return schema === undefined ? [] : schemasIn([schema]);
  });
}

function alternativesOf(part: PlainRow): PlainRow[] {
  const conditional = [part.then, part.else, ...Object.values(asObject(part.dependentSchemas) ?? {})];
  return [...branchesOf(part), ...conditional.flatMap((schema) => [asObject(schema) ?? []].flat())];
}

function listedKeys(part: PlainRow): string[] {
  return Object.keys(asObject(part.properties) ?? {});
}

function keptKeys(root: PlainRow, parts: PlainRow[]): Set<string> | null {
  const listed = parts.flatMap(listedKeys);
  const isOpenObject = (branch: PlainRow): boolean => {
    const own = expand(root, [branch], alternativesOf);
    return own.some(({ type }) => type === 'object') && own.every((part) => listedKeys(part).length === 0);
  };
  if (listed.length === 0 || parts.some((part) => part.patternProperties || branchesOf(part).some(isOpenObject)))
    return null;
  const required = parts.flatMap((part) => (Array.isArray(part.required) ? part.required : []));
  return new Set([...listed, ...required.filter((key) => typeof key === 'string')]);
}

/** Rounds half away from zero, on the decimal digits and not on their binary neighbour. */
function toDecimal(value: Value, places: number | null): Value {
  const given = typeof value === 'string' && DECIMAL_TEXT.test(value) ? Number(value) : value;
  const number = given instanceof WholeFloat ? given.value : given;
  if (typeof number !== 'number' || !Number.isFinite(number)) return value;
  if (places === null) return float(number);
  return float(Math.sign(number) * shift(Math.round(shift(Math.abs(number), places)), -places));
}

function shift(number: number, places: number): number {
  const [digits, exponent] = number.toExponential().split('e');
  return Number(`${digits}e${Number(exponent) + places}`);
}

function firstOf<A, B>(items: Iterable<A>, find: (item: A) => B | undefined): B | undefined {
  for (const item of items) {
    const found = find(item);
    if (found) return found;
  }
  return undefined;
}

function cached<K, V>(cache: Map<K, V>, key: K, make: () => V): V {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key) as V;
}
