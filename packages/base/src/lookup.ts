/** Finding things in rows and lists. */

import { getOwn, isRow, type PlainRow, type PlainValue, type Row, setOwn, type Value } from './value.ts';

/** What lies at a path of keys into nested structs. Null if any of them is absent. */
export function valueAt(root: Value, path: readonly string[]): Value {
  let value = root;
  for (const key of path) value = isRow(value) ? (getOwn(value, key) ?? null) : null;
  return value;
}

/** What a JSON pointer such as `#/$defs/Node` names in its own document. Undefined for any other reference. */
export function followPointer(root: PlainRow, reference: PlainValue | undefined): PlainValue | undefined {
  if (typeof reference !== 'string' || !/^#(?:\/|$)/.test(reference)) return undefined;
  let target: PlainValue | undefined = root;
  for (const step of reference.split('/').slice(1)) {
    const key = decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~');
    target = typeof target === 'object' && target !== null ? getOwn(target as PlainRow, key) : undefined;
  }
  return target;
}

/** A row of these columns alone. One that it lacks is null. */
export function pickCells(row: Row, names: readonly string[]): Row {
  const picked: Row = {};
  for (const name of names) setOwn(picked, name, getOwn(row, name) ?? null);
  return picked;
}

export function namesOf(items: readonly { name: string }[]): string[] {
  return items.map(({ name }) => name);
}

/** The first name that is in the list for a second time. */
export function firstRepeat(names: readonly string[]): string | undefined {
  return names.find((name, index) => names.indexOf(name) < index);
}
