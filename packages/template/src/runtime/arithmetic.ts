import { float } from '#base';
import { fail } from '../errors.ts';
import { MAX_DIGITS, reserveText, spend } from './budget.ts';
import { formatPercent } from './format-percent.ts';
import {
  type Item,
  isInt,
  isTuple,
  itemsIn,
  Markup,
  type Numeric,
  needInt,
  numberIn,
  textIn,
  tuple,
  unsupported,
} from './items.ts';
import { checkedInt, isNegative, toFloat, tooManyDigits } from './numbers.ts';
import { toMarkup } from './print.ts';
import { repeat } from './strings.ts';

export type Arithmetic = '+' | '-' | '*' | '/' | '//' | '%' | '**';

type Operation = (a: Item, b: Item) => Item;

interface Rules {
  floats: (x: number, y: number) => number;
  /** A `number` that it returns is a float. */
  ints: (x: bigint, y: bigint) => bigint | number;
  /** The result for two small ints, if it can be had without `bigint`. */
  smallInts: (x: number, y: number) => Numeric | undefined;
  /** For operands that aren't both numbers. */
  others?: (a: Item, b: Item) => Item | undefined;
}

const BIG_INT_STEPS = 16;

function operation(operator: Arithmetic, { floats, ints, smallInts, others }: Rules): Operation {
  return (a, b) => {
    const x = numberIn(a);
    const y = numberIn(b);
    if (x === undefined || y === undefined) return others?.(a, b) ?? unsupported(operator, a, b);
    if (!isInt(x) || !isInt(y)) return float(floats(toFloat(x), toFloat(y)));
    const small = typeof x === 'number' && typeof y === 'number' ? smallInts(x, y) : undefined;
    if (small !== undefined) return small;
    spend(BIG_INT_STEPS);
    const result = ints(BigInt(x), BigInt(y));
    return typeof result === 'bigint' ? checkedInt(result) : float(result);
  };
}

/** The rules of an operation under which two ints give an int. */
function closed(floats: Rules['floats'], ints: Rules['ints'], others?: Rules['others']): Rules {
  const smallInts = (x: number, y: number): number | undefined => {
    const result = floats(x, y);
    return Number.isSafeInteger(result) ? result + 0 : undefined;
  };
  return { floats, ints, smallInts, others };
}

export const ARITHMETIC: Record<Arithmetic, Operation> = {
  '+': operation(
    '+',
    closed(
      (x, y) => x + y,
      (x, y) => x + y,
      concatenate,
    ),
  ),
  '-': operation(
    '-',
    closed(
      (x, y) => x - y,
      (x, y) => x - y,
    ),
  ),
  '*': operation(
    '*',
    closed(
      (x, y) => x * y,
      (x, y) => x * y,
      multiplySequence,
    ),
  ),
  '//': operation(
    '//',
    closed(floorDivide, (x, y) => (x - intModulo(x, y)) / y),
  ),
  '%': operation('%', closed(modulo, intModulo, interpolate)),
  '/': operation('/', { floats: divide, ints: intDivide, smallInts: (x, y) => float(divide(x, y)) }),
  '**': operation('**', { floats: power, ints: intPower, smallInts: () => undefined }),
};

export function negate(number: Numeric): Numeric {
  if (!isInt(number)) return float(-toFloat(number));
  return typeof number === 'bigint' ? -number : 0 - number;
}

function divisor<N extends number | bigint>(y: N): N {
  return Number(y) === 0 ? fail('division by zero', 'arithmetic') : y;
}

function divide(x: number, y: number): number {
  return x / divisor(y);
}

/** Rounds once, at the end. Making floats of large ints first would change the last digit. */
function intDivide(x: bigint, y: bigint): number {
  const places = 40 + String(divisor(y)).length;
  spend(places);
  const quotient = Number(`${(x * 10n ** BigInt(places)) / y}e-${places}`);
  return Number.isFinite(quotient) ? quotient : fail('a quotient is too large for a float', 'arithmetic');
}

function modulo(x: number, y: number): number {
  const rest = x % divisor(y);
  if (rest === 0) return y < 0 ? -0 : 0;
  return rest < 0 === y < 0 ? rest : rest + y;
}

function intModulo(x: bigint, y: bigint): bigint {
  return ((x % divisor(y)) + y) % y;
}

function floorDivide(x: number, y: number): number {
  const rest = x % divisor(y);
  const quotient = Math.round((x - rest) / y) - (rest !== 0 && rest < 0 !== y < 0 ? 1 : 0);
  if (quotient !== 0) return quotient;
  return isNegative(x / y) ? -0 : 0;
}

function power(x: number, y: number): number {
  if (y < 0) divisor(x);
  if (x === 1) return 1;
  // V8's `**` is a digit off for some powers of ten, where its number parser is exact.
  const result = x === 10 && Number.isSafeInteger(y) ? Number(`1e${y}`) : x ** y;
  if (Number.isFinite(result) || !Number.isFinite(x) || !Number.isFinite(y)) return result;
  return fail(Number.isNaN(result) ? 'a power has no real value' : 'a power is too large for a float', 'arithmetic');
}

function intPower(x: bigint, y: bigint): bigint | number {
  if (y < 0n) return power(toFloat(x), toFloat(y));
  const size = x < 0n ? -x : x;
  if (size <= 1n) return y === 0n ? 1n : x ** (2n - (y % 2n));
  if (Math.log10(Math.min(Number(size), Number.MAX_VALUE)) * Number(y) > MAX_DIGITS) tooManyDigits();
  return x ** y;
}

function concatenate(a: Item, b: Item): Item | undefined {
  const textA = textIn(a);
  const textB = textIn(b);
  if (textA !== undefined && textB !== undefined) {
    reserveText(textA.length + textB.length);
    return a instanceof Markup || b instanceof Markup ? new Markup(toMarkup(a).text + toMarkup(b).text) : textA + textB;
  }
  if (isTuple(a) && isTuple(b)) return tuple(concatenate(a.items, b.items) as Item[]);
  if (!Array.isArray(a) || !Array.isArray(b)) return undefined;
  spend(a.length + b.length);
  return a.concat(b);
}

function multiplySequence(a: Item, b: Item): Item | undefined {
  const [sequence, count] = numberIn(b) === undefined ? [b, a] : [a, b];
  if (!isInt(numberIn(count))) return undefined;
  const times = Math.max(needInt(count), 0);
  const text = textIn(sequence);
  if (text !== undefined) return repeat(text, times);
  if (!Array.isArray(sequence) && !isTuple(sequence)) return undefined;
  const items = itemsIn(sequence) ?? [];
  spend(items.length * times);
  const repeated = Array.from({ length: items.length * times }, (_, index) => items[index % items.length] as Item);
  return isTuple(sequence) ? tuple(repeated) : repeated;
}

function interpolate(pattern: Item, values: Item): Item | undefined {
  const text = textIn(pattern);
  return text === undefined ? undefined : formatPercent(text, values);
}
