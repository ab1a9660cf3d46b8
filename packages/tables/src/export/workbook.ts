/** Writes a workbook as a stream: its cells hold their own text, so that nothing has to be kept until the end. */
import { type PassThrough, Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import yazl from 'yazl';
import { counted, type Field, getOwn, type Row } from '#base';
import { InvalidJobError } from '#schema';
import { textLength } from '../cells.ts';
import { columnLetters } from '../xlsx/addresses.ts';
import type { Changes } from './changes.ts';
import { cellWriter, textCell } from './sheet-cells.ts';
import { frameOf, MAIN, XML } from './workbook-frame.ts';

const SHEET = { rows: 1_048_576, columns: 16_384 };
const WIDTH = { least: 10, most: 60, sampleRows: 50 };
/** With a fixed time, the same rows give the same file. */
const ENTRY = { mtime: new Date(2000, 0, 1), forceDosTimestamp: true, compressionLevel: 3 };

export async function* workbookChunks(
  pages: AsyncIterable<Row[]>,
  fields: readonly Field[],
  changes: Changes,
  sheetRows = SHEET.rows,
): AsyncGenerator<Uint8Array> {
  if (fields.length > SHEET.columns) {
    const message = `${counted(fields.length, 'column')} are over Excel's limit of 16,384. Choose some, or don't flatten them.`;
    throw new InvalidJobError({ path: 'columns', message });
  }
  const zip = new yazl.ZipFile();
  const output = zip.outputStream as PassThrough;
  const rows = new RowFeed(pages);
  let sheet: Readable | undefined;
  async function addParts(): Promise<void> {
    let sheets = 0;
    do {
      sheet = Readable.from(sheetXml(rows, fields, changes, sheetRows), { objectMode: false });
      zip.addReadStream(sheet, `xl/worksheets/sheet${++sheets}.xml`, ENTRY);
      await finished(sheet);
    } while ((await rows.peek()).length > 0);
    if (sheets > 1) {
      changes.tell(
        'several_sheets',
        null,
        `A sheet holds ${counted(sheetRows, 'row')}, so the rows go on over ${sheets} sheets.`,
        sheets,
      );
    }
    for (const [path, xml] of Object.entries(frameOf(sheets))) zip.addBuffer(Buffer.from(XML + xml), path, ENTRY);
    zip.end();
  }
  zip.on('error', (error: Error) => output.destroy(error));
  addParts().catch((error: unknown) => output.destroy(error as Error));
  try {
    yield* output;
  } finally {
    sheet?.destroy();
    await rows.close();
  }
}

/** Pages of rows, of which a sheet may take only a part. */
class RowFeed {
  taken = 0;
  readonly #pages: AsyncIterator<Row[]>;
  #waiting: Row[] = [];

  constructor(pages: AsyncIterable<Row[]>) {
    this.#pages = pages[Symbol.asyncIterator]();
  }

  /** Empty only at the end. */
  async peek(): Promise<Row[]> {
    while (this.#waiting.length === 0) {
      const next = await this.#pages.next();
      if (next.done) break;
      this.#waiting = next.value;
    }
    return this.#waiting;
  }

  async take(most: number): Promise<Row[]> {
    const rows = (await this.peek()).slice(0, most);
    this.#waiting = this.#waiting.slice(most);
    this.taken += rows.length;
    return rows;
  }

  async close(): Promise<void> {
    await this.#pages.return?.();
  }
}

async function* sheetXml(
  feed: RowFeed,
  fields: readonly Field[],
  changes: Changes,
  mostRows: number,
): AsyncGenerator<string> {
  const columns = fields.map((field, at) => ({
    name: field.name,
    letters: columnLetters(at),
    write: cellWriter(field, changes),
  }));
  const sample = (await feed.peek()).slice(0, WIDTH.sampleRows);
  const widths = columns.map(({ name }, at) => {
    const longest = Math.max(
      WIDTH.least,
      name.length + 2,
      ...sample.map((row) => textLength(getOwn(row, name) ?? null)),
    );
    return `<col min="${at + 1}" max="${at + 1}" width="${Math.min(longest, WIDTH.most) + 2}" customWidth="1"/>`;
  });
  const frozen =
    '<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>';
  const header = columns.map(({ name, letters }) => `<c r="${letters}1"${textCell(name, 'header')}`);
  yield `${XML}<worksheet ${MAIN}>${frozen}${widths.length > 0 ? `<cols>${widths.join('')}</cols>` : ''}<sheetData><row r="1">${header.join('')}</row>`;
  const before = feed.taken;
  let number = 1;
  for (let rows = await feed.take(mostRows - 1); rows.length > 0; rows = await feed.take(mostRows - number)) {
    let xml = '';
    for (const row of rows) {
      xml += `<row r="${++number}">`;
      for (const { name, letters, write } of columns) {
        const value = getOwn(row, name) ?? null;
        if (value !== null) xml += `<c r="${letters}${number}"${write(value, before + number)}`;
      }
      xml += '</row>';
    }
    yield xml;
  }
  const filter = columns.length > 0 ? `<autoFilter ref="A1:${columns.at(-1)?.letters}${number}"/>` : '';
  yield `</sheetData>${filter}</worksheet>`;
}
