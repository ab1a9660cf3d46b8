import type { Random } from '#base';

/** Draws an index with probability proportional to its weight. At least one weight is above 0. */
export function weightedIndex(weights: readonly number[]): (random: Random) => number {
  const heaviest = weights.reduce((most, weight) => Math.max(most, weight), 0);
  let total = 0;
  const ends = Float64Array.from(weights, (weight) => (total += weight / heaviest));
  return (random) => {
    const point = random() * total;
    let low = 0;
    let high = ends.length - 1;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (point < (ends[middle] as number)) high = middle;
      else low = middle + 1;
    }
    return low;
  };
}
