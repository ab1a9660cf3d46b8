import { Permutation } from '#base';
import type { Cell } from '../../column.ts';

/** Where the column's shuffle of `0..size-1` sends a position. Each pass over the range has an order of its own. */
export function shuffled(cell: Cell, position: number, size: number): number {
  const key = Math.floor(cell.sharedRandom()() * 2 ** 32);
  return new Permutation([key, Math.floor(position / size)], size).at(position % size);
}
