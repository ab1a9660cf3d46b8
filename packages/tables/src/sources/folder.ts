import { isAbsolute, posix, relative } from 'node:path';
import { LIMITS } from '#schema';
import type { Store, StoredObject } from '#store';
import { mebibytes } from '../cells.ts';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type SeedFile } from '../format.ts';

/** The part of a `Store` that seeds need. */
export type Folder = Pick<Store, 'location' | 'stat' | 'stream' | 'list'>;

/** A path that climbs out, begins with a drive or scheme, or names a folder. */
const NOT_INSIDE = /^\.{0,2}(?:\/|$)|^[a-z\d]+:\/|\/$/i;
const LAST_CHARACTER = '\u{10ffff}';

export function placeOf(folder: Folder, key: string): string {
  return `${folder.location.replace(/\/$/, '')}/${key}`;
}

export function fileIn(folder: Folder, { key, size }: StoredObject): SeedFile {
  return { name: placeOf(folder, key), size, stream: (start, end) => folder.stream(key, start, end) };
}

/** The files down to a depth, in byte order. A folder that lies deeper is passed over, not walked. */
export async function listFiles(
  folder: Folder,
  prefix: string,
  depth: number,
  matches: (key: string) => boolean,
): Promise<StoredObject[]> {
  const files: StoredObject[] = [];
  for (let after: string | undefined = ''; after !== undefined; ) {
    const listing: AsyncIterable<StoredObject> = folder.list(prefix, after || undefined);
    after = undefined;
    for await (const { key, size } of listing) {
      const names = key.split('/');
      if (names.length > depth) {
        const deeper = `${names.slice(0, depth).join('/')}/${LAST_CHARACTER}`;
        after = key.startsWith(deeper) ? key : deeper;
        break;
      }
      if (!key.endsWith('/') && matches(key)) files.push({ key, size });
    }
  }
  return files;
}

export async function readBeside(folder: Folder, path: string): Promise<Uint8Array | null> {
  const key = posix.normalize((isAbsolute(path) ? relative(folder.location, path) : path).replaceAll('\\', '/'));
  if (NOT_INSIDE.test(key) || !couldBeKey(key)) return null;
  const found = await folder.stat(key);
  return found && wholeFile(folder, { key, size: found.size });
}

/** A cell may hold any text, and the store fails on a name that no file could have. */
function couldBeKey(key: string): boolean {
  const fits = (text: string, bytes: number): boolean => Buffer.byteLength(text) <= bytes;
  return !key.includes('\0') && fits(key, 900) && key.split('/').every((name) => fits(name, 255));
}

/** A file that is to become one cell. */
export async function wholeFile(folder: Folder, listed: StoredObject): Promise<Buffer> {
  const file = fileIn(folder, listed);
  if (file.size <= LIMITS.cellBytes) return bytesOf(file);
  throw badSeed(file.name, `The file is larger than the limit of ${mebibytes(LIMITS.cellBytes)} for one cell.`);
}
