/**
 * Sorts more lines than fit in memory into numbered buckets. Unlike the scratch files of `regroup` in `run`, these are
 * kept and copied from run to run, so they are named in a record, checked, and read a file at a time.
 */
import * as z from 'zod';
import { forEachParallel, mapOrdered } from '#base';

/** How much text a step holds at once. */
export const HELD_BYTES = 16 * 2 ** 20;
/** A file is copied several times on its way to the store and back, so it is kept small. */
const FILE_BYTES = 2 ** 20;
const LINE_OVERHEAD = 48;

/** Where a join keeps its files, and how it goes on after a deadline. */
export interface Workplace {
  write(key: string, lines: readonly string[]): Promise<void>;
  /** Throws if the file is missing or altered. */
  read(key: string): Promise<string[]>;
  remove(prefix: string): Promise<void>;
  /** A name that no other process makes. */
  uniqueName(): string;
  /** Whether it is time to pause. */
  isDue(): boolean;
  /** Runs the work from where it last paused. `checkpoint` throws if it is time to pause. */
  resumable<Saved, Result>(
    name: string,
    work: (from: { saved: Saved | undefined; checkpoint: (progress: () => Saved) => Promise<void> }) => Promise<Result>,
  ): Promise<Result>;
}

/** The files are named here and never listed, so those that an overlapping or dead process left are not read. */
export const bucketsSchema = z.object({
  prefix: z.string(),
  spills: z.array(z.object({ name: z.string(), buckets: z.array(z.int()) })),
  lines: z.int(),
  bytes: z.int(),
});
export type Buckets = z.output<typeof bucketsSchema>;

export class BucketWriter {
  readonly #place: Workplace;
  readonly #written: Buckets;
  #held = new Map<number, { lines: string[]; bytes: number }>();
  #heldBytes = 0;
  /** It is time to flush. */
  isFull = false;

  constructor(place: Workplace, prefix: string, saved?: Buckets) {
    this.#place = place;
    this.#written = saved ?? { prefix, spills: [], lines: 0, bytes: 0 };
  }

  add(bucket: number, line: string): void {
    const file = this.#held.get(bucket) ?? { lines: [], bytes: 0 };
    if (file.lines.push(line) === 1) this.#held.set(bucket, file);
    file.bytes += line.length;
    this.#heldBytes += line.length + LINE_OVERHEAD;
    this.isFull ||= file.bytes >= FILE_BYTES || this.#heldBytes >= HELD_BYTES;
    this.#written.lines++;
    this.#written.bytes += line.length;
  }

  /** Writes out what it holds, and returns all that has been written. */
  async flush(): Promise<Buckets> {
    const held = this.#held;
    if (held.size === 0) return this.#written;
    [this.#held, this.#heldBytes, this.isFull] = [new Map(), 0, false];
    const name = `${this.#written.spills.length}-${this.#place.uniqueName()}`;
    await forEachParallel(held, 16, ([bucket, { lines }]) =>
      this.#place.write(fileOf(this.#written, bucket, name), lines),
    );
    this.#written.spills.push({ name, buckets: [...held.keys()] });
    return this.#written;
  }
}

/** A bucket's lines in the order in which they were added, a file at a time. */
export function readBucket(place: Pick<Workplace, 'read'>, written: Buckets, bucket: number): AsyncIterable<string[]> {
  const spills = written.spills.filter(({ buckets }) => buckets.includes(bucket));
  return mapOrdered(spills, 4, ({ name }) => place.read(fileOf(written, bucket, name)));
}

export function fileOf({ prefix }: Buckets, bucket: number, spill: string): string {
  return `${prefix}/${bucket}.${spill}.lines`;
}

/** A line's leading number, and the rest. */
export function splitLine(line: string): [number, string] {
  const tab = line.indexOf('\t');
  return [Number(line.slice(0, tab)), line.slice(tab + 1)];
}
