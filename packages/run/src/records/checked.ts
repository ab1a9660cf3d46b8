/** Checksums on what a run trusts later, so that an altered file is named even where it still parses. */
import { crc32 } from 'node:zlib';
import * as z from 'zod';
import { stringifyJson } from '#base';
import { joinLines, splitLines, type Store } from '#store';
import { damaged, decode, readBytes } from './io.ts';

/** What a record says of a file that can't hold its own checksum. */
export const fingerprintSchema = z.object({ bytes: z.int().min(0), crc32: z.int().min(0) });
export type Fingerprint = z.output<typeof fingerprintSchema>;

type Tagged<T> = { record: T; tag: string };

const RECORD_HEAD = /^\{"crc32":(\d+),"record":/;
const LONGEST_HEAD = 32;

function verify(store: Store, key: string, body: Uint8Array, expected: number): void {
  if (crc32(body) !== expected) throw damaged(store, key, 'is not as Fanmill wrote it');
}

export function fingerprintOf(body: Uint8Array): Fingerprint {
  return { bytes: body.length, crc32: crc32(body) };
}

export async function readFingerprinted(store: Store, key: string, expected: Fingerprint): Promise<Buffer> {
  const body = await readBytes(store, key);
  if (body.length !== expected.bytes) {
    throw damaged(store, key, `holds ${body.length} bytes where ${expected.bytes} were committed`);
  }
  verify(store, key, body, expected.crc32);
  return body;
}

/** Whether a file is there, and is what was committed. It reads in flat memory. */
export async function isIntact(store: Store, key: string, expected: Fingerprint): Promise<boolean> {
  if ((await store.stat(key))?.size !== expected.bytes) return false;
  let checksum = 0;
  for await (const chunk of store.stream(key)) checksum = crc32(chunk, checksum);
  return checksum === expected.crc32;
}

/** One JSON document that holds a record and the checksum of its text. */
export function encodeChecked(record: unknown): string {
  const text = stringifyJson(record);
  return `{"crc32":${crc32(text)},"record":${text}}`;
}

function decodeChecked<T>(store: Store, key: string, body: Buffer, schema: z.ZodType<T>): T {
  const [head = '', checksum] = RECORD_HEAD.exec(body.toString('latin1', 0, LONGEST_HEAD)) ?? [];
  const text = body.subarray(head.length, -1);
  verify(store, key, text, Number(checksum));
  return decode(store, key, text.toString(), schema);
}

/** The record's text, or null if it fails its checksum. A line of format 1 has none, and is taken as it is. */
export function checkedText(line: string): string | null {
  const [head, checksum] = RECORD_HEAD.exec(line) ?? [];
  if (head === undefined) return line;
  const text = line.slice(head.length, -1);
  return crc32(text) === Number(checksum) ? text : null;
}

export async function readChecked<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<T> {
  return decodeChecked(store, key, await readBytes(store, key), schema);
}

/** Null if it is not there. The tag is for a conditional write. */
export async function findChecked<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<Tagged<T> | null> {
  const found = await store.get(key);
  return found && { record: decodeChecked(store, key, found.body, schema), tag: found.tag };
}

/** Lines, after a first one that is their checksum. */
export function encodeCheckedLines(lines: readonly string[]): string {
  const text = joinLines(lines);
  return `${crc32(text)}\n${text}`;
}

export async function readCheckedLines(store: Store, key: string): Promise<string[]> {
  const body = await readBytes(store, key);
  const start = body.indexOf('\n') + 1;
  verify(store, key, body.subarray(start), Number.parseInt(body.toString('latin1', 0, start), 10));
  return splitLines(body.subarray(start));
}
