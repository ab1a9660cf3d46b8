import { StoreError } from '#schema';

const UNSAFE_CHARACTER = process.platform === 'win32' ? /[\0\\:]/ : /\0/;
const UNSAFE_SEGMENT = /(?:^|\/)\.{0,2}(?:\/|$)/;

/** Returns the key, once it is known to name something inside the store. */
export function checkKey(key: string, location: string): string {
  if (UNSAFE_SEGMENT.test(key) || UNSAFE_CHARACTER.test(key)) {
    throw new StoreError(`${JSON.stringify(key)} does not name a file inside ${location}.`);
  }
  return key;
}

/** A prefix is the beginning of a key, so its last name may be empty or unfinished. */
export function checkPrefix(prefix: string, location: string): string {
  checkKey(`${prefix}*`, location);
  return prefix;
}

/** The order of UTF-8 bytes, in which S3 lists. JavaScript's own order differs beyond U+FFFF. */
export function compareKeys(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}
