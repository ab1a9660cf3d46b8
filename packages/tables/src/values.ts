import { conform, counted, getOwn, JSON_TEXT, type Row, setOwn } from '#base';
import { LIMITS } from '#schema';
import { CELL_TOO_LARGE, isTooLarge, PAGE, textLength } from './cells.ts';
import type { Column, NamedShape, Settings } from './format.ts';
import { listedColumns } from './names.ts';
import { absentKeys, Seen, valueType } from './shape.ts';
import type { TablePage } from './table.ts';

export const TOO_MANY_COLUMNS = `There are more than ${LIMITS.columns} columns, which is the limit. Remove those that the job does not use.`;

/** Types the columns of rows that come as values, not as text. */
export function settleValues(
  columns: NamedShape[],
  { idColumn, options, note }: Settings,
  tableName: string,
): Column[] {
  const asWritten = listedColumns(columns, 'json_columns', options, tableName);
  return columns.map((column) => {
    const { name, source, shape } = column;
    // As a float, the id 1 would print as 1.0.
    const mixesNumbers = name === idColumn && shape.seen & Seen.float && shape.seen & Seen.small;
    if (mixesNumbers || asWritten.has(column)) return { name, source, type: JSON_TEXT };
    const absent = absentKeys(shape);
    if (absent > 0) {
      note(
        `The objects in the column "${name}" have different keys, so they gain ${counted(absent, 'key')} as nulls. To keep each as written, add the column to read_options.json_columns.`,
      );
    }
    return { name, source, type: valueType(shape) };
  });
}

export function conformTo(columns: readonly Column[], stored: Row): Row {
  const row: Row = {};
  for (const { name, source, type } of columns) setOwn(row, name, conform(getOwn(stored, source), type));
  return row;
}

/** What to say if one of the row's cells is over the limit. */
export function oversizedCell(row: Row): string | undefined {
  const name = Object.keys(row).find((key) => isTooLarge(row[key] ?? null));
  return name === undefined ? undefined : `The cell "${name}" ${CELL_TOO_LARGE}`;
}

/** Cuts rows that are in memory into pages, each with the index of its first row. */
export function* pagesOf(rowAt: (index: number) => Row, start: number, end: number): Generator<[Row[], number]> {
  for (let first = start; first < end; ) {
    const rows: Row[] = [];
    for (let length = 0; first + rows.length < end && rows.length < PAGE.rows && length < PAGE.characters; ) {
      const row = rowAt(first + rows.length);
      rows.push(row);
      length += textLength(row);
    }
    yield [rows, first];
    first += rows.length;
  }
}

/** Gathers rows into pages of bounded size. */
export async function* inPages(rows: AsyncIterable<Row>): AsyncGenerator<Row[]> {
  let [page, characters] = [[] as Row[], 0];
  for await (const row of rows) {
    characters += textLength(row);
    if (page.push(row) < PAGE.rows && characters < PAGE.characters) continue;
    yield page;
    [page, characters] = [[], 0];
  }
  if (page.length > 0) yield page;
}

/** The pages of a table whose cursor is the index of a row. */
export async function* numberedPages(rows: AsyncIterable<Row>, first: number): AsyncGenerator<TablePage> {
  let cursor = first;
  for await (const page of inPages(rows)) {
    yield { rows: page, cursor };
    cursor += page.length;
  }
}
