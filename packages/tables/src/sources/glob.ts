import type { StoredObject } from '#store';
import { type Folder, listFiles } from './folder.ts';

const WILDCARD = /[*?[]/;

/**
 * Splits a path before its first name with `*` or `?`, or else before its last name.
 * Brackets in the folders above that are part of their names.
 */
export function splitGlob(path: string): { folder: string; pattern: string } {
  const wildcard = path.search(/[*?]/);
  const slash = path.lastIndexOf('/', wildcard < 0 ? Infinity : wildcard);
  return { folder: path.slice(0, slash) || '/', pattern: path.slice(slash + 1) };
}

/** Takes `*`, `?`, `[a-z]` and `**`. Other signs are themselves, as in `export (1) *.csv`. */
export async function globMatcher(pattern: string, { dot = false } = {}): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import('picomatch');
  const escaped = pattern.replace(/[(){}|+"\\]/g, '\\$&');
  return picomatch(escaped || '/', { dot, posix: true, nonegate: true, windows: false });
}

/** As in a shell, a wildcard passes over hidden files; here also over Office's lock files. Endings match in any case. */
export async function expandGlob(folder: Folder, pattern: string): Promise<StoredObject[]> {
  const lowerEnding = (path: string): string => path.replace(/(?:\.\w{1,8}){1,2}$/, (ending) => ending.toLowerCase());
  const matches = await globMatcher(lowerEnding(pattern));
  const isLock = (path: string): boolean => /(?:^|\/)~\$/.test(path) && !pattern.includes('~');
  const parts = pattern.split('/');
  const depth = parts.includes('**') ? Infinity : parts.length;
  const prefix = pattern.split(WILDCARD, 1).join('');
  return listFiles(folder, prefix, depth, (key) => matches(lowerEnding(key)) && !isLock(key));
}

export function isGlob(path: string): boolean {
  return WILDCARD.test(splitGlob(path).pattern);
}
