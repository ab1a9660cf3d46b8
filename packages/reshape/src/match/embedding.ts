import { mix, type Row } from '#base';
import { BIT_WORDS, BITS, type Matcher, setCopyKey } from './matcher.ts';

const BANDS = 40;
const WIDEST_BAND = 24;
const DEFAULT_THRESHOLD = 0.9;

/**
 * Rows whose vectors point the same way. A key is the side that a vector takes of each of some random planes
 * (Charikar, 2002). With more `rows` a key has more planes, so that few rows share it.
 */
export function embeddingMatcher(vector: (row: Row) => number[], threshold: number | null, rows: number): Matcher {
  const lowest = threshold ?? DEFAULT_THRESHOLD;
  const bitError = Math.acos(lowest) / Math.PI;
  // With this many planes, 97% of the pairs at the threshold still share a key.
  const widest = Math.log(1 - 0.03 ** (1 / BANDS)) / Math.log(1 - Math.max(bitError, 0.01));
  const width = Math.max(1, Math.floor(Math.min(widest, WIDEST_BAND, Math.log2(rows) + 2)));
  return {
    keys: BANDS + 1,
    bitError,
    window: 256,
    content(row) {
      const values = vector(row);
      const length = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
      if (!(length > 0 && length < Infinity)) return null;
      return Buffer.from(new Float32Array(values.map((value) => value / length)).buffer).toString('base64');
    },
    sketches(content) {
      const sides = sidesOf(decode(content), BITS + BANDS * width);
      const word = (start: number, count: number): number =>
        sides.subarray(start, start + count).reduce((packed, side) => (packed << 1) | side, 0);
      const keys = new Int32Array(2 * (BANDS + 1));
      for (let band = 0; band < BANDS; band++) {
        const key = (band << WIDEST_BAND) | word(BITS + band * width, width);
        keys[2 * band] = mix(key);
        keys[2 * band + 1] = mix(~key);
      }
      setCopyKey(keys, content);
      return [{ keys, bits: Int32Array.from({ length: BIT_WORDS }, (_, at) => word(32 * at, 32)) }];
    },
    comparer(content) {
      const own = decode(content);
      return (other) => {
        if (other.length !== content.length) return null;
        const cosine = decode(other).reduce((sum, value, at) => sum + value * (own[at] as number), 0);
        // The vectors were rounded to 32 bits.
        return cosine + 1e-6 >= lowest ? Math.min(1, cosine) : null;
      };
    },
  };
}

function decode(content: string): Float32Array {
  return new Float32Array(new Uint8Array(Buffer.from(content, 'base64')).buffer);
}

/** Each coordinate of a randomly rotated vector is its distance from a random plane. */
function sidesOf(vector: Float32Array, count: number): Uint8Array {
  const rotated = new Float64Array(Math.max(256, 2 ** Math.ceil(Math.log2(vector.length))));
  rotated.set(vector);
  rotate(rotated, -1);
  rotate(rotated, -2);
  const sides = new Uint8Array(count);
  for (let plane = 0; plane < count; plane++) {
    const at = plane % rotated.length;
    if (at === 0) rotate(rotated, plane);
    sides[plane] = (rotated[at] as number) > 0 ? 1 : 0;
  }
  return sides;
}

/** Random signs and then a Hadamard transform: n log n steps where a matrix takes n². */
function rotate(values: Float64Array, seed: number): void {
  const salt = mix(seed + 7);
  for (let at = 0; at < values.length; at++) values[at] = (values[at] as number) * ((mix(salt + at) & 2) - 1);
  for (let half = 1; half < values.length; half *= 2) {
    for (let block = 0; block < values.length; block += 2 * half) {
      for (let at = block; at < block + half; at++) {
        const a = values[at] as number;
        const b = values[at + half] as number;
        values[at] = a + b;
        values[at + half] = a - b;
      }
    }
  }
}
