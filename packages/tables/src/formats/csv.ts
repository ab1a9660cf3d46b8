import { badSeed, type Format, type SeedFile, type Settings } from '../format.ts';
import { detectDialect } from '../grid/dialect.ts';
import { findHeader, type GridRow, type Header, isBlank, SAMPLE_ROWS } from '../grid/header.ts';
import { gridReader, gridSurveyor } from '../grid/rows.ts';
import { settleGrid } from '../grid/types.ts';
import { csvRecords, type Dialect } from '../text/csv-records.ts';
import { detectText, noteGuessedEncoding, offsetOf, type TextLayout } from '../text/decode.ts';
import { sample, scan } from '../text/scan.ts';

interface CsvLayout extends TextLayout, Dialect {
  header: Header;
  /** Lines so far that are no row of a spreadsheet: the preamble, and those inside cells. */
  linesOver: number;
}

/** The first line by which Excel is told the delimiter. */
const PREAMBLE = /^"?sep=([^\r\n])"?(?:\r\n?|\n)/i;

/** An export may pad a cell with a zero byte, but binary files and UTF-32 are full of them. */
const MOST_ZEROS = 8;

export const format: Format<CsvLayout> = {
  options: ['delimiter', 'encoding', 'decimal', 'header_row', 'text_columns'],

  async detect(file, settings) {
    const text = await detectText(file, settings);
    const window = await sample(file, text);
    if (window.text.slice(0, 400).split('\0').length > MOST_ZEROS) {
      throw badSeed(
        file.name,
        'The file is not text. Save it as CSV in UTF-8, or set read_options.format or read_options.encoding.',
      );
    }
    const [preamble, stated] = PREAMBLE.exec(window.text) ?? [];
    if (preamble) {
      text.start = { offset: text.start.offset + offsetOf(preamble, text.encoding), line: 2 };
      Object.assign(window, { at: preamble.length, line: 2 });
    }
    const layout = { ...text, ...detectDialect(file, window, settings, settings.options.delimiter ?? stated) };
    return {
      ...layout,
      linesOver: text.start.line - 1,
      header: findHeader(file, await firstRows(file, layout, settings), settings),
    };
  },

  async *survey(file, layout, table, settings, from) {
    const survey = gridSurveyor(file, layout.header, table, layout.delimiter);
    for await (const { records, end } of scan(file, layout, csvRecords(layout), from)) {
      const rows = survey(records);
      yield { count: rows.length, end, rowNumbers: rowNumbers(records, rows, layout) };
    }
    noteGuessedEncoding(file, layout, settings);
  },

  settle: settleGrid,

  async *read(file, layout, columns, from) {
    const read = gridReader(layout.header, columns);
    for await (const { records, start } of scan(file, layout, csvRecords(layout), from)) {
      yield { rows: read(records), start };
    }
  },
};

function rowNumbers(records: GridRow[], rows: GridRow[], layout: CsvLayout): number[] {
  const numbers: number[] = [];
  for (const record of records) {
    if (record === rows[numbers.length]) numbers.push(record.line - layout.linesOver);
    layout.linesOver += record.extraLines ?? 0;
  }
  return numbers;
}

async function firstRows(file: SeedFile, layout: TextLayout & Dialect, { options }: Settings): Promise<GridRow[]> {
  for await (const { records } of scan(file, layout, csvRecords(layout))) {
    const rows = records.filter(({ line, value }) => line >= (options.header_row ?? 1) && !isBlank(value));
    if (rows.length > 0) return rows.slice(0, SAMPLE_ROWS);
  }
  return [];
}
