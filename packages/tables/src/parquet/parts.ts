import { collect, type Field, type Row } from '#base';
import { type ByteSource, sourceOf } from '../byte-source.ts';
import { textLength } from '../cells.ts';

/** A row group ends at whichever it reaches first. Encoding one takes several times its size. */
const ROW_GROUP = { rows: 50_000, characters: 8 * 2 ** 20 };

/** A Snappy file, a row group at a time. The same rows always give the same bytes, however they come in pages. */
export async function* parquetChunks(
  pages: AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>,
  fields: readonly Field[],
): AsyncGenerator<Uint8Array> {
  const { ParquetEncoder } = await import('./write.ts');
  const encoder = new ParquetEncoder(fields);
  let group: Row[] = [];
  let characters = 0;
  for await (const rows of pages) {
    for (const row of rows) {
      group.push(row);
      characters += textLength(row);
      if (group.length < ROW_GROUP.rows && characters < ROW_GROUP.characters) continue;
      yield await encoder.rowGroup(group);
      [group, characters] = [[], 0];
    }
  }
  if (group.length > 0) yield await encoder.rowGroup(group);
  yield await encoder.footer();
}

/** The inverse of `parquetChunks`, in pages of a few megabytes. Only the given fields are unpacked. */
export async function* parquetPages(file: ByteSource | Uint8Array, fields: readonly Field[]): AsyncGenerator<Row[]> {
  const { readOwnPages } = await import('./read.ts');
  yield* readOwnPages(file instanceof Uint8Array ? sourceOf(file) : file, fields);
}

export async function writeParquet(rows: readonly Row[], fields: readonly Field[]): Promise<Uint8Array> {
  return Buffer.concat(await collect(parquetChunks([rows], fields)));
}

export async function readParquet(bytes: Uint8Array, fields: readonly Field[]): Promise<Row[]> {
  return (await collect(parquetPages(bytes, fields))).flat();
}
