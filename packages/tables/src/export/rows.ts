import { type Field, getOwn, type Row, stringifyJson, type Value } from '#base';
import { parquetChunks } from '../parquet/parts.ts';
import { Changes } from './changes.ts';

export type ExportFormat = 'jsonl' | 'csv' | 'parquet' | 'xlsx';

export interface WriteOptions {
  /** Leaves CSV text that a spreadsheet would run as it is. */
  raw?: boolean | undefined;
  changes?: Changes;
}

/** What a spreadsheet would run. A signed number is not among it. */
const FORMULA = /^(?![+-](?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?$|[+-]$)(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
/** Semicolons and tabs too, since spreadsheets in many locales split on them. */
const NEEDS_QUOTES = /[",;\t\r\n]|^\s|\s$/;

export async function* exportRows(
  pages: AsyncIterable<Row[]>,
  fields: readonly Field[],
  format: ExportFormat,
  { raw = false, changes = new Changes() }: WriteOptions = {},
): AsyncGenerator<Uint8Array | string> {
  if (format === 'parquet') return yield* parquetChunks(pages, fields);
  if (format === 'xlsx') return yield* (await import('./workbook.ts')).workbookChunks(pages, fields, changes);
  const lineOf = format === 'csv' ? csvRow(fields, raw ? null : changes) : jsonRow(fields);
  if (format === 'csv') yield lineOf(Object.fromEntries(fields.map(({ name }) => [name, name])));
  for await (const rows of pages) if (rows.length > 0) yield rows.map(lineOf).join('');
}

/** Written member by member, since an object would move a column named `2024` to the front. */
function jsonRow(fields: readonly Field[]): (row: Row) => string {
  const members = fields.map(({ name }) => ({ name, key: `${JSON.stringify(name)}:` }));
  return (row) => `{${members.map(({ name, key }) => key + strictJson(getOwn(row, name))).join(',')}}\n`;
}

function strictJson(value: Value | undefined): string {
  return stringifyJson(value, { strict: true });
}

/** Formulas are guarded if there is a place to count them. */
function csvRow(fields: readonly Field[], guarded: Changes | null): (row: Row) => string {
  let number = 0;
  const cellOf = (name: string, value: Value): string => {
    if (value === null) return '';
    if (typeof value !== 'string') return typeof value === 'number' ? String(value) : quoted(strictJson(value));
    if (!guarded || !FORMULA.test(value)) return quoted(value) || '""';
    guarded.add('guarded', name, number);
    return quoted(`'${value}`);
  };
  return (row) => {
    number++;
    return `${fields.map(({ name }) => cellOf(name, getOwn(row, name) ?? null)).join(',') || '""'}\n`;
  };
}

function quoted(text: string): string {
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
