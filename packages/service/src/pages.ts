import * as z from 'zod';
import { parseJson, type PlainValue, toPlain } from '#base';
import { readLines, type Store } from '#store';
import { Refusal } from './errors.ts';

/** Quoting can double a page on its way out of a Lambda, which returns at most 6 MiB. */
const PAGE_BYTES = 2 * 2 ** 20;

export interface PageQuery {
  limit: number;
  cursor?: string;
}

export type Page<Name extends string, Item> = Record<Name, Item[]> & { next_cursor: string | null };

export function encodeCursor(place: unknown): string {
  return Buffer.from(JSON.stringify(place)).toString('base64url');
}

export function decodeCursor<T>(schema: z.ZodType<T>, cursor: string | undefined): T | undefined {
  if (cursor === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw foreignCursor();
  }
}

function foreignCursor(): Refusal {
  return new Refusal('invalid_request', 'The cursor is not a "next_cursor" that this route gave.');
}

/** The first items. If more follow, the cursor holds the place of the last. */
export async function pageOf<T>(
  all: AsyncIterable<T>,
  limit: number,
  placeOf: (last: T) => unknown,
): Promise<Page<'items', T>> {
  const items: T[] = [];
  for await (const item of all) {
    if (items.length === limit) return { items, next_cursor: encodeCursor(placeOf(items.at(-1) as T)) };
    items.push(item);
  }
  return { items, next_cursor: null };
}

const linePlace = z.tuple([z.int().min(0), z.string()]);

/** One page of a JSON Lines file. The cursor is a byte offset, so the last page costs what the first does. */
export async function pageOfLines(store: Store, key: string, query: PageQuery): Promise<Page<'items', PlainValue>> {
  const file = await store.stat(key);
  const [start, tag] = decodeCursor(linePlace, query.cursor) ?? [0, file?.tag];
  if (tag !== file?.tag) {
    throw new Refusal('stale_cursor', 'The run has changed since this cursor was given. Start from the first page.');
  }
  const items: PlainValue[] = [];
  if (!file || start >= file.size) return { items, next_cursor: null };
  let end = start;
  for await (const line of readLines(store, key, start)) {
    const size = Buffer.byteLength(line) + 1;
    if (items.length > 0 && end + size - start > PAGE_BYTES) break;
    end += size;
    try {
      items.push(toPlain(parseJson(line)));
    } catch (error) {
      throw start > 0 && items.length === 0 ? foreignCursor() : error;
    }
    if (items.length === query.limit) break;
  }
  return { items, next_cursor: end < file.size ? encodeCursor([end, tag]) : null };
}
