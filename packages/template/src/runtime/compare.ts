import { spend, spendOnSearch, spendOnText } from './budget.ts';
import {
  Dict,
  type Item,
  isNone,
  iterate,
  itemsIn,
  numberIn,
  primitive,
  Sequence,
  textIn,
  Undefined,
  unsupported,
} from './items.ts';
import { compareText } from './strings.ts';

export type Comparison = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | 'not in';

export const COMPARISONS: Record<Comparison, (a: Item, b: Item) => boolean> = {
  '==': equals,
  '!=': (a, b) => !equals(a, b),
  '<': (a, b) => order(a, b, '<') < 0,
  '<=': (a, b) => order(a, b, '<=') <= 0,
  '>': (a, b) => order(a, b, '>') > 0,
  '>=': (a, b) => order(a, b, '>=') >= 0,
  in: (a, b) => contains(b, a),
  'not in': (a, b) => !contains(b, a),
};

/** Two numeric texts are equal as text, so the ids `0E0` and `0E8` differ. */
export function equals(a: Item, b: Item): boolean {
  const textA = textIn(a);
  const textB = textIn(b);
  if (textA !== undefined && textB !== undefined) {
    if (textA.length === textB.length) spendOnText(textA.length);
    return textA === textB;
  }
  const byNumber = numericOrder(a, b);
  if (byNumber !== undefined) return byNumber === 0;
  if (a instanceof Undefined) a.onUse?.(false);
  if (b instanceof Undefined) b.onUse?.(false);
  if (a instanceof Undefined) return b instanceof Undefined;
  if (isNone(a) || isNone(b)) return isNone(a) && isNone(b);
  if (a instanceof Dict && b instanceof Dict) return a.size === b.size && isSubset(a, b);
  const pair = sameSequences(a, b);
  return pair ? pair[0].length === pair[1].length && firstDifference(...pair) < 0 : a === b;
}

/** Negative, zero or positive; NaN when either is NaN. Two numeric texts order as numbers, so `"10" > "9"`. */
export function order(a: Item, b: Item, operator = '<'): number {
  const byNumber = numericOrder(a, b);
  if (byNumber !== undefined) return byNumber;
  const textA = textIn(a);
  const textB = textIn(b);
  if (textA !== undefined && textB !== undefined) {
    spendOnText(Math.min(textA.length, textB.length));
    return compareText(textA, textB);
  }
  const [left, right] = sameSequences(a, b) ?? unsupported(operator, a, b);
  const at = firstDifference(left, right);
  return at < 0 ? left.length - right.length : order(left[at] as Item, right[at] as Item, operator);
}

function numericOrder(a: Item, b: Item): number | undefined {
  const numberA = numberIn(a);
  const numberB = numberIn(b);
  if (numberA === undefined || numberB === undefined) return undefined;
  const x = primitive(numberA);
  const y = primitive(numberB);
  if (x < y) return -1;
  if (x > y) return 1;
  return x >= y ? 0 : Number.NaN;
}

function sameSequences(a: Item, b: Item): [Item[], Item[]] | undefined {
  const left = itemsIn(a);
  const right = itemsIn(b);
  const typeOf = (item: Item): string => (item instanceof Sequence ? item.type : 'list');
  return left && right && typeOf(a) === typeOf(b) ? [left, right] : undefined;
}

function firstDifference(left: Item[], right: Item[]): number {
  spend(4);
  const shared = Math.min(left.length, right.length);
  for (let index = 0; index < shared; index++) {
    spend(1);
    if (!equals(left[index] as Item, right[index] as Item)) return index;
  }
  return -1;
}

function isSubset(a: Dict, b: Dict): boolean {
  return a.entries().every(([key, value]) => {
    const other = b.get(key);
    return other !== undefined && equals(value, other);
  });
}

function contains(container: Item, item: Item): boolean {
  if (container instanceof Dict) return container.get(item) !== undefined;
  const text = textIn(container);
  if (text === undefined) return iterate(container).some((member) => equals(member, item));
  const sought = textIn(item) ?? unsupported('in', item, container);
  spendOnText(text.length);
  spendOnSearch(text, sought);
  return text.includes(sought);
}
