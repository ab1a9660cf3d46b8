/** The table that a reader asks for: a stage's output, or what one of its processors wrote. */
import { type Field, mapOrdered, type Row, suggest } from '#base';
import { DamagedRunError, InvalidJobError } from '#schema';
import type { Store } from '#store';
import { parquetPages } from '#tables';
import { isIntact, readFingerprinted } from '../records/checked.ts';
import { damaged, unlessDamaged } from '../records/io.ts';
import type { Part } from '../records/marker.ts';
import type { StageState } from '../records/state.ts';
import { type Output, READ_AHEAD, tablesOf } from '../rounds/output.ts';

/** A larger part is not held whole: it is read once for its checksum, and again for its rows. */
const SMALL_PART_BYTES = 2 ** 20;

export function transformedTable(stored: StageState | undefined, processor: string): Output {
  const named = (stored ? tablesOf(stored) : []).flatMap((table) => {
    const name = /(?:^|\/)processors-files\/(.+)$/.exec(table.folder)?.[1];
    return name === undefined ? [] : [[name, table] as const];
  });
  const tables = new Map(named);
  const table = tables.get(processor);
  if (table) return table;
  const message = stored
    ? `"${processor}" is not a schema_transform of this stage.${suggest(processor, tables.keys())}`
    : 'its stage has not begun';
  throw new InvalidJobError({ path: 'processor', message });
}

/** The rows of some parts, in pages of bounded size. A damaged part is read from its published copy, if that is sound. */
export async function* pagesIn(
  store: Store,
  files: { part: Part; published: string }[],
  fields: readonly Field[],
): AsyncGenerator<Row[]> {
  const open = async (key: string, part: Part): Promise<AsyncIterable<Row[]>> => {
    if (part.bytes <= SMALL_PART_BYTES) return parquetPages(await readFingerprinted(store, key, part), fields);
    if (!(await isIntact(store, key, part))) throw damaged(store, key, 'is missing, or is not as Fanmill wrote it');
    return parquetPages({ size: part.bytes, stream: (start, end) => store.stream(key, start, end) }, fields);
  };
  const opened = mapOrdered(files, READ_AHEAD, ({ published, part }) =>
    open(part.key, part).catch(async (error: unknown) => {
      const copy = error instanceof DamagedRunError && (await unlessDamaged(open(published, part)));
      if (!copy) throw error;
      return copy;
    }),
  );
  for await (const pages of opened) yield* pages;
}
