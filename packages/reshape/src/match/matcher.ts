import { hashText, type Row } from '#base';

/** What a row is looked up by. Rows are compared only if they share a key, and their bits are close. */
export interface Sketch {
  /** Two words for each key. */
  keys: Int32Array;
  /** `BIT_WORDS` words, in which similar rows differ little. */
  bits: Int32Array;
}

export const BIT_WORDS = 4;
export const BITS = 32 * BIT_WORDS;

/** One way of telling that two rows are the same. */
export interface Matcher {
  /** The keys in a sketch. */
  keys: number;
  /** The chance that one bit differs between two rows that only just match. */
  bitError: number;
  /** How many earlier rows with the same key a row is held against. */
  window: number;
  /** All that is compared of a row. Null for one that matches nothing. */
  content(row: Row): string | null;
  sketches(content: string): Sketch[];
  /** Gives another row's similarity to this one, from 0 to 1, or null if it is no duplicate. */
  comparer(content: string): (other: string) => number | null;
}

/** Makes a sketch's last key that of the whole content, so that exact copies meet however crowded the other keys are. */
export function setCopyKey(keys: Int32Array, content: string): void {
  keys[keys.length - 2] = hashText(content, 1);
  keys[keys.length - 1] = hashText(content, 2);
}
