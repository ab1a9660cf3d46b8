import * as z from 'zod';
import { sum } from '#base';

/** A list of row positions as `[first, length]` ranges, since most lists are nearly unbroken. */
export const rangesSchema = z.array(z.tuple([z.int().min(0), z.int().min(1)]));
export type Ranges = z.output<typeof rangesSchema>;

export function toRanges(positions: Iterable<number>): Ranges {
  const ranges: Ranges = [];
  let last: [number, number] | undefined;
  for (const position of positions) {
    if (last && position === last[0] + last[1]) last[1]++;
    else ranges.push((last = [position, 1]));
  }
  return ranges;
}

export function fromRanges(ranges: Ranges): number[] {
  const positions: number[] = [];
  for (const [first, length] of ranges) {
    for (let offset = 0; offset < length; offset++) positions.push(first + offset);
  }
  return positions;
}

export function countRanges(ranges: Ranges): number {
  return sum(ranges, ([, length]) => length);
}
