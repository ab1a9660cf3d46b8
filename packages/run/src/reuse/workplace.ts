import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Workplace } from '#reuse';
import { DamagedRunError, StoreError } from '#schema';
import { FolderStore, type Store } from '#store';
import { encodeCheckedLines, readCheckedLines } from '../records/checked.ts';
import { removeAll } from '../records/io.ts';
import { generationKey } from '../records/layout.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';

/** What a generation keeps of an earlier run: all of it, the rows matched to its own, and a join's passing files. */
type Area = 'earlier' | 'matched' | 'joining';

export function reuseKey(generation: number, area: Area, name: string): string {
  return generationKey(generation, `reuse/${area}/${name}`);
}

export interface Site {
  store: Store;
  /** Takes all but the matched rows, if it is given. */
  scratch?: Store | undefined;
  checkpoints: Checkpoints;
  uniqueName: () => string;
}

export function storeFor({ store, scratch }: Pick<Site, 'store' | 'scratch'>, key: string): Store {
  return key.includes('/reuse/matched/') ? store : (scratch ?? store);
}

export function workplaceAt(site: Site): Workplace {
  return {
    uniqueName: site.uniqueName,
    isDue: site.checkpoints.isDue,
    async write(key, lines) {
      await storeFor(site, key).put(key, encodeCheckedLines(lines));
    },
    async read(key) {
      try {
        return await readCheckedLines(storeFor(site, key), key);
      } catch (error) {
        if (!(error instanceof DamagedRunError && key.includes('/reuse/joining/'))) throw error;
        throw new StoreError('Another try of the plan has finished this join.', { cause: error });
      }
    },
    remove: (prefix) => removeAll(storeFor(site, prefix), prefix),
    resumable: (name, work) => site.checkpoints.run(name.slice(name.indexOf('reuse/')), work),
  };
}

/** Lends a temporary folder, for work that must leave nothing behind and may not fit in memory. */
export async function withScratch<T>(work: (scratch: Store) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'fanmill-'));
  try {
    return await work(new FolderStore(folder));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
