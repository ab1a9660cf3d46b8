import readWorkbook from 'read-excel-file/node';
import { messageOf, suggest } from '#base';
import { FanmillError } from '#schema';
import { PAGE } from '../cells.ts';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type Format, type Position, type SeedFile, type Settings } from '../format.ts';
import {
  findHeader,
  type GridRow,
  type Header,
  isBlank,
  likelyHeader,
  namesWanted,
  SAMPLE_ROWS,
} from '../grid/header.ts';
import { gridReader, gridSurveyor } from '../grid/rows.ts';
import { settleGrid } from '../grid/types.ts';
import type { RecordPage } from '../text/scan.ts';
import { checkUnpacked, measureWorkbook } from './workbook-size.ts';

interface Workbook {
  /** The rows that are not blank, with their cells as a CSV export would write them. */
  sheets: Map<string, GridRow[]>;
  hasErrorCells: boolean;
}

/** Detection and both passes need the whole workbook, so it is kept for as long as its file is in use. */
const workbooks = new WeakMap<SeedFile, Promise<Workbook>>();

export const format: Format<{ sheet: string; header: Header }> = {
  options: ['sheet', 'header_row', 'decimal', 'text_columns'],

  async detect(file, settings) {
    const { sheets, hasErrorCells } = await load(file);
    const sheet = chooseSheet(file, sheets, settings);
    if (hasErrorCells) settings.note(`${file.name}: cells that show an error, such as #N/A, are read as empty.`);
    return { sheet, header: findHeader(file, firstRows(sheets.get(sheet) ?? [], settings), settings) };
  },

  async *survey(file, { sheet, header }, table, _settings, from) {
    // A number in a workbook is never written with a comma, so such a cell is as doubtful as in a comma-separated file.
    const survey = gridSurveyor(file, header, table, true);
    for await (const { records, end } of pages(file, sheet, from)) yield { count: survey(records), end };
  },

  settle: settleGrid,

  async *read(file, { sheet, header }, columns, from) {
    const read = gridReader(header, columns);
    for await (const { records, start } of pages(file, sheet, from)) yield { rows: read(records), start };
  },
};

function firstRows(rows: GridRow[], { options }: Settings): GridRow[] {
  return rows.filter(({ line }) => line >= (options.header_row ?? 1)).slice(0, SAMPLE_ROWS);
}

async function* pages(file: SeedFile, sheet: string, from?: Position): AsyncGenerator<RecordPage<string[]>> {
  const rows = (await load(file)).sheets.get(sheet) ?? [];
  const position = (offset: number): Position => ({ offset, line: rows[offset]?.line ?? 0 });
  for (let at = from?.offset ?? 0; at < rows.length; at += PAGE.rows) {
    yield { records: rows.slice(at, at + PAGE.rows), start: position(at), end: position(at + PAGE.rows) };
  }
}

function chooseSheet(file: SeedFile, sheets: Workbook['sheets'], settings: Settings): string {
  const { sheet } = settings.options;
  if (sheet !== undefined) {
    if (sheets.has(sheet)) return sheet;
    throw badSeed(
      file.name,
      `read_options.sheet names "${sheet}", which is not in the workbook.${suggest(sheet, sheets.keys())}`,
    );
  }
  const filled = [...sheets]
    .filter(([, rows]) => rows.length > 0)
    .map(([name, rows]) => {
      const header = likelyHeader(firstRows(rows, settings), settings);
      const isTable = header !== undefined && header !== rows.at(-1) && header.value.filter(Boolean).length > 1;
      // A sheet with the job's columns beats any other table, and a table beats a cover note.
      return { name, rank: 2 * (header ? namesWanted(header, settings.wanted) : 0) + Number(isTable) };
    });
  const [best, rival] = filled.toSorted((a, b) => b.rank - a.rank);
  if (!best) throw badSeed(file.name, 'The workbook is empty.');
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
  return best.name;
}

function load(file: SeedFile): Promise<Workbook> {
  let workbook = workbooks.get(file);
  if (!workbook) workbooks.set(file, (workbook = unpack(file)));
  return workbook;
}

async function unpack(file: SeedFile): Promise<Workbook> {
  checkUnpacked(file, file.size);
  const zip = await bytesOf(file);
  try {
    const { hasErrorCells } = await measureWorkbook(file, zip);
    const sheets = (await readWorkbook(zip, { trim: false, parseNumber: numberText })).map(({ sheet, data }) => {
      const rows = data.map((cells, index) => ({ line: index + 1, value: cells.map(cellText) }));
      return [sheet, rows.filter(({ value }) => !isBlank(value))] as const;
    });
    return { sheets: new Map(sheets), hasErrorCells };
  } catch (error) {
    if (error instanceof FanmillError) throw error;
    throw badSeed(
      file.name,
      `The file can't be read as an .xlsx workbook (${messageOf(error)}). Save it again as .xlsx or CSV.`,
    );
  }
}

/** Excel stores 0.1 as 0.10000000000000001. Whole numbers keep every digit that they were written with. */
function numberText(stored: string): string {
  return /^-?\d+$/.test(stored) ? stored : String(Number(stored));
}

function cellText(cell: unknown): string {
  if (!(cell instanceof Date)) return cell === null ? '' : String(cell as string | boolean);
  // Days are stored as floats, and the library rounds a whole second down to the millisecond before it.
  const milliseconds = cell.getTime() + (cell.getUTCMilliseconds() === 999 ? 1 : 0);
  // A time of day is stored as a moment of day zero.
  return new Date(milliseconds)
    .toISOString()
    .replace(/^1899-12-30T|(?<!^1899-12-30)T00:00:00\.000Z$|(?:\.000)?Z$/g, '');
}
