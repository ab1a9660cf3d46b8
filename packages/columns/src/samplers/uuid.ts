import { type Random, STRING } from '#base';
import type { Cell } from '../column.ts';
import type { Builder } from './common/sampler.ts';
import { shuffled } from './common/shuffle.ts';

const WORDS = 2 ** 32;
const scratch = Buffer.alloc(16);

/** The 32 hex digits of a version 4 UUID. */
export function uuidDigits(random: Random): string {
  for (let offset = 0; offset < 16; offset += 4) scratch.writeUInt32BE(Math.floor(random() * WORDS), offset);
  scratch[6] = ((scratch[6] as number) & 0x0f) | 0x40;
  scratch[8] = ((scratch[8] as number) & 0x3f) | 0x80;
  return scratch.toString('hex');
}

/** Eight random digits would repeat within 100,000 rows, so these are a permutation of the draw. */
function shortDigits(cell: Cell): string {
  scratch.writeUInt32BE(shuffled(cell, cell.draw, WORDS));
  return scratch.toString('hex', 0, 4);
}

export const uuid: Builder<'uuid'> = ({ prefix, short_form, uppercase }) => ({
  type: STRING,
  draw(random, _row, cell) {
    const digits = short_form ? shortDigits(cell) : uuidDigits(random);
    return (prefix ?? '') + (uppercase ? digits.toUpperCase() : digits);
  },
});
