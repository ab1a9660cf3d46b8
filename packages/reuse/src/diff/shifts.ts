import { isRow, toPlain, type Value } from '#base';
import type { Shift } from '#schema';

const MOST_CATEGORIES = 12;
const LONGEST_CATEGORY = 60;
const DEEPEST = 3;
/** A column of JSON can have any number of fields. */
const MOST_PATHS = 200;

interface Spread {
  isChanged: boolean;
  /** Null once it has proved to hold more than a few short values. */
  counts: Map<string, [number, number]> | null;
  /** Null once it has proved to hold something other than numbers. */
  numbers: { sums: [number, number]; counts: [number, number] } | null;
}

/** Follows the categories and numbers in the cells of rows that two runs share. */
export class Shifts {
  readonly #spreads = new Map<string, Spread>();

  add(path: string, a: Value, b: Value, depth = 1): void {
    if (isRow(a) || isRow(b)) {
      if (depth === DEEPEST) return;
      const [left, right] = [new Map(isRow(a) ? Object.entries(a) : []), new Map(isRow(b) ? Object.entries(b) : [])];
      for (const key of new Set([...left.keys(), ...right.keys()])) {
        this.add(`${path}.${key}`, left.get(key) ?? null, right.get(key) ?? null, depth + 1);
      }
    } else if (!Array.isArray(a) && !Array.isArray(b)) {
      const spread = this.#spreadOf(path, depth);
      if (spread?.counts || spread?.numbers) count(spread, scalarOf(a, path), scalarOf(b, path));
    }
  }

  /** Only those that moved. */
  list(): Shift[] {
    return [...this.#spreads].flatMap(([path, { isChanged, counts, numbers }]) => {
      const meanOf = (side: 0 | 1): number => (numbers?.sums[side] ?? 0) / (numbers?.counts[side] ?? 0);
      const mean = Number.isFinite(meanOf(0) + meanOf(1)) ? { a: meanOf(0), b: meanOf(1) } : null;
      // In a few rows, free text has few values too, but none that comes up twice.
      const categories = [...(counts ?? [])].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
      const repeats = categories.some(([, sides]) => Math.max(...sides) > 1);
      if (!isChanged || (!mean && !repeats)) return [];
      const byValue = Object.fromEntries(categories.map(([value, [a, b]]) => [value, { a, b }]));
      return [{ path, mean, counts: repeats ? byValue : null }];
    });
  }

  #spreadOf(path: string, depth: number): Spread | undefined {
    if (!this.#spreads.has(path) && (depth === 1 || this.#spreads.size < MOST_PATHS)) {
      this.#spreads.set(path, { isChanged: false, counts: new Map(), numbers: { sums: [0, 0], counts: [0, 0] } });
    }
    return this.#spreads.get(path);
  }
}

type Scalar = string | number | bigint | boolean | null;

/** A judge's scores are stored as text. */
function scalarOf(value: Value, path: string): Scalar {
  const isScore = typeof value === 'string' && path.endsWith('.score') && /^-?\d+$/.test(value);
  return isScore ? Number(value) : (toPlain(value) as Scalar);
}

function count(spread: Spread, a: Scalar, b: Scalar): void {
  spread.isChanged ||= !Object.is(a, b);
  for (const side of [0, 1] as const) {
    const value = side === 0 ? a : b;
    if (spread.counts) {
      const label = String(value);
      const sides = spread.counts.get(label) ?? [0, 0];
      sides[side]++;
      if (spread.counts.set(label, sides).size > MOST_CATEGORIES || label.length > LONGEST_CATEGORY)
        spread.counts = null;
    }
    if (value === null || !spread.numbers) continue;
    if (typeof value !== 'number') spread.numbers = null;
    else {
      spread.numbers.sums[side] += value;
      spread.numbers.counts[side]++;
    }
  }
}
