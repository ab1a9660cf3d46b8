import type { Store } from '#store';
import type { ParquetFile } from './read.ts';

/** A stored Parquet file, for reading chosen columns of chosen row groups. Null when the key is absent. */
export async function openParquet(store: Store, key: string): Promise<ParquetFile | null> {
  const found = await store.stat(key);
  if (!found) return null;
  const { ParquetFile } = await import('./read.ts');
  return ParquetFile.open({ size: found.size, stream: (start, end) => store.stream(key, start, end) });
}
