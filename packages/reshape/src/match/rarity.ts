import { sum } from '#base';
import { plainWords, scalesOf, shinglesOf } from './shingles.ts';

const HEAVIEST = 8;
const MOST_SLOTS = 2 ** 22;

/**
 * A weight for each shingle, by its hash: from 1 for one that every row has to 8 for a rare one. Two rows are then not
 * alike for sharing a template, a city or the word "street".
 */
export function weighShingles(texts: readonly string[]): Uint8Array {
  const characters = sum(texts, ({ length }) => length);
  const counts = new Uint16Array(Math.min(MOST_SLOTS, 2 ** Math.ceil(Math.log2(16 * characters + 1))));
  // Copies of one text would make its shingles look common.
  const distinct = new Set(texts.map(plainWords));
  for (const words of distinct) {
    for (const scale of scalesOf(words)) {
      for (const hash of shinglesOf(words, scale)) {
        const slot = hash & (counts.length - 1);
        counts[slot] = Math.min(0xffff, (counts[slot] as number) + 1);
      }
    }
  }
  const rarity = (rows: number): number => Math.log(1 + (distinct.size + 8) / rows);
  const weights = new Uint8Array(counts.length).fill(HEAVIEST);
  for (let slot = 0; slot < counts.length; slot++) {
    const rows = counts[slot] as number;
    if (rows > 2) weights[slot] = Math.max(1, Math.round(HEAVIEST * (rarity(rows) / rarity(2)) ** 2));
  }
  return weights;
}

export function weightOf(weights: Uint8Array, hash: number): number {
  return weights[hash & (weights.length - 1)] as number;
}

/** The weight of the shingles that both have, over that of those that either has. */
export function weightedJaccard(a: Int32Array, b: Int32Array, weights: Uint8Array): number {
  let shared = 0;
  let all = 0;
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    const left = a[i] ?? Infinity;
    const right = b[j] ?? Infinity;
    const weight = weightOf(weights, Math.min(left, right));
    all += weight;
    if (left === right) shared += weight;
    if (left <= right) i++;
    if (right <= left) j++;
  }
  return shared / all;
}
