import { hash } from 'node:crypto';
import type { Row } from '#base';
import { BIT_WORDS, type Matcher } from './matcher.ts';

export function exactMatcher(content: (row: Row) => string): Matcher {
  return {
    keys: 1,
    bitError: 0,
    window: 8,
    content,
    sketches(text) {
      const words = new Int32Array(new Uint8Array(hash('sha256', text, 'buffer')).buffer);
      return [{ keys: words.subarray(0, 2), bits: words.subarray(2, 2 + BIT_WORDS) }];
    },
    comparer: (text) => (other) => (other === text ? 1 : null),
  };
}
