import { hashText, mix, type Value, WholeFloat } from '#base';

const double = new Float64Array(1);
const words = new Int32Array(double.buffer);

const hashOf = (text: string): number => hashText(text, 0x811c9dc5 | 0);

export function hashNumber(number: number): number {
  double[0] = number + 0;
  return mix(mix((words[0] as number) + 0x9e3779b9) ^ (words[1] as number));
}

/** 32 signed bits that equal values share. The order of an object's keys does not count. */
export function hashValue(value: Value): number {
  if (typeof value === 'string') return hashOf(value);
  if (typeof value === 'number') return hashNumber(value);
  if (typeof value !== 'object' || value === null) return mix(hashOf(String(value)));
  if (value instanceof WholeFloat) return hashNumber(value.value);
  if (Array.isArray(value)) return value.reduce<number>((hash, item) => mix(Math.imul(hash, 31) + hashValue(item)), 1);
  let hash = 2;
  for (const key of Object.keys(value)) hash = (hash + mix(hashOf(key) + hashValue(value[key] as Value))) | 0;
  return hash;
}
