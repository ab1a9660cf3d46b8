import type * as z from 'zod';
import { parseJson, stringifyJson } from '#base';
import { DamagedRunError, parseOften } from '#schema';
import { joinLines, readLines, type Store } from '#store';

export const IF_ABSENT = { ifTag: null };

export function damaged(store: Store, key: string, damage: string, cause?: unknown): DamagedRunError {
  return new DamagedRunError(`${store.location}/${key}`, damage, { cause });
}

export function decode<T>(store: Store, key: string, text: string, schema: z.ZodType<T>): T {
  try {
    const { success, data, error } = parseOften(schema, parseJson(text));
    if (!success) throw error;
    return data;
  } catch (error) {
    throw damaged(store, key, 'is not as Fanmill wrote it', error);
  }
}

export async function findRecord<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<T | null> {
  const found = await store.get(key);
  return found && decode(store, key, found.body.toString(), schema);
}

export async function readRecord<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<T> {
  return decode(store, key, (await readBytes(store, key)).toString(), schema);
}

/** Reads an object that was committed, and so must be there. */
export async function readBytes(store: Store, key: string): Promise<Buffer> {
  const found = await store.get(key);
  if (!found) throw damaged(store, key, 'is missing');
  return found.body;
}

export function jsonLines(records: readonly unknown[]): string {
  return joinLines(records.map((record) => stringifyJson(record)));
}

/** Streams a file of records whose number is known, so that a file cut short is noticed. */
export async function* streamRecords<T>(
  store: Store,
  key: string,
  schema: z.ZodType<T>,
  count: number,
  from = 0,
): AsyncGenerator<T> {
  if (from >= count) return;
  if (!(await store.stat(key))) throw damaged(store, key, 'is missing');
  let seen = 0;
  for await (const line of readLines(store, key)) {
    if (seen++ >= from) yield decode(store, key, line, schema);
  }
  if (seen !== count) throw damaged(store, key, `holds ${seen} records where ${count} were committed`);
}

/** Gathers records into chunks of JSON Lines that are worth a write. */
export async function* encodeRecords(records: AsyncIterable<unknown>): AsyncGenerator<string> {
  let chunk = '';
  for await (const record of records) {
    chunk += `${stringifyJson(record)}\n`;
    if (chunk.length < 65_536) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

export async function removeAll(store: Store, prefix: string, isKept?: (key: string) => boolean): Promise<void> {
  const keys: string[] = [];
  for await (const { key } of store.list(prefix)) if (!isKept?.(key)) keys.push(key);
  await store.remove(keys);
}

/** Gives what the reading gives, or `undefined` if what it reads is damaged. */
export async function unlessDamaged<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof DamagedRunError) return undefined;
    throw error;
  }
}
