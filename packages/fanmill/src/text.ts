import { isAbsolute, relative } from 'node:path';
import stringWidth from 'fast-string-width';
import { asText, counted, sum } from '#base';
import type { Result } from '#schema';

/** Control characters but the line feed and tab, and the marks that reorder text. */
const UNSAFE = /(?![\n\t])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Text from a job or a cell, with all that a terminal would obey spelt out. JSON stays JSON of the same value. */
export function safe(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Any value as one safe line of at most `limit` characters. */
export function oneLine(value: unknown, limit = Infinity): string {
  return safe(shorten(asText(value), limit))
    .replaceAll('\n', '\\n')
    .replaceAll('\t', '\\t');
}

export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** The terminal columns that a line takes. */
export function widthOf(text: string): number {
  return stringWidth(text);
}

export function padded(text: string, width: number): string {
  return text + ' '.repeat(Math.max(0, width - widthOf(text)));
}

/** Aligns cells that are already safe. A number is grouped by thousands, and its column is aligned right. */
export function table(rows: (string | number)[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => (typeof cell === 'number' ? grouped(cell) : cell)));
  const columns = (cells[0] ?? []).map((_, index) => ({
    width: cells.reduce((widest, row) => Math.max(widest, widthOf(row[index] ?? '')), 0),
    isNumeric: rows.some((row) => typeof row[index] === 'number'),
  }));
  return cells.map((row) =>
    columns
      .map(({ width, isNumeric }, index) => {
        const cell = row[index] ?? '';
        return isNumeric ? padded('', width - widthOf(cell)) + cell : padded(cell, width);
      })
      .join('  ')
      .trimEnd(),
  );
}

export function indented(lines: string[], margin = '  '): string[] {
  return lines.map((line) => margin + line);
}

export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** A workflow's counts are its last stage's, which alone would hide the rows that never got there. */
export function rowsProduced({ counts, stages }: Result, when = ''): string {
  const lost = sum(stages.slice(0, -1), (stage) => stage.counts.failed + stage.counts.rejected);
  const earlier = lost > 0 ? `, after ${grouped(lost)} lost in earlier stages` : '';
  return `${grouped(counts.produced)} of ${counted(counts.requested, 'row')} produced${when}${earlier}`;
}

export function dollars(amount: number): string {
  return amount >= 1000 ? `$${grouped(amount)}` : `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

export function duration(seconds: number): string {
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const [large, small, units] =
    whole < 3600 ? [whole / 60, whole % 60, 'ms'] : [whole / 3600, (whole % 3600) / 60, 'hm'];
  return `${Math.floor(large)}${units[0]}${String(Math.floor(small)).padStart(2, '0')}${units[1]}`;
}

/** A path from the working directory, if it lies below it. */
export function fromHere(location: string): string {
  const path = isAbsolute(location) ? relative('.', location) : location;
  if (path.startsWith('..')) return location;
  return path.startsWith('-') ? `./${path}` : path || '.';
}
