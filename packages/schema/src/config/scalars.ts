import * as z from 'zod';
import { fromPlain, type PlainRow, type PlainValue, toPlain, type Value, WholeFloat } from '#base';

/** Keeps the checked type as the input type too: leniency is for files, not for typed callers. */
function lenient<T extends z.ZodType>(
  loosen: (value: unknown) => unknown,
  schema: T,
): z.ZodType<z.output<T>, z.input<T>> {
  return z.preprocess(loosen, schema) as unknown as z.ZodType<z.output<T>, z.input<T>>;
}

const NUMERIC = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

function asNumber(value: unknown): unknown {
  if (value instanceof WholeFloat) return value.value;
  if (typeof value === 'bigint') return Number(value);
  return typeof value === 'string' && NUMERIC.test(value) ? Number(value) : value;
}

function asBoolean(value: unknown): unknown {
  const word = typeof value === 'string' || typeof value === 'number' ? String(value).toLowerCase() : '';
  if (['true', 'yes', 'on', '1'].includes(word)) return true;
  return ['false', 'no', 'off', '0'].includes(word) ? false : value;
}

/** A number field. As in Data Designer, numeric text and `1.0` satisfy it. */
export function number(schema: z.ZodNumber = z.number()): z.ZodType<number, number> {
  return lenient(asNumber, schema);
}

export const positiveInt = number(z.int().min(1));
export const nonNegativeInt = number(z.int().min(0));
export const positiveNumber = number(z.number().positive());
export const probability = number(z.number().min(0).max(1));
export const boolean = lenient(asBoolean, z.boolean());

/** A bound on spending takes no `1.0`, `"1"` or `true`. */
export const strictPositiveInt = z.int({ error: 'must be a whole number such as 3, with no quotes or point' }).min(1);

export const nonBlank = z.string().regex(/\S/, 'must not be blank');

/** A name that becomes one folder on any system. */
export const folderName = z
  .string()
  .max(100)
  .regex(/^(?!\.{1,2}$)[^<>:"/\\|?*\p{Cc}]+$/u, 'must be usable as a folder name: none of < > : " / \\ | ? *');

/** A map in which Data Designer allows unknown keys. They are kept, untyped, so that a warning can name them. */
export function tolerantObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.looseObject(shape) as unknown as z.ZodObject<Shape>;
}

/** A field that may be absent or null. Both parse to null. */
export function optional<T extends z.ZodType>(schema: T): z.ZodDefault<z.ZodNullable<T>> {
  return schema.nullable().default(null as never);
}

/** A list that may be absent or null. Both parse to an empty list. */
export function list<T extends z.ZodType>(
  item: T,
): z.ZodPipe<
  z.ZodOptional<z.ZodNullable<z.ZodArray<T>>>,
  z.ZodTransform<z.output<T>[], z.output<T>[] | null | undefined>
> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

/** Free-form JSON that is passed on, such as a JSON Schema or an `extra_body`. */
export const jsonObject = z
  .record(z.string(), z.unknown())
  .transform((record) => toPlain(fromPlain(record)) as PlainRow) as z.ZodType<PlainRow, Record<string, unknown>>;

/** Free-form JSON that ends up in cells, so `2.0` stays a float. */
export const cellValue = z.unknown().transform(fromPlain) as z.ZodType<Value, PlainValue>;

/** A string, number or Boolean that ends up in cells. */
export const cellScalar = cellValue.refine(
  (value) => typeof value !== 'object' || value instanceof WholeFloat,
  'must be a string, a number or a Boolean',
);
