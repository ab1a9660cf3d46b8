import * as z from 'zod';

/** Compiling a schema halves the time of each use, but takes up to 10 ms, which a short run would not win back. */
const USES_BEFORE_COMPILING = 200;

const readers = new WeakMap<z.ZodType, { schema: z.ZodType; uses: number }>();

/** `safeParse` for what a run reads again and again: replies and stored records. */
export function parseOften<T>(schema: z.ZodType<T>, value: unknown): z.ZodSafeParseResult<T> {
  let reader = readers.get(schema);
  if (!reader) readers.set(schema, (reader = { schema, uses: 0 }));
  if (++reader.uses === USES_BEFORE_COMPILING) reader.schema = z.compile(schema);
  return (reader.schema as z.ZodType<T>).safeParse(value, { jitless: reader.uses < USES_BEFORE_COMPILING });
}
