import type { Store } from '#store';
import { encodeRecords } from '../records/io.ts';
import { uniqueName } from '../records/names.ts';
import type { RunContext } from './context.ts';

export type FileWriter = Pick<RunContext, 'store' | 'runtime' | 'closing'>;

/** Work that gives a file its records, and can stop after any group of them. */
export interface Writing<Place, Result> {
  groups: AsyncIterable<unknown[]>;
  /** What it needs to go on after the last group that it gave. */
  place(): Place;
  end(): Promise<Result>;
}

/**
 * Writes a file of JSON Lines that may take longer than one call of a step. Each call stores a piece and throws
 * `Paused`, and the last joins the pieces. `name` must stand for the same work throughout the generation.
 */
export async function writeLongFile<Place, Result>(
  { store, runtime, closing }: FileWriter,
  { name, key }: { name: string; key: string },
  begin: (from: Place | undefined) => Writing<Place, Result>,
): Promise<Result> {
  const pieces: string[] = [];
  const result = await closing.run<{ place: Place; pieces: string[] }, Result>(name, async ({ saved, checkpoint }) => {
    const writing = begin(saved?.place);
    let isCut = false;
    async function* untilDue(): AsyncGenerator {
      for await (const group of writing.groups) {
        yield* group;
        isCut = closing.isDue();
        if (isCut) return;
      }
    }
    if (runtime.deadline === undefined) {
      await store.putStream(key, encodeRecords(untilDue()));
      return writing.end();
    }
    // Overlapping tries stop at different places, so each has pieces of its own.
    const piece = `${key}.${uniqueName(runtime)}`;
    await store.putStream(piece, encodeRecords(untilDue()));
    pieces.push(...(saved?.pieces ?? []), piece);
    if (isCut) await checkpoint(() => ({ place: writing.place(), pieces }));
    await store.putStream(key, joined(store, pieces));
    return writing.end();
  });
  if (pieces.length > 0) await store.remove(pieces);
  return result;
}

async function* joined(store: Store, pieces: string[]): AsyncGenerator<Uint8Array> {
  for (const piece of pieces) yield* store.stream(piece);
}
