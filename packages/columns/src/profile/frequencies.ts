import type { PlainRow } from '#base';

const MOST_CATEGORIES = 256;

export type Category = string | number;

/** Counts by category, the most common first. Null once there are too many. A sketch stores them as `tally`. */
export type Frequencies = [Category, number][] | null;

function sorted(counts: Map<Category, number>): Frequencies {
  if (counts.size > MOST_CATEGORIES) return null;
  return [...counts].sort(([a, countA], [b, countB]) => countB - countA || (a < b ? -1 : 1));
}

export function frequenciesOf(categories: Iterable<Category>): Frequencies {
  const counts = new Map<Category, number>();
  for (const category of categories) counts.set(category, (counts.get(category) ?? 0) + 1);
  return sorted(counts);
}

export function mergeFrequencies(a: Frequencies, b: Frequencies): Frequencies {
  if (!a || !b) return null;
  const counts = new Map(a);
  for (const [category, count] of b) counts.set(category, (counts.get(category) ?? 0) + count);
  return sorted(counts);
}

export function histogramOf(frequencies: NonNullable<Frequencies>): PlainRow {
  return { categories: frequencies.map(([category]) => category), counts: frequencies.map(([, count]) => count) };
}

/** Null when there is nothing to describe. */
export function describeFrequencies(frequencies: Frequencies): PlainRow | null {
  const [most, least] = [frequencies?.[0], frequencies?.at(-1)];
  if (!frequencies || !most || !least) return null;
  return { histogram: histogramOf(frequencies), least_common_value: least[0], most_common_value: most[0] };
}
