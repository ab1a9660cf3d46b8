import { type Field, getOwn, type Row, stringifyJson, type Value } from '#base';
import { parquetChunks } from './parts.ts';

export type ExportFormat = 'jsonl' | 'csv' | 'parquet';

/** What a spreadsheet would run. A signed number is not among it. */
const FORMULA = /^(?![+-](?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?$|[+-]$)(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
/** Semicolons and tabs too, since spreadsheets in many locales split on them. */
const NEEDS_QUOTES = /[",;\t\r\n]|^\s|\s$/;

export async function* exportRows(
  pages: AsyncIterable<Row[]>,
  fields: readonly Field[],
  format: ExportFormat,
): AsyncGenerator<Uint8Array | string> {
  if (format === 'parquet') return yield* parquetChunks(pages, fields);
  if (format === 'csv') yield csvLine(fields.map(({ name }) => csvText(name)));
  const lineOf = format === 'csv' ? csvRow(fields) : jsonRow(fields);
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

function csvRow(fields: readonly Field[]): (row: Row) => string {
  return (row) => csvLine(fields.map(({ name }) => csvCell(getOwn(row, name) ?? null)));
}

function csvLine(cells: string[]): string {
  return `${cells.join(',') || '""'}\n`;
}

function csvCell(value: Value): string {
  if (value === null) return '';
  if (typeof value === 'string') return csvText(value) || '""';
  return typeof value === 'number' ? String(value) : quoted(strictJson(value));
}

function csvText(text: string): string {
  return quoted(FORMULA.test(text) ? `'${text}` : text);
}

function quoted(text: string): string {
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
