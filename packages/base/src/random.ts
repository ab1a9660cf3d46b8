import { createHash } from 'node:crypto';

/** Uniform draws in [0, 1). */
export type Random = () => number;

/** Names one family of random streams, such as those of one column in one run. */
export type RandomKey = readonly [number, number];

export function randomKey(...parts: (string | number)[]): RandomKey {
  const digest = createHash('sha256').update(JSON.stringify(parts)).digest();
  return [digest.readInt32LE(0), digest.readInt32LE(4)];
}

/** The stream at an address. It is counter-based, so no draw depends on which others were made first. */
export function randomAt(key: RandomKey, position: number, strand = 0): Random {
  let block = 0;
  let spare = -1;
  return () => {
    if (spare >= 0) {
      const draw = spare;
      spare = -1;
      return draw;
    }
    const words = philox(position | 0, Math.floor(position / 2 ** 32), strand, block++, key);
    spare = toUnit(words[2] as number, words[3] as number);
    return toUnit(words[0] as number, words[1] as number);
  };
}

function toUnit(high: number, low: number): number {
  return ((high >>> 5) * 2 ** 26 + (low >>> 6)) / 2 ** 53;
}

const output = new Int32Array(4);

/** Philox4x32-10 (Salmon et al., 2011). The result is overwritten by the next call. */
export function philox(c0: number, c1: number, c2: number, c3: number, key: RandomKey): Int32Array {
  let k0 = key[0];
  let k1 = key[1];
  for (let round = 0; round < 10; round++) {
    const next0 = multiplyHigh(0xcd9e8d57 | 0, c2) ^ c1 ^ k0;
    const next2 = multiplyHigh(0xd2511f53 | 0, c0) ^ c3 ^ k1;
    c1 = Math.imul(0xcd9e8d57, c2);
    c3 = Math.imul(0xd2511f53, c0);
    c0 = next0;
    c2 = next2;
    k0 = (k0 + 0x9e3779b9) | 0;
    k1 = (k1 + 0xbb67ae85) | 0;
  }
  output[0] = c0;
  output[1] = c1;
  output[2] = c2;
  output[3] = c3;
  return output;
}

function multiplyHigh(a: number, b: number): number {
  const middle = Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16);
  const carry = (middle & 0xffff) + Math.imul(a & 0xffff, b >>> 16);
  return (Math.imul(a >>> 16, b >>> 16) + (middle >>> 16) + (carry >>> 16)) | 0;
}
