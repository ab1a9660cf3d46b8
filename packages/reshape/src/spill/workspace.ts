import { crc32 } from 'node:zlib';
import { DamagedRunError } from '#schema';
import type { Store } from '#store';

/** An object that a task wrote. */
export interface Blob {
  key: string;
  crc: number;
}

/** The most that one task is given to hold. */
export const TASK_ROWS = 40_000;
export const TASK_BYTES = 16 * 2 ** 20;

/** Where one task writes. An object's name holds its checksum, so two tries of a task never spoil each other's. */
export class Workspace {
  readonly store: Store;
  /** The fewest rows that are worth a task of their own. */
  readonly batchRows: number;
  readonly #prefix: string;
  #written = 0;

  constructor(store: Store, prefix: string, batchRows: number) {
    this.store = store;
    this.batchRows = batchRows;
    this.#prefix = prefix;
  }

  async write(body: Uint8Array): Promise<Blob> {
    const crc = crc32(body);
    const key = `${this.#prefix}${this.#written++}-${crc.toString(16)}`;
    await this.store.put(key, body);
    return { key, crc };
  }
}

export async function readBlob(store: Store, { key, crc }: Blob): Promise<Buffer> {
  const found = await store.get(key);
  if (!found || crc32(found.body) !== crc) throw damaged(store, key, found !== null);
  return found.body;
}

export function damaged(store: Store, key: string, exists: boolean): DamagedRunError {
  return new DamagedRunError(`${store.location}/${key}`, exists ? 'has been altered' : 'is missing');
}
