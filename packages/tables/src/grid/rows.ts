import { counted, type Row, setOwn } from '#base';
import { LIMITS } from '#schema';
import { CELL_TOO_LARGE, isTooLarge } from '../cells.ts';
import { badLine, type Column, placeOfLine, type SeedFile } from '../format.ts';
import { memberOf, Seen, type Shape } from '../shape.ts';
import { cellKind, cellReader } from './cell-kinds.ts';
import { type GridRow, type Header, isBlank } from './header.ts';

/** Once texts lead by this many, a column's other cells need no look. */
const PLAINLY_TEXT = 20;
const TOTALS = /^\s*(?:(?:grand |sub)?totals?|summe?|gesamt)\s*:?\s*$/i;

export function sourceNames({ names }: Header): string[] {
  return names.map((name, index) => {
    let source = name || `column${index}`;
    while (!name && names.includes(source)) source += '_';
    return source;
  });
}

function dataRows(records: GridRow[], header: Header): GridRow[] {
  return records.filter(({ line, value }) => line > header.line && !isBlank(value));
}

/** Returns a function that checks a page of rows, adds their kinds to the table's shape, and gives those that hold data. */
export function gridSurveyor(
  file: SeedFile,
  header: Header,
  table: Shape,
  delimiter: string,
): (records: GridRow[]) => GridRow[] {
  const sources = sourceNames(header);
  const shapes = sources.map((source) => memberOf(table, source));
  for (const [index, shape] of shapes.entries()) if (header.names[index] === '') shape.unnamed = true;
  const named = header.names.findLastIndex(Boolean) + 1;

  const observe = ({ line, value: cells }: GridRow): void => {
    const problem = rowProblem(cells, header, named);
    if (problem) throw badLine(file, line, problem);
    for (let index = 0; index < shapes.length; index++) {
      const cell = cells[index];
      if (!cell) continue;
      if (cell.length * 3 > LIMITS.cellBytes && isTooLarge(cell)) {
        throw badLine(file, line, `The cell "${sources[index]}" ${CELL_TOO_LARGE}`);
      }
      observeCell(shapes[index] as Shape, cell, file, line);
    }
  };

  return (records) => {
    const rows = dataRows(records, header);
    rows.forEach(observe);
    for (const shape of shapes) {
      if (delimiter === ',' && shape.seen & (Seen.comma | Seen.commaOrThousands)) shape.seen |= Seen.amongCommas;
      if (delimiter === ';' && shape.seen & Seen.pointOrThousands) shape.seen |= Seen.amongSemicolons;
    }
    const last = rows.at(-1);
    if (last) table.totalsAt = looksLikeTotals(last.value) ? placeOfLine(file, last.line) : null;
    return rows;
  };
}

function rowProblem(cells: string[], { names, width, line }: Header, named: number): string | undefined {
  const isLong = cells.length > width || (cells.length > names.length && !isBlank(cells.slice(names.length)));
  if (isLong || cells.length < named) {
    return `The row has ${counted(cells.length, 'cell')}, but the header on line ${line} has ${named}. Mend or remove the row, quoting any cell that holds the delimiter, or set read_options.delimiter or read_options.header_row.`;
  }
  if (named > 1 && names.every((name, index) => name === (cells[index] ?? '').trim())) {
    return 'The header is repeated here. Remove it, or keep each table in its own file and give a glob.';
  }
  return undefined;
}

function observeCell(shape: Shape, cell: string, file: SeedFile, line: number): void {
  const tally = (shape.tally ??= { typed: 0, texts: 0, firstText: '' });
  if (tally.texts > tally.typed + PLAINLY_TEXT) return;
  const kind = cellKind(cell);
  shape.seen |= kind;
  if (kind !== Seen.text) tally.typed++;
  else if (tally.texts++ === 0) tally.firstText = placeOfLine(file, line);
}

function looksLikeTotals(cells: string[]): boolean {
  return cells.length > 1 && TOTALS.test(cells.find(Boolean) ?? '');
}

/** Returns a function that gives a page of rows their types. An empty cell is null. */
export function gridReader(header: Header, columns: Column[]): (records: GridRow[]) => Row[] {
  const sources = sourceNames(header);
  const readers = columns.map((column) => ({
    name: column.name,
    index: sources.indexOf(column.source),
    read: cellReader(column),
  }));
  return (records) =>
    dataRows(records, header).map(({ value: cells }) => {
      const row: Row = {};
      for (const { name, index, read } of readers) {
        const cell = cells[index];
        setOwn(row, name, cell ? read(cell) : null);
      }
      return row;
    });
}
