import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { compareKeys } from '../contract/keys.ts';
import type { StoredObject } from '../contract/store.ts';
import { HIDDEN, hasCode, MISSING, statFile } from './files.ts';

/** Lists in key order, and reads only folders that can hold a match. Links to folders could loop, and are passed over. */
export async function* walk(root: string, prefix: string, after: string): AsyncIterable<StoredObject> {
  const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
  const keys = (await entriesOf(join(root, folder)))
    .filter((entry) => !entry.name.startsWith(HIDDEN))
    .map((entry) => folder + entry.name + (entry.isDirectory() ? '/' : ''))
    .filter((key) => key.startsWith(prefix))
    .sort(compareKeys);
  for (const key of keys) {
    const isLater = compareKeys(key, after) > 0;
    if (key.endsWith('/')) {
      if (isLater || after.startsWith(key)) yield* walk(root, key, after);
    } else if (isLater) {
      const stats = statFile(join(root, key));
      if (stats) yield { key, size: Number(stats.size) };
    }
  }
}

async function entriesOf(folder: string): Promise<Dirent[]> {
  try {
    return await readdir(folder, { withFileTypes: true });
  } catch (error) {
    if (hasCode(error, MISSING)) return [];
    throw error;
  }
}
