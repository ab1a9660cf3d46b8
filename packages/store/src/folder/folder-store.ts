import {
  closeSync,
  createReadStream,
  existsSync,
  fstatSync,
  openSync,
  readFile,
  readFileSync,
  rmdirSync,
  unlinkSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { absent, guarded, storeFault } from '../contract/faults.ts';
import { checkKey, checkPrefix } from '../contract/keys.ts';
import type { Condition, Log, Store, StoredObject } from '../contract/store.ts';
import { Draft, clearOldDrafts } from './draft.ts';
import { fileLog } from './file-log.ts';
import { hasCode, MISSING, SMALL_BYTES, statFile, succeeds, tagOf } from './files.ts';
import { publish } from './publish.ts';
import { walk } from './walk.ts';

const CHUNK_BYTES = 256 * 1024;
const readAll = promisify(readFile);

/** Files under a folder, which the first write creates. Conditions hold between processes. */
export class FolderStore implements Store {
  readonly location: string;
  /** The deepest folder that was there before this store. Removals prune only below it. */
  #floor: string;
  #hasClearedDrafts = false;

  constructor(path: string) {
    this.location = resolve(path);
    this.#floor = this.location;
    while (!existsSync(this.#floor) && dirname(this.#floor) !== this.#floor) this.#floor = dirname(this.#floor);
  }

  async get(key: string): Promise<{ body: Buffer; tag: string } | null> {
    const path = this.#path(key);
    try {
      if (!statFile(path)) return null;
      // The tag and the bytes come from one open file, whatever replaces it meanwhile.
      const file = openSync(path, 'r');
      try {
        const stats = fstatSync(file, { bigint: true });
        return { tag: tagOf(stats), body: stats.size <= SMALL_BYTES ? readFileSync(file) : await readAll(file) };
      } finally {
        closeSync(file);
      }
    } catch (error) {
      if (hasCode(error, MISSING)) return null;
      throw storeFault('read', path, error);
    }
  }

  async stat(key: string): Promise<{ size: number; tag: string } | null> {
    const path = this.#path(key);
    const stats = await guarded('read', path, () => statFile(path));
    return stats && { size: Number(stats.size), tag: tagOf(stats) };
  }

  async *stream(key: string, start = 0, end = Infinity): AsyncIterable<Uint8Array> {
    const path = this.#path(key);
    try {
      if (!statFile(path)) throw absent(path);
      if (start < end) yield* createReadStream(path, { start, end: end - 1, highWaterMark: CHUNK_BYTES });
    } catch (error) {
      throw storeFault('read', path, error);
    }
  }

  put(key: string, body: Uint8Array | string, condition?: Condition): Promise<boolean> {
    return this.#write(key, condition, (draft, path) => fill(draft, path, [body]));
  }

  async putStream(key: string, chunks: AsyncIterable<Uint8Array | string>): Promise<void> {
    await this.#write(key, undefined, (draft, path) => fill(draft, path, chunks));
  }

  copy(from: string, to: string, condition?: Condition): Promise<boolean> {
    return this.#write(to, condition, async (draft, path) => {
      const source = this.#path(from);
      if (!(await this.stat(from))) throw absent(source);
      await guarded('write', path, () => draft.copy(source).then(() => draft.finish()));
    });
  }

  async detach(key: string): Promise<void> {
    const path = this.#path(key);
    if (((await guarded('read', path, () => statFile(path)))?.nlink ?? 1) > 1) await this.copy(key, key);
  }

  async *list(prefix: string, after = ''): AsyncIterable<StoredObject> {
    try {
      yield* walk(this.location, checkPrefix(prefix, this.location), after);
    } catch (error) {
      throw storeFault('list', join(this.location, prefix), error);
    }
  }

  async remove(keys: readonly string[]): Promise<void> {
    const paths = keys.map((key) => this.#path(key));
    for (const path of paths) {
      await guarded('remove', path, () => succeeds(() => unlinkSync(path), [...MISSING, 'EISDIR']));
    }
    for (const folder of new Set(paths.map((path) => dirname(path)))) this.#prune(folder);
  }

  openLog(key: string): Log {
    return fileLog(this.#path(key));
  }

  child(prefix: string): Store {
    const child = new FolderStore(this.#path(prefix));
    child.#floor = this.#floor;
    return child;
  }

  #path(key: string): string {
    return join(this.location, checkKey(key, this.location));
  }

  /** Drafts lie in the root, so that a crash leaves none among a data set's files. */
  async #write(
    key: string,
    condition: Condition | undefined,
    prepare: (draft: Draft, path: string) => Promise<void>,
  ): Promise<boolean> {
    const path = this.#path(key);
    if (!this.#hasClearedDrafts) clearOldDrafts(this.location);
    this.#hasClearedDrafts = true;
    const draft = new Draft(this.location);
    let published = false;
    try {
      await prepare(draft, path);
      published = await guarded('write', path, () => publish(draft.path, path, condition));
      return published;
    } finally {
      draft.discard();
      if (!published) this.#prune(this.location);
    }
  }

  #prune(deepest: string): void {
    try {
      for (let folder = deepest; folder !== this.#floor; folder = dirname(folder)) rmdirSync(folder);
    } catch {
      // The first folder that holds anything ends it.
    }
  }
}

async function fill(
  draft: Draft,
  path: string,
  chunks: AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>,
): Promise<void> {
  for await (const chunk of chunks) await guarded('write', path, () => draft.write(chunk));
  await guarded('write', path, () => draft.finish());
}
