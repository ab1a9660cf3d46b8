import * as z from 'zod';
import { isRow, type Row, toPlain, type Value } from '#base';
import type { Origin } from '#reshape';
import type { RowOrigin } from '#schema';
import { splitLines, type Store } from '#store';
import { fingerprintSchema, readFingerprinted } from './checked.ts';
import { decode } from './io.ts';

export type { Origin };

export function originOf({ source_row_index, seed_record_id, path, group_key, ancestor }: Origin): Origin {
  if (!path) return { source_row_index, seed_record_id };
  return {
    source_row_index,
    seed_record_id,
    path,
    ...(group_key && { group_key }),
    ...(ancestor !== undefined && { ancestor }),
  };
}

/** An origin as callers see it. */
export function plainOrigin({ source_row_index, seed_record_id, path, group_key }: Origin): RowOrigin {
  return {
    source_row_index,
    seed_record_id: toPlain(seed_record_id),
    ...(path && { path }),
    ...(group_key && { group_key: toPlain(group_key) }),
  };
}

export const originSchema = z.object({
  source_row_index: z.int().min(0).nullable(),
  seed_record_id: z.unknown() as z.ZodType<Value>,
  path: z.array(z.int()).optional(),
  group_key: z.custom<Row>(isRow).optional(),
  ancestor: z.int().optional(),
});

const workRowSchema = z.object({
  position: z.int().min(0),
  ...originSchema.shape,
  values: z.custom<Row>(isRow),
  /** Set once some attempt has filled every column. `values` is then the latest such attempt. */
  verdict: z.enum(['accepted', 'rejected', 'undecided']).optional(),
  /** The cells of `keep_columns` that it got in attempts that lost it. */
  kept: z.custom<Row>(isRow).optional(),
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
