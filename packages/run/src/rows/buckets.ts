import { collect, forEachParallel, mapOrdered } from '#base';
import { joinLines, splitLines, type Store } from '#store';
import { readBytes, removeAll } from '../records/io.ts';
import { padded } from '../records/layout.ts';
import type { Checkpoints } from './checkpoints.ts';

/** How much text a step holds at once while it regroups rows. */
export const BUCKET_BYTES = 24 * 2 ** 20;

export interface Regrouping {
  /** Names its checkpoints. */
  name: string;
  scratch: string;
  buckets: number;
  sources: number;
  /** The lines of one source, each with its bucket. */
  scatter(source: number): Promise<[bucket: number, line: string][]>;
  /** Gets each bucket's lines, in the order in which they were scattered. */
  gather(bucket: number, lines: string[]): Promise<void>;
}

/** Regroups more lines than fit in memory, through scratch files in the store. */
export async function regroup(store: Store, checkpoints: Checkpoints, work: Regrouping): Promise<void> {
  if (work.buckets === 1) {
    const lines: string[] = [];
    for (let source = 0; source < work.sources; source++) {
      for (const [, line] of await work.scatter(source)) lines.push(line);
    }
    return work.gather(0, lines);
  }
  await checkpoints.run<{ source: number }, null>(`${work.name}-scatter`, async ({ saved, checkpoint }) => {
    let source = saved?.source ?? 0;
    while (source < work.sources) {
      source = await spill(store, work, source);
      await checkpoint(() => ({ source }));
    }
    return null;
  });
  await checkpoints.run<{ bucket: number }, null>(`${work.name}-gather`, async ({ saved, checkpoint }) => {
    for (let bucket = saved?.bucket ?? 0; bucket < work.buckets; bucket++) {
      const spills = await collect(store.list(`${work.scratch}/${padded(bucket)}.`));
      const pieces = await collect(mapOrdered(spills, 16, async ({ key }) => splitLines(await readBytes(store, key))));
      await work.gather(bucket, pieces.flat());
      await checkpoint(() => ({ bucket: bucket + 1 }));
    }
    return null;
  });
  await removeAll(store, `${work.scratch}/`);
}

/** Reads sources from `first` until memory is full, writes one file for each bucket, and returns the next source. */
async function spill(store: Store, work: Regrouping, first: number): Promise<number> {
  const buckets = new Map<number, string[]>();
  let source = first;
  for (let bytes = 0; source < work.sources && bytes < BUCKET_BYTES; source++) {
    for (const [bucket, line] of await work.scatter(source)) {
      const lines = buckets.get(bucket);
      if (lines) lines.push(line);
      else buckets.set(bucket, [line]);
      bytes += line.length + 32;
    }
  }
  await forEachParallel(buckets, 16, ([bucket, lines]) =>
    store.put(`${work.scratch}/${padded(bucket)}.${padded(first)}`, joinLines(lines)),
  );
  return source;
}
