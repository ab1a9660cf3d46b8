/** What several steps do with rows and their origins. */
import { counted, isRow, type Row, stringifyJson, type Value } from '#base';
import { CellError, LIMITS } from '#schema';
import type { Entry, Origin } from './step.ts';

export function without(row: Row, names: readonly string[]): Row {
  return Object.fromEntries(Object.entries(row).filter(([name]) => !names.includes(name)));
}

/** Text that equal values share, whatever the order of their keys. */
export function keyOf(values: Value[]): string {
  return stringifyJson(values.map(withSortedKeys));
}

function withSortedKeys(value: Value): Value {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRow(value)) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([name, inner]) => [name, withSortedKeys(inner)]));
}

/** The same for all the rows of one record, or of one group of several. */
export function recordOf({ source_row_index, ancestor, group_key }: Origin): number | string {
  return source_row_index ?? ancestor ?? keyOf([group_key ?? null]);
}

/** A row for each item, with the `shared` cells and its own. */
export function fanOut<Item>(
  { row: shared, origin }: Entry,
  items: readonly Item[],
  noun: string,
  cellsOf: (item: Item, index: number) => Row,
): Entry[] {
  if (items.length > LIMITS.fanOutRows) {
    throw new CellError('too_large', `the row has more than the limit of ${counted(LIMITS.fanOutRows, noun)}`);
  }
  if (items.length > 1 && items.length * stringifyJson(shared).length > LIMITS.fanOutBytes) {
    throw new CellError(
      'too_large',
      `a copy of the row's cells for each of its ${counted(items.length, noun)} would pass the limit of ` +
        `${LIMITS.fanOutBytes / 2 ** 30} GiB`,
    );
  }
  return items.map((item, index) => ({
    row: { ...shared, ...cellsOf(item, index) },
    origin: { ...origin, path: [...(origin.path ?? []), index] },
  }));
}
