/**
 * Streams a sheet's rows. The libraries that read workbooks hold a sheet whole, and tell neither a duration from a
 * date nor a formula without a result from an empty cell.
 */
import { type GridRow, isBlank } from '../grid/header.ts';
import { columnIndex } from './addresses.ts';
import type { Attributes } from './archive.ts';
import { type Book, CellText, isTrue } from './book.ts';
import { type Moment, momentOf } from './serials.ts';

/** How a cell is stored. */
export type Stored = Moment | 'text' | 'number' | 'padded' | 'bool' | 'uncalculated';

/** Its cells are as a CSV export would write them. */
export interface SheetRow extends GridRow {
  stored: (Stored | undefined)[];
  /** The columns that it takes from a merged cell. */
  merged?: number[];
}

export interface SheetOptions {
  /** Shorter rows are filled up with empty cells. */
  width: number;
  decimal: '.' | ',';
}

/** The rows that are not blank. */
export async function* sheetRows(book: Book, path: string, options: SheetOptions): AsyncGenerator<SheetRow[]> {
  const content = new CellText();
  let rows: SheetRow[] = [];
  let row: SheetRow = { line: 0, value: [], stored: [] };
  let [column, hasFormula] = [-1, false];
  let cell: Attributes = {};
  const steps = book.archive.steps(path, {
    open(name, attributes) {
      if (name === 'c') {
        cell = attributes();
        [column, hasFormula] = [cell.r ? columnIndex(cell.r) : column + 1, false];
        content.take();
      } else if (name === 'row') {
        row = { line: Number(attributes().r ?? row.line + 1), value: Array(options.width).fill(''), stored: [] };
        column = -1;
      } else if (name === 'f') hasFormula = true;
      else content.open(name);
    },
    text: (text) => content.text(text),
    close(name) {
      if (name === 'row' && !isBlank(row.value)) rows.push(row);
      if (name !== 'c') return content.close(name);
      const raw = content.take();
      const { kind, text } = raw === '' ? EMPTY : readCell(raw, cell, book, options);
      // Some writers leave no result, and others a zero.
      const isBare = raw === '' ? cell.t !== 'str' : raw === '0' && book.awaitsCalculation;
      row.stored[column] = hasFormula && isBare ? 'uncalculated' : kind;
      if (text === '') return;
      while (row.value.length < column) row.value.push('');
      row.value[column] = text;
    },
  });
  for await (const _ of steps) {
    if (rows.length > 0) yield rows;
    rows = [];
  }
}

interface Cell {
  kind: Stored | undefined;
  text: string;
}

const EMPTY: Cell = { kind: undefined, text: '' };

function readCell(raw: string, { t: type = 'n', s: style = '0' }: Attributes, book: Book, options: SheetOptions): Cell {
  if (type === 'e') return EMPTY;
  if (type === 'b') return { kind: 'bool', text: String(isTrue(raw)) };
  if (type === 'd') {
    const text = raw.replace(/Z$/, '').replace(/(?:T00:00:00)?(?:\.0+)?$/, '');
    return { kind: /^\d{4}-/.test(text) ? (text.includes('T') ? 'timestamp' : 'date') : 'text', text };
  }
  if (type !== 'n') {
    const text = type === 's' ? book.texts[Number(raw)] : raw;
    if (text === undefined) throw new Error('a cell names a text that the workbook lacks');
    return text === '' ? EMPTY : { kind: 'text', text };
  }
  const number = Number(raw);
  if (Number.isNaN(number)) return { kind: 'text', text: raw };
  const shown = book.shown[Number(style)] ?? 'number';
  const moment = shown === 'number' || shown === 'padded' ? undefined : momentOf(number, shown, book.from1904);
  // Excel stores 0.1 as 0.10000000000000001. Whole numbers keep every digit that they were written with.
  const text = /^-?\d+$/.test(raw) ? raw : String(number).replace('.', options.decimal);
  return moment ?? { kind: shown === 'padded' ? shown : 'number', text };
}
