import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  fsync,
  futimesSync,
  openSync,
  readdirSync,
  rmSync,
  writeFile,
  writeFileSync,
} from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { creating, HIDDEN, SMALL_BYTES, succeeds } from './files.ts';

const [writeAll, sync] = [promisify(writeFile), promisify(fsync)];

const HOST_PREFIX = `${HIDDEN}${hostname().replace(/\W/g, '_').slice(0, 64)}-`;
// Tells apart threads, and processes that were given the same id.
const WRITER = `${HOST_PREFIX}${process.pid}-${process.hrtime.bigint().toString(36)}`;
let drafts = 0;
let lastStamp = 0;

/** The next content of a file, kept under a hidden name until it is whole and on disk. */
export class Draft {
  readonly path: string;
  #descriptor: number | undefined;

  constructor(folder: string) {
    this.path = join(folder, `${WRITER}-${drafts++}`);
  }

  async write(chunk: Uint8Array | string): Promise<void> {
    if (chunk.length <= SMALL_BYTES) writeFileSync(this.#open(), chunk);
    else await writeAll(this.#open(), chunk);
  }

  /** Takes a file's content: as a clone where the file system has them, and never as a link, which would share edits. */
  async copy(source: string): Promise<void> {
    const { mode } = fstatSync(this.#open());
    this.#close();
    await copyFile(source, this.path, constants.COPYFILE_FICLONE);
    // The copy took the source's mode, which may be read-only.
    succeeds(() => chmodSync(this.path, mode), ['EPERM', 'ENOTSUP', 'ENOSYS']);
    this.#descriptor = openSync(this.path, 'r+');
  }

  async finish(): Promise<void> {
    const descriptor = this.#open();
    // The kernel's file times tick in milliseconds and inodes are reused, so quick writes could share a tag.
    lastStamp = Math.max(lastStamp + 2e-6, (performance.timeOrigin + performance.now()) / 1000);
    succeeds(() => futimesSync(descriptor, lastStamp, lastStamp), ['EPERM', 'ENOTSUP', 'ENOSYS']);
    await sync(descriptor);
    this.#close();
  }

  /** Clears away whatever was not published. A draft that can't be removed is left to `clearOldDrafts`. */
  discard(): void {
    try {
      this.#close();
      rmSync(this.path, { force: true });
    } catch {}
  }

  #open(): number {
    return (this.#descriptor ??= creating(this.path, () => openSync(this.path, 'wx')));
  }

  #close(): void {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Removes the drafts that killed processes of this machine left in a folder. It is tidying, so it never fails. */
export function clearOldDrafts(folder: string): void {
  try {
    for (const name of readdirSync(folder)) {
      if (!name.startsWith(HOST_PREFIX)) continue;
      const pid = Number.parseInt(name.slice(HOST_PREFIX.length), 10);
      if (!succeeds(() => process.kill(pid, 0), ['ESRCH'])) rmSync(join(folder, name), { recursive: true });
    }
  } catch {}
}
