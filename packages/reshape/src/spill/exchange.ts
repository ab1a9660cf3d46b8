import { crc32 } from 'node:zlib';
import { collect, mapOrdered } from '#base';
import { joinLines, type Store } from '#store';
import { decodeLines, encodeLine } from './pages.ts';
import { type Blob, damaged, readBlob, TASK_BYTES, type Workspace } from './workspace.ts';

/**
 * What one task sends to the tasks of the next phase, in one object: a header with the start, end and checksum of
 * each bucket, and then the buckets. A reader fetches its own bytes alone. A file for each bucket, as a run's other
 * spills have, would cost a write for every pair of tasks.
 */
export interface Parcel<Item> extends Blob {
  bytes: number;
  /** Never set: it carries the type. */
  holds?: Item;
}

const HEADER_ENTRY = 12;
/** Below this, one request for all of it is cheaper than two for a part. */
const SMALL_PARCEL = 256 * 1024;

/** Sends records as JSON, in flat memory. */
export class Sender<Item> {
  readonly #workspace: Workspace;
  readonly #buckets: string[][];
  readonly #parcels: Parcel<Item>[] = [];
  #length = 0;

  constructor(workspace: Workspace, buckets: number) {
    this.#workspace = workspace;
    this.#buckets = Array.from({ length: buckets }, () => []);
  }

  async send(bucket: number, item: Item): Promise<void> {
    const line = encodeLine(item);
    (this.#buckets[bucket] as string[]).push(line);
    this.#length += line.length;
    if (this.#length >= TASK_BYTES) await this.#flush();
  }

  async close(): Promise<Parcel<Item>[]> {
    await this.#flush();
    return this.#parcels;
  }

  async #flush(): Promise<void> {
    const bodies = this.#buckets.map((lines) => Buffer.from(joinLines(lines.splice(0))));
    this.#length = 0;
    this.#parcels.push(...(await pack<Item>(this.#workspace, bodies)));
  }
}

/** Sends 32-bit words, for records that are too many for JSON. It holds them all until it is closed. */
export class WordSender {
  readonly #workspace: Workspace;
  readonly #buckets: { words: Int32Array; used: number }[];

  constructor(workspace: Workspace, buckets: number, expectedWords = 0) {
    const room = Math.ceil((1.05 * expectedWords) / buckets) + 64;
    this.#workspace = workspace;
    this.#buckets = Array.from({ length: buckets }, () => ({ words: new Int32Array(room), used: 0 }));
  }

  send(index: number, record: Int32Array): void {
    const bucket = this.#buckets[index] as { words: Int32Array; used: number };
    if (bucket.used + record.length > bucket.words.length) {
      const grown = new Int32Array(2 * bucket.words.length);
      grown.set(bucket.words);
      bucket.words = grown;
    }
    for (let word = 0; word < record.length; word++) bucket.words[bucket.used++] = record[word] as number;
  }

  close(): Promise<Parcel<Int32Array>[]> {
    const bodies = this.#buckets.map(({ words, used }) => new Uint8Array(words.buffer, 0, 4 * used));
    return pack(this.#workspace, bodies);
  }
}

/** One bucket's records, in the order of the parcels and then of their sending. */
export async function* receive<Item>(
  store: Store,
  parcels: readonly Parcel<Item>[],
  bucket: number,
): AsyncGenerator<Item[]> {
  for await (const body of bodiesOf(store, parcels, bucket)) yield decodeLines(body);
}

export async function receiveAll<Item>(
  store: Store,
  parcels: readonly Parcel<Item>[],
  bucket: number,
): Promise<Item[]> {
  return (await collect(receive(store, parcels, bucket))).flat();
}

export async function* receiveWords(
  store: Store,
  parcels: readonly Parcel<Int32Array>[],
  bucket: number,
): AsyncGenerator<Int32Array> {
  // The copy aligns the bytes.
  for await (const body of bodiesOf(store, parcels, bucket)) yield new Int32Array(new Uint8Array(body).buffer);
}

/** The bucket of all the records that share a key. */
export function bucketOf(key: string, buckets: number): number {
  return buckets === 1 ? 0 : crc32(key) % buckets;
}

async function pack<Item>(workspace: Workspace, bodies: readonly Uint8Array[]): Promise<Parcel<Item>[]> {
  if (bodies.every(({ length }) => length === 0)) return [];
  const header = Buffer.alloc(HEADER_ENTRY * bodies.length);
  let bytes = header.length;
  for (const [bucket, body] of bodies.entries()) {
    header.writeUInt32LE(bytes, HEADER_ENTRY * bucket);
    bytes += body.length;
    header.writeUInt32LE(bytes, HEADER_ENTRY * bucket + 4);
    header.writeUInt32LE(checksum(body), HEADER_ENTRY * bucket + 8);
  }
  return [{ ...(await workspace.write(Buffer.concat([header, ...bodies]))), bytes }];
}

function bodiesOf(store: Store, parcels: readonly Parcel<unknown>[], bucket: number): AsyncIterable<Buffer> {
  return mapOrdered(parcels, 4, async (parcel) => {
    const whole = parcel.bytes <= SMALL_PARCEL ? await readBlob(store, parcel) : null;
    const read = async (start: number, end: number): Promise<Buffer> =>
      whole?.subarray(start, end) ?? (start < end ? readBytes(store, parcel.key, start, end) : Buffer.alloc(0));
    const entry = await read(HEADER_ENTRY * bucket, HEADER_ENTRY * (bucket + 1));
    const body = await read(entry.readUInt32LE(0), entry.readUInt32LE(4));
    if (checksum(body) !== entry.readUInt32LE(8)) throw damaged(store, parcel.key, true);
    return body;
  });
}

async function readBytes(store: Store, key: string, start: number, end: number): Promise<Buffer> {
  const chunks = await collect(store.stream(key, start, end)).catch(async (error: unknown) => {
    throw (await store.stat(key)) ? error : damaged(store, key, false);
  });
  const bytes = Buffer.concat(chunks);
  if (bytes.length !== end - start) throw damaged(store, key, true);
  return bytes;
}

/** It is never zero for no bytes, so a header that was zeroed does not pass for an empty bucket. */
function checksum(body: Uint8Array): number {
  return body.length === 0 ? 1 : crc32(body);
}
