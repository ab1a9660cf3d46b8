/**
 * Matches the rows of an earlier run to those of a later one, in bounded memory and a fixed number of passes:
 *
 *   earlier rows ──file──▶ buckets by key ─┐
 *                                          ├─pair─▶ buckets by position ──▶ chunks in the later run's order
 *   later keys ────file──▶ buckets by key ─┘
 */
import * as z from 'zod';
import { forEachParallel, mapOrdered, range } from '#base';
import {
  type Buckets,
  bucketsSchema,
  BucketWriter,
  fileOf,
  HELD_BYTES,
  readBucket,
  splitLine,
  type Workplace,
} from './buckets.ts';
import type { RowKey } from './keys.ts';

const KEYS_PER_BUCKET = 200_000;
const BUCKET_BYTES = 2 ** 29;
const CHUNK_ROWS = 1000;
const CHUNK_BYTES = 2 * 2 ** 20;
const CHUNKS_KEPT = 3;

/** Rows in order of position, each as its key and one line of text. */
export interface KeyedPages {
  count: number;
  read(page: number): Promise<[key: RowKey, line: string][]>;
}

export const filedSchema = bucketsSchema.extend({ count: z.int().min(1) });
export type Filed = z.output<typeof filedSchema>;

export const matchedSchema = z.object({
  prefix: z.string(),
  /** The positions that it covers, from 0. */
  rows: z.int(),
  chunk_rows: z.int(),
  /** The first position that matched no earlier row. */
  first_new: z.int().nullable(),
});
export type Matched = z.output<typeof matchedSchema>;

/** A bucket's keys must fit in memory, and its rows must pass through one call of a step. */
export function bucketsFor(rows: number, rowBytes = 0): number {
  return Math.max(1, Math.ceil(rows / KEYS_PER_BUCKET), Math.ceil((rows * rowBytes) / BUCKET_BYTES));
}

/** Sorts rows into `count` buckets by key. Those of one key stay in order. */
export async function fileRows(place: Workplace, prefix: string, pages: KeyedPages, count: number): Promise<Filed> {
  const buckets = await place.resumable<{ page: number; written: Buckets }, Buckets>(
    prefix,
    async ({ saved, checkpoint }) => {
      const writer = new BucketWriter(place, prefix, saved?.written);
      let page = saved?.page ?? 0;
      for await (const rows of mapOrdered(range(page, pages.count), 3, (next) => pages.read(next))) {
        for (const [key, line] of rows) writer.add(key % count, `${key}\t${line}`);
        page++;
        if (!writer.isFull && !place.isDue()) continue;
        const written = await writer.flush();
        await checkpoint(() => ({ page, written }));
      }
      return writer.flush();
    },
  );
  return { ...buckets, count };
}

/** Copies filed rows from one place to another. */
export async function copyFiled(
  from: Pick<Workplace, 'read'>,
  to: Workplace,
  filed: Filed,
  prefix: string,
): Promise<Filed> {
  const copy = { ...filed, prefix };
  await to.resumable<number, null>(prefix, async ({ saved = 0, checkpoint }) => {
    for (const [at, { name, buckets }] of [...filed.spills.entries()].slice(saved)) {
      await forEachParallel(buckets, 8, async (bucket) =>
        to.write(fileOf(copy, bucket, name), await from.read(fileOf(filed, bucket, name))),
      );
      await checkpoint(() => at + 1);
    }
    return null;
  });
  return copy;
}

export interface Join {
  /** Of the chunks, and of the files that go when they are written. */
  prefix: string;
  scratch: string;
  earlier: Filed;
  /** The later run's rows, each with its position as its line. */
  later: KeyedPages;
  rows: number;
  /** Gets the line of each earlier row that no later one matches. */
  onUnmatched?: (line: string) => void;
}

/** The nth later row of a key gets the nth earlier one. */
export async function matchRows(place: Workplace, join: Join): Promise<Matched> {
  const { prefix, scratch, earlier, rows } = join;
  const rowBytes = earlier.bytes / Math.max(1, earlier.lines) + 64;
  const chunk_rows = Math.max(1, Math.min(CHUNK_ROWS, Math.floor(CHUNK_BYTES / rowBytes)));
  const bucketRows = chunk_rows * Math.max(1, Math.floor(HELD_BYTES / rowBytes / chunk_rows));
  const later = await fileRows(place, `${scratch}/keys`, join.later, earlier.count);
  const { written, first_new } = await pairRows(place, `${scratch}/pairs`, join, later, bucketRows);
  const matched: Matched = { prefix, rows, chunk_rows, first_new };
  await place.resumable<number, null>(prefix, async ({ saved = 0, checkpoint }) => {
    for (const bucket of range(saved, Math.ceil(rows / bucketRows))) {
      const first = bucket * bucketRows;
      const lines = Array.from({ length: Math.min(bucketRows, rows - first) }, () => '');
      for await (const pairs of readBucket(place, written, bucket)) {
        for (const [position, line] of pairs.map(splitLine)) lines[position - first] = line;
      }
      await forEachParallel(range(0, Math.ceil(lines.length / chunk_rows)), 8, (at) =>
        place.write(chunkKey(matched, first / chunk_rows + at), lines.slice(at * chunk_rows, (at + 1) * chunk_rows)),
      );
      await checkpoint(() => bucket + 1);
    }
    return null;
  });
  await place.remove(`${scratch}/`);
  return matched;
}

interface Paired {
  written: Buckets;
  first_new: number | null;
}

/** Holds one bucket's later positions, and streams its earlier rows past them. */
function pairRows(place: Workplace, prefix: string, join: Join, later: Filed, bucketRows: number): Promise<Paired> {
  return place.resumable<Paired & { bucket: number }, Paired>(prefix, async ({ saved, checkpoint }) => {
    const writer = new BucketWriter(place, prefix, saved?.written);
    let first_new = saved?.first_new ?? null;
    for (const bucket of range(saved?.bucket ?? 0, later.count)) {
      const waiting = await positionsByKey(place, later, bucket);
      for await (const lines of readBucket(place, join.earlier, bucket)) {
        for (const [key, line] of lines.map(splitLine)) {
          const position = waiting.take(key);
          if (position === undefined) join.onUnmatched?.(line);
          else writer.add(Math.floor(position / bucketRows), `${position}\t${line}`);
        }
        if (writer.isFull) await writer.flush();
      }
      first_new = waiting.first(first_new);
      const written = await writer.flush();
      await checkpoint(() => ({ bucket: bucket + 1, written, first_new }));
    }
    return { written: await writer.flush(), first_new };
  });
}

async function positionsByKey(place: Workplace, later: Filed, bucket: number): Promise<Queues> {
  const queues = new Queues();
  for await (const lines of readBucket(place, later, bucket)) {
    for (const [key, position] of lines.map(splitLine)) queues.add(key, Number(position));
  }
  return queues;
}

/** A queue of positions for each key. Most keys have one, and so cost no list. */
class Queues {
  readonly #queues = new Map<RowKey, number | { positions: number[]; taken: number }>();

  add(key: RowKey, position: number): void {
    const queue = this.#queues.get(key);
    if (queue === undefined) this.#queues.set(key, position);
    else if (typeof queue === 'number') this.#queues.set(key, { positions: [queue, position], taken: 0 });
    else queue.positions.push(position);
  }

  take(key: RowKey): number | undefined {
    const queue = this.#queues.get(key);
    if (typeof queue === 'object') return queue.positions[queue.taken++];
    this.#queues.delete(key);
    return queue;
  }

  /** The lowest of the positions that are left, and the one given. */
  first(lowest: number | null): number | null {
    for (const queue of this.#queues.values()) {
      const position = typeof queue === 'number' ? queue : queue.positions[queue.taken];
      if (position !== undefined) lowest = Math.min(position, lowest ?? Infinity);
    }
    return lowest;
  }
}

export function matchedFiles(matched: Matched): string[] {
  return Array.from(range(0, Math.ceil(matched.rows / matched.chunk_rows)), (chunk) => chunkKey(matched, chunk));
}

export function filedFiles(filed: Filed): string[] {
  return filed.spills.flatMap(({ name, buckets }) => buckets.map((bucket) => fileOf(filed, bucket, name)));
}

function chunkKey({ prefix }: Matched, chunk: number): string {
  return `${prefix}/${chunk}.lines`;
}

/** Reads what was matched to some positions, and only the chunks that hold them. */
export class MatchReader {
  readonly #place: Pick<Workplace, 'read'>;
  readonly #matched: Matched;
  readonly #chunks = new Map<number, string[]>();

  constructor(place: Pick<Workplace, 'read'>, matched: Matched) {
    this.#place = place;
    this.#matched = matched;
  }

  /** Null for a row that matched none. */
  async at(positions: Iterable<number>): Promise<(string | null)[]> {
    const { rows, chunk_rows } = this.#matched;
    const lines: (string | null)[] = [];
    for (const position of positions) {
      const chunk = Math.floor(position / chunk_rows);
      const held = position >= rows ? [] : (this.#chunks.get(chunk) ?? (await this.#load(chunk)));
      lines.push(held[position % chunk_rows] || null);
    }
    return lines;
  }

  async #load(chunk: number): Promise<string[]> {
    const lines = await this.#place.read(chunkKey(this.#matched, chunk));
    this.#chunks.set(chunk, lines);
    if (this.#chunks.size > CHUNKS_KEPT) this.#chunks.delete(this.#chunks.keys().next().value as number);
    return lines;
  }
}
