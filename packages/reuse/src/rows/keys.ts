/** What tells a row in one run from the others, so that it can be found in another run. */
import { hash } from 'node:crypto';
import * as z from 'zod';
import { getOwn, type Row, stringifyJson, toPlain, type Value } from '#base';

/** 52 bits of a digest. Rows that collide are only matched wrongly: each cell still checks its own inputs. */
export type RowKey = number;

export function keyOf(text: string): RowKey {
  return Number.parseInt(hash('sha1', text).slice(0, 13), 16);
}

/** How the records of two seeds are matched. */
export const matchingSchema = z.discriminatedUnion('by', [
  z.object({ by: z.literal('id'), column: z.string() }),
  z.object({ by: z.literal('content'), columns: z.array(z.string()) }),
  z.object({ by: z.literal('position') }),
]);
export type Matching = z.output<typeof matchingSchema>;

export interface SeedShape {
  /** Null without a seed. */
  columns: string[] | null;
  idColumn: string | null;
}

/** Null when no record can be the same. Content is that of the columns that both have, so a seed may gain or lose some. */
export function chooseMatching(before: SeedShape, now: SeedShape): Matching | null {
  if (!before.columns || !now.columns) return before.columns === now.columns ? { by: 'position' } : null;
  const columns = now.columns.filter((name) => before.columns?.includes(name)).sort();
  if (now.idColumn !== null && columns.includes(now.idColumn)) return { by: 'id', column: now.idColumn };
  return columns.length > 0 ? { by: 'content', columns } : null;
}

export function recordKey(matching: Matching, position: number, seedRow: Row): RowKey {
  if (matching.by === 'position') return position;
  if (matching.by === 'content') return contentKey(null, seedRow, matching.columns);
  return keyOf(textOf(getOwn(seedRow, matching.column) ?? null) ?? '');
}

export function contentKey(record: RowKey | null, row: Row, columns: readonly string[]): RowKey {
  return keyOf(JSON.stringify([record, ...columns.map((name) => textOf(getOwn(row, name) ?? null))]));
}

/** One odd value can turn a seed's column of whole numbers into text or floats, and its other rows are still the same. */
function textOf(value: Value): string | null {
  return value === null || typeof value === 'string' ? value : stringifyJson(toPlain(value));
}

/**
 * Gives the second and later rows of each key one of their own, in place. A later stage then follows each row by
 * itself, whichever of its twins were lost on the way.
 */
export function numberRepeats(keys: Float64Array, stage: string): void {
  const sorted = keys.toSorted();
  const seen = new Map<RowKey, number>();
  for (let at = 1; at < sorted.length; at++) if (sorted[at] === sorted[at - 1]) seen.set(sorted[at] as RowKey, 0);
  if (seen.size === 0) return;
  keys.forEach((key, position) => {
    const nth = seen.get(key);
    if (nth === undefined) return;
    seen.set(key, nth + 1);
    if (nth > 0) keys[position] = keyOf(`${key} ${nth} ${stage}`);
  });
}
