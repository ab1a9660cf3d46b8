import { counted, messageOf, suggest } from '#base';
import { FanmillError } from '#schema';
import { PAGE, textLength } from '../cells.ts';
import { badSeed, type Format, type Position, type SeedFile, type Settings } from '../format.ts';
import { type Header, likelyHeader, namesWanted, SAMPLE_ROWS } from '../grid/header.ts';
import { gridReader, gridSurveyor } from '../grid/rows.ts';
import { checkUnpacked } from '../xlsx/archive.ts';
import { type Book, openBook } from '../xlsx/book.ts';
import { mergedHeader, mergeFiller } from '../xlsx/merges.ts';
import { type Outline, outlineOf } from '../xlsx/outline.ts';
import { type SheetOptions, type SheetRow, sheetRows } from '../xlsx/sheet-rows.ts';
import { settleSheet, storedCounter } from '../xlsx/stored-types.ts';

interface SheetLayout extends SheetOptions {
  /** The sheet's part in the workbook. */
  path: string;
  header: Header;
}

/** Rows are read as a full rectangle, at this many bytes a cell. */
const CELL_BYTES = 8;

/** Detection and both passes need a workbook's texts, so they are kept for as long as its file is in use. */
const books = new WeakMap<SeedFile, Promise<Book>>();
const outlines = new WeakMap<Book, Outline>();

/** A position's offset counts the rows that are not blank. */
export const format: Format<SheetLayout> = {
  options: ['sheet', 'header_row', 'decimal', 'text_columns'],

  detect: (file, settings) =>
    detect(file, settings).catch((error: unknown) => {
      throw unreadable(file, error);
    }),

  async *survey(file, layout, table, _settings, from) {
    // A number in a workbook is never written with a comma, so such a cell is as doubtful as in a comma-separated file.
    const survey = gridSurveyor(file, layout.header, table, ',');
    const countStored = storedCounter(layout.header, table);
    for await (const { records, end } of pages(file, layout, from)) {
      const rows = survey(records) as SheetRow[];
      rows.forEach(countStored);
      yield { count: rows.length, end, rowNumbers: rows.map(({ line }) => line) };
    }
  },

  settle: settleSheet,

  async *read(file, layout, columns, from) {
    const read = gridReader(layout.header, columns);
    for await (const { records, start } of pages(file, layout, from)) yield { rows: read(records), start };
  },
};

async function detect(file: SeedFile, settings: Settings): Promise<SheetLayout> {
  if (file.size === 0) throw badSeed(file.name, 'The file is empty.');
  const book = await bookOf(file);
  const path = await chooseSheet(file, book, settings);
  const outline = await outlineFor(file, book, path);
  noteOutline(file, outline, settings);
  const rows = await firstRows(book, path, outline.width, settings);
  const header = mergedHeader(file, outline.merges, rows, settings);
  const { decimal = '.' } = settings.options;
  if (decimal === ',') settings.revise();
  return { path, header, width: header.names.length, decimal };
}

function noteOutline({ name }: SeedFile, { errors, hiddenRows }: Outline, { note }: Settings): void {
  if (errors.count > 0) {
    const where = `${counted(errors.count, 'cell')}, in ${[...errors.columns].slice(0, 10).join(', ')}`;
    note(`${name}: cells that show an error, such as #N/A, are read as empty (${where}).`);
  }
  if (hiddenRows > 0)
    note(`${name}: hidden rows are read too (${counted(hiddenRows, 'row')}). Delete those to leave out.`);
}

async function firstRows(book: Book, path: string, least: number, { options }: Settings): Promise<SheetRow[]> {
  let rows: SheetRow[] = [];
  for await (const more of sheetRows(book, path, { width: least, decimal: '.' })) {
    rows = rows.concat(more.filter(({ line }) => line >= (options.header_row ?? 1))).slice(0, SAMPLE_ROWS);
    if (rows.length === SAMPLE_ROWS) break;
  }
  const width = Math.max(0, ...rows.map(({ value }) => value.length));
  for (const { value } of rows) while (value.length < width) value.push('');
  return rows;
}

async function* pages(
  file: SeedFile,
  layout: SheetLayout,
  from: Position = { offset: 0, line: 1 },
): AsyncGenerator<{ records: SheetRow[]; start: Position; end: Position }> {
  let page = { records: [] as SheetRow[], start: from, end: from };
  let [offset, characters] = [0, 0];
  try {
    const book = await bookOf(file);
    const fillMerges = mergeFiller((await outlineFor(file, book, layout.path)).merges, layout.header);
    for await (const rows of sheetRows(book, layout.path, layout)) {
      for (const row of rows) {
        fillMerges(row);
        if (++offset <= from.offset) continue;
        page.end = { offset, line: row.line + 1 };
        characters += textLength(row.value);
        if (page.records.push(row) < PAGE.rows && characters < PAGE.characters) continue;
        yield page;
        [page, characters] = [{ records: [], start: page.end, end: page.end }, 0];
      }
    }
  } catch (error) {
    throw unreadable(file, error);
  }
  if (page.records.length > 0) yield page;
}

async function chooseSheet(file: SeedFile, book: Book, settings: Settings): Promise<string> {
  const { sheet } = settings.options;
  if (sheet !== undefined) {
    const path = book.sheets.get(sheet);
    if (path) return path;
    const hint = suggest(sheet, book.sheets.keys());
    throw badSeed(file.name, `read_options.sheet names "${sheet}", which is not in the workbook.${hint}`);
  }
  const filled: { name: string; path: string; rank: number }[] = [];
  for (const [name, path] of book.sheets) {
    const rows = await firstRows(book, path, 0, settings);
    const header = likelyHeader(rows, settings);
    const isTable = header !== undefined && header !== rows.at(-1) && header.value.filter(Boolean).length > 1;
    // A sheet with the job's columns beats any other table, and a table beats a cover note.
    const rank = 2 * (header ? namesWanted(header, settings.wanted) : 0) + Number(isTable);
    if (rows.length > 0) filled.push({ name, path, rank });
  }
  const [best, rival] = filled.toSorted((a, b) => b.rank - a.rank);
  if (!best)
    throw badSeed(file.name, `The workbook is empty${settings.options.header_row ? ' from header_row on' : ''}.`);
  const names = filled.map(({ name }) => `"${name}"`).join(', ');
  if (rival?.rank === best.rank)
    throw badSeed(
      file.name,
      `The workbook has several sheets with data: ${names}. Set read_options.sheet to the one to read.`,
    );
  if (rival)
    settings.note(
      `${file.name}: of the sheets ${names}, only "${best.name}" is read. read_options.sheet chooses another.`,
    );
  return best.path;
}

function bookOf(file: SeedFile): Promise<Book> {
  let book = books.get(file);
  if (!book) books.set(file, (book = openBook(file)));
  return book;
}

/** Only one sheet of a workbook is ever read. */
async function outlineFor(file: SeedFile, book: Book, path: string): Promise<Outline> {
  const outline = outlines.get(book) ?? (await outlineOf(book, path));
  checkUnpacked(file, outline.height * outline.width * CELL_BYTES);
  outlines.set(book, outline);
  return outline;
}

function unreadable(file: SeedFile, error: unknown): unknown {
  if (error instanceof FanmillError) return error;
  return badSeed(
    file.name,
    `The file can't be read as an .xlsx workbook (${messageOf(error)}). Save it again as .xlsx or CSV.`,
  );
}
