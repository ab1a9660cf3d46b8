/** Shares out the rows of earlier parts among a round's batches. */
import { range } from '#base';
import type { Part } from '../records/marker.ts';
import type { Round } from '../records/state.ts';
import type { IndexEntry } from '../records/tally.ts';
import type { Slice } from '../records/work-row.ts';

export function partsIn(index: IndexEntry[], table: number): Part[] {
  return index.flatMap(({ parts }) => parts[table] ?? []);
}

/** Deals the parts' rows out in order, into full batches. */
export function packed(parts: Part[], { size, batch_size }: Round): Slice[][] {
  const batches: Slice[][] = [];
  let dealt = 0;
  for (const { key, bytes, crc32, rows } of parts) {
    for (let skip = 0; skip < rows && dealt < size; ) {
      const take = Math.min(rows - skip, batch_size - (dealt % batch_size), size - dealt);
      (batches[Math.floor(dealt / batch_size)] ??= []).push({ key, bytes, crc32, skip, take });
      skip += take;
      dealt += take;
    }
  }
  return batches;
}

/** Gives each batch the parts that may hold rows of its range. */
export function byPosition(parts: Part[], { batch_size }: Round): Slice[][] {
  const batches: Slice[][] = [];
  for (const { key, bytes, crc32, rows, span } of parts) {
    for (const batch of range(Math.floor(span[0] / batch_size), Math.floor(span[1] / batch_size) + 1)) {
      (batches[batch] ??= []).push({ key, bytes, crc32, skip: 0, take: rows });
    }
  }
  return batches;
}
