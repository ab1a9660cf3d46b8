import { float, type Value } from '#base';
import { parseFloatText, parseIntText, truncate } from './numbers.ts';

/** Casts an expression's text to its `dtype`, reading numbers as Python does. Undefined if it can't be cast. */
export function castText(text: string, dtype: 'str' | 'int' | 'float' | 'bool'): Value | undefined {
  if (dtype === 'str') return text;
  if (dtype === 'bool' && (text === 'True' || text === 'False')) return text === 'True';
  const value = parseFloatText(text);
  if (dtype === 'bool') {
    if (value === undefined || Number.isNaN(value)) return text.toLowerCase() === 'true';
    return Number.isFinite(value) ? Math.trunc(value) !== 0 : undefined;
  }
  if (value === undefined) return undefined;
  if (dtype === 'float') return float(value);
  // Going through a float would change the last digits of a long integer, such as an id.
  return Number.isSafeInteger(value) ? value + 0 : (parseIntText(text) ?? truncate(float(value)));
}
