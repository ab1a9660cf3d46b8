import { mix } from '#base';
import { BITS } from './matcher.ts';
import { weightOf } from './rarity.ts';

const filledIn = new Int32Array(BITS);
const least = new Int32Array(BITS);

/**
 * 128 values, each of which two sets share with a chance of their weighted Jaccard similarity. A shingle counts as
 * many times as its weight. In each round every one of them falls into one bin, and a bin keeps the least of the first
 * round to reach it (Dahlgaard, Knudsen and Thorup, "Fast Similarity Sketching", 2017). That takes some 700 hashes,
 * where MinHash takes 128 for each shingle. The result is overwritten by the next call.
 */
export function minhash(shingles: Int32Array, weights: Uint8Array): Int32Array {
  filledIn.fill(0);
  for (let round = 1, empty = BITS; empty > 0; round++) {
    const salt = mix(round);
    for (const shingle of shingles) {
      for (let copy = weightOf(weights, shingle); copy > 0; copy--) {
        const hash = mix((shingle ^ salt) + Math.imul(copy, 0x9e3779b9));
        const bin = hash & (BITS - 1);
        if (filledIn[bin] === 0) {
          filledIn[bin] = round;
          least[bin] = hash;
          empty--;
        } else if (filledIn[bin] === round && hash < (least[bin] as number)) {
          least[bin] = hash;
        }
      }
    }
  }
  return least;
}
