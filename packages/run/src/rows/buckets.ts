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
export async function regroup(store: Store, checkpoints: Checkpoints, task: Regrouping): Promise<void> {
  if (task.buckets === 1) {
    const lines: string[] = [];
    for (let source = 0; source < task.sources; source++) {
      for (const [, line] of await task.scatter(source)) lines.push(line);
    }
    return task.gather(0, lines);
  }
  await checkpoints.run<{ source: number }, null>(`${task.name}-scatter`, async ({ saved, checkpoint }) => {
    let source = saved?.source ?? 0;
    while (source < task.sources) {
      source = await spill(store, task, source);
      await checkpoint(() => ({ source }));
    }
    return null;
  });
  await checkpoints.run<{ bucket: number }, null>(`${task.name}-gather`, async ({ saved, checkpoint }) => {
    for (let bucket = saved?.bucket ?? 0; bucket < task.buckets; bucket++) {
      const spills = await collect(store.list(`${task.scratch}/${padded(bucket)}.`));
      const pieces = await collect(mapOrdered(spills, 16, async ({ key }) => splitLines(await readBytes(store, key))));
      await task.gather(bucket, pieces.flat());
      await checkpoint(() => ({ bucket: bucket + 1 }));
    }
    return null;
  });
  await removeAll(store, `${task.scratch}/`);
}

/** Reads sources from `first` until memory is full, writes one file for each bucket, and returns the next source. */
async function spill(store: Store, task: Regrouping, first: number): Promise<number> {
  const buckets = new Map<number, string[]>();
  let source = first;
  for (let bytes = 0; source < task.sources && bytes < BUCKET_BYTES; source++) {
    for (const [bucket, line] of await task.scatter(source)) {
      const lines = buckets.get(bucket);
      if (lines) lines.push(line);
      else buckets.set(bucket, [line]);
      bytes += line.length + 32;
    }
  }
  await forEachParallel(buckets, 16, ([bucket, lines]) =>
    store.put(`${task.scratch}/${padded(bucket)}.${padded(first)}`, joinLines(lines)),
  );
  return source;
}
