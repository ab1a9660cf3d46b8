import type { Header } from '../grid/header.ts';
import type { Merge } from './outline.ts';
import type { SheetRow } from './sheet-rows.ts';

/**
 * Returns a function that, given the rows in order, puts a merged cell's value into each row and named column that it
 * covers. One that spans the whole table is a heading, and stays in its first column.
 */
export function mergeFiller(merges: Merge[], { line: headerLine, names }: Header): (row: SheetRow) => void {
  const [first, last] = [names.findIndex(Boolean), names.findLastIndex(Boolean)];
  let next = 0;
  let open: (Merge & { source: SheetRow })[] = [];
  return (row) => {
    for (let merge = merges[next]; merge && merge.top <= row.line; merge = merges[++next]) {
      if (merge.top === row.line && merge.top > headerLine) open.push({ ...merge, source: row });
    }
    open = open.filter(({ bottom }) => bottom >= row.line);
    for (const { left, right, source } of open) {
      const text = source.value[left];
      const end = left <= first && right >= last ? left : Math.max(left, Math.min(right, last));
      for (let column = left; text && column <= end; column++) {
        if (row.value[column] || (column > left && !names[column])) continue;
        row.value[column] = text;
        row.stored[column] = source.stored[left];
        (row.merged ??= []).push(column);
      }
    }
  };
}

/** In a header of two rows, a name may be merged down from the upper one. */
export function mergedNames(merges: Merge[], { line, names }: Header, rows: SheetRow[]): string[] {
  const filled = [...names];
  for (const { top, left } of merges.filter((merge) => merge.top < line && merge.bottom >= line)) {
    const name = rows.find((row) => row.line === top)?.value[left]?.trim();
    if (name && filled[left] === '' && !filled.includes(name)) filled[left] = name;
  }
  return filled;
}
