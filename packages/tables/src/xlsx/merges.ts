import type { SeedFile, Settings } from '../format.ts';
import { findHeader, type Header, likelyHeader } from '../grid/header.ts';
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

/** In a header of several rows the names are in the last, or are merged down into it from above. */
export function mergedHeader(file: SeedFile, merges: Merge[], rows: SheetRow[], settings: Settings): Header {
  const top = settings.options.header_row === undefined ? likelyHeader(rows, settings)?.line : undefined;
  const bottoms = new Set(
    merges.filter((merge) => merge.top === top && merge.bottom > top).map(({ bottom }) => bottom),
  );
  const last = rows.findLast(({ line }) => bottoms.has(line));
  const options = { ...settings.options, header_row: last?.line ?? settings.options.header_row };
  const header = findHeader(file, rows, { ...settings, options });
  if (last)
    settings.note(
      `${file.name}: the header is merged over the rows ${top} to ${last.line}. read_options.header_row chooses one.`,
    );
  const names = [...header.names];
  for (const { top: from, left } of merges.filter((merge) => merge.top < header.line && merge.bottom >= header.line)) {
    const name = rows.find((row) => row.line === from)?.value[left]?.trim();
    if (name && names[left] === '' && !names.includes(name)) names[left] = name;
  }
  if (last || names.some((name, index) => name !== header.names[index])) settings.revise();
  return { ...header, names };
}
