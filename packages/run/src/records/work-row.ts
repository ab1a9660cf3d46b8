import * as z from 'zod';
import { isRow, type Row, type Value } from '#base';
import type { Store } from '#store';
import { fingerprintSchema, readFingerprinted } from './checked.ts';
import { decode, splitLines } from './io.ts';

/** The caller's record that a row came from, however many stages ago. */
export interface Origin {
  source_row_index: number | null;
  seed_record_id: Value;
}

export function originOf({ source_row_index, seed_record_id }: Origin): Origin {
  return { source_row_index, seed_record_id };
}

const workRowSchema = z.object({
  position: z.int().min(0),
  source_row_index: z.int().min(0).nullable(),
  seed_record_id: z.unknown() as z.ZodType<Value>,
  values: z.custom<Row>(isRow),
  /** Set once some attempt has filled every column. `values` is then the latest such attempt. */
  verdict: z.enum(['accepted', 'rejected', 'undecided']).optional(),
  /** Its latest attempt lost it. */
  failed: z.boolean().optional(),
});

/** A row on its way through a stage: its position there, the record that it came from, and its cells. */
export type WorkRow = z.output<typeof workRowSchema>;

/** Some of the rows of an attempt's part. */
export const sliceSchema = fingerprintSchema.extend({ key: z.string(), skip: z.int(), take: z.int() });
export type Slice = z.output<typeof sliceSchema>;

/** Reads the rows of an attempt's part, or of a slice of it. */
export async function readWorkRows(
  store: Store,
  { key, bytes, crc32, skip = 0, take = Infinity }: Omit<Slice, 'skip' | 'take'> & Partial<Slice>,
): Promise<WorkRow[]> {
  const lines = splitLines(await readFingerprinted(store, key, { bytes, crc32 })).slice(skip, skip + take);
  return lines.map((line) => decode(store, key, line, workRowSchema));
}
