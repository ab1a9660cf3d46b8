import { mix, type Row } from '#base';
import { BIT_WORDS, BITS, type Matcher, type Sketch, setCopyKey } from './matcher.ts';
import { minhash } from './minhash.ts';
import { weightedJaccard } from './rarity.ts';
import { plainWords, type Scale, scalesOf, shinglesOf } from './shingles.ts';
import { swapBetween } from './swaps.ts';

const BANDS = 24;

/** The similarity that makes a duplicate where the user gives no threshold. docs/benchmarks.md has what they find. */
const NEEDED = {
  usually: 0.5,
  /** Up to 12 characters, where one letter makes another name. It falls to the usual by 30. */
  inFewLetters: 0.8,
  /** Different questions on one subject share most of their words. */
  forQuestions: 0.75,
  swapped: { words: 0.8, numbers: 0.9 },
};

/** Rows whose shingles mostly agree. `weights` come from `weighShingles`. */
export function nearMatcher(text: (row: Row) => string, weights: Uint8Array, threshold: number | null): Matcher {
  const lowest = threshold ?? NEEDED.usually;
  const width = bandWidth(lowest);
  return {
    keys: BANDS + 1,
    bitError: (1 - lowest) / 2,
    window: 32,
    content: (row) => text(row).trim() || null,
    sketches(content) {
      const words = wordsOf(content);
      return scalesOf(words).map((scale) => sketchOf(minhash(shinglesOf(words, scale), weights), width, words));
    },
    comparer(content) {
      const words = wordsOf(content);
      const own = new Map(scalesOf(words).map((scale) => [scale, shinglesOf(words, scale)]));
      return (other) => {
        const otherWords = wordsOf(other);
        if (otherWords === words) return 1;
        // Where both scales apply, pairs of words are the stricter.
        const scale = scalesOf(otherWords).findLast((candidate) => own.has(candidate));
        if (!scale) return null;
        const similarity = weightedJaccard(own.get(scale) as Int32Array, shinglesOf(otherWords, scale), weights);
        if (similarity < lowest) return null;
        const asks = QUESTION.test(content) || QUESTION.test(other);
        return threshold !== null || similarity >= needed(words, otherWords, scale, asks) ? similarity : null;
      };
    },
  };
}

const QUESTION = /[?？؟]\s*$/m;

/** A text of punctuation alone stands for itself. */
function wordsOf(content: string): string {
  return plainWords(content) || content;
}

function needed(a: string, b: string, scale: Scale, asks: boolean): number {
  if (scale === 'long') return NEEDED.usually;
  const shortness = Math.max(0, Math.min(1, (30 - Math.max(a.length, b.length)) / 18));
  const swap = swapBetween(a, b);
  return Math.max(
    NEEDED.usually + shortness * (NEEDED.inFewLetters - NEEDED.usually),
    asks ? NEEDED.forQuestions : 0,
    swap ? NEEDED.swapped[asks ? 'numbers' : swap] : 0,
  );
}

/** The most values to a band with which 95% of the pairs at the threshold still share a band. */
function bandWidth(threshold: number): number {
  return [5, 4, 3, 2].find((width) => (1 - threshold ** width) ** BANDS <= 0.05) ?? 1;
}

function sketchOf(values: Int32Array, width: number, words: string): Sketch {
  const sketch = new Int32Array(2 * (BANDS + 1) + BIT_WORDS);
  const keys = sketch.subarray(BIT_WORDS);
  for (let band = 0; band < BANDS; band++) {
    let first = band;
    let second = ~band;
    for (let at = band * width; at < (band + 1) * width; at++) {
      first = mix(first + (values[at] as number));
      second = mix(second ^ (values[at] as number));
    }
    keys[2 * band] = first;
    keys[2 * band + 1] = second;
  }
  setCopyKey(keys, words);
  // The lowest bits of a value name its bin, and the highest lean towards the least.
  for (let bin = 0; bin < BITS; bin++) {
    sketch[bin >> 5] = (sketch[bin >> 5] as number) | ((((values[bin] as number) >> 7) & 1) << bin);
  }
  return { keys, bits: sketch.subarray(0, BIT_WORDS) };
}
