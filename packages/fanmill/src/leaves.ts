import { isRow, type Value } from '#base';
import { oneLine } from './text.ts';

const LIST_ITEMS = 8;

/** A cell's values by their path: those inside objects, and inside lists of objects. */
export function leaves(path: string, value: Value): [label: string, value: Value][] {
  if (isRow(value) && Object.keys(value).length > 0) {
    return Object.entries(value).flatMap(([name, item]) => leaves(`${path}.${name}`, item));
  }
  if (!Array.isArray(value) || !value.some(isRow)) return [[oneLine(path, 80), value]];
  const shown = value.slice(0, LIST_ITEMS).flatMap((item, index) => leaves(`${path}[${index}]`, item));
  return value.length > LIST_ITEMS
    ? [...shown, [oneLine(`${path}[…]`, 80), `${value.length - LIST_ITEMS} more`]]
    : shown;
}
