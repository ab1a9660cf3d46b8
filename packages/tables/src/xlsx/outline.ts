import { columnIndex } from './addresses.ts';
import type { Book } from './book.ts';

export interface Merge {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** What must be known of a sheet before its rows are read. Its merges come after them in the file. */
export interface Outline {
  height: number;
  width: number;
  /** By their top rows. */
  merges: Merge[];
  errors: { count: number; columns: Set<string> };
  hiddenRows: number;
}

const FILLED_CELL = /<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d+)["'][^>/]*>/g;
const MERGE = /<(?:\w+:)?mergeCell\s[^>]*?\bref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)/g;
const HIDDEN_ROW = /<(?:\w+:)?row\s[^>]*?\bhidden=["'](?:1|true)[^>/]*>/g;

/** Searches the XML, which takes a fraction of the time that parsing it does. */
export async function outlineOf({ archive }: Book, path: string): Promise<Outline> {
  const outline: Outline = { height: 0, width: 0, merges: [], errors: { count: 0, columns: new Set() }, hiddenRows: 0 };
  let unfinished = '';
  for await (const chunk of archive.text(path)) {
    const text = unfinished + chunk;
    const end = text.lastIndexOf('>') + 1;
    const xml = text.slice(0, end);
    unfinished = text.slice(Math.max(end, text.length - 1000));
    for (const [tag, letters = '', row] of xml.matchAll(FILLED_CELL)) {
      outline.height = Math.max(outline.height, Number(row));
      outline.width = Math.max(outline.width, columnIndex(letters) + 1);
      if (!tag.includes(' t="e"')) continue;
      outline.errors.count++;
      outline.errors.columns.add(letters);
    }
    for (const [, left = '', top, right = '', bottom] of xml.matchAll(MERGE)) {
      outline.merges.push({
        top: Number(top),
        bottom: Number(bottom),
        left: columnIndex(left),
        right: columnIndex(right),
      });
    }
    outline.hiddenRows += xml.match(HIDDEN_ROW)?.length ?? 0;
  }
  outline.merges.sort((a, b) => a.top - b.top);
  return outline;
}
