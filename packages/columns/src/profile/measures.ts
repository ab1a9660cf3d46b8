/** Cells as numbers, text and categories. */
import { asText, type Value, WholeFloat } from '#base';
import { type NumbersSketch, sketchNumbers } from './numbers.ts';
import type { Category } from './frequencies.ts';

export function sketchMeasures<T>(values: readonly T[], measure: (value: T) => number): NumbersSketch | null {
  const numbers = new Float64Array(values.length);
  let count = 0;
  for (const value of values) {
    const number = measure(value);
    if (Number.isFinite(number)) numbers[count++] = number;
  }
  return sketchNumbers(numbers.subarray(0, count));
}

export function numberOf(value: Value): number {
  if (typeof value === 'number') return value;
  if (value instanceof WholeFloat) return value.value;
  return typeof value === 'object' ? Number.NaN : Number(value);
}

export function categoryOf(value: Value): Category {
  const number = typeof value === 'number' || value instanceof WholeFloat ? numberOf(value) : Number.NaN;
  return Number.isFinite(number) ? number : asText(value);
}
