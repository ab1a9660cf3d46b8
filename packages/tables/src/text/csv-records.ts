import { CR, countLineEnds, LF, Malformed, type Numbered, QUOTE, type TakeRecord, type Window } from './scan.ts';

export interface Dialect {
  /** Empty for a file of one column. */
  delimiter: string;
  /** A space follows every delimiter, and is part of it. */
  spaced: boolean;
}

const SPACE = 32;

/** Our own scanner, as it is about six times as fast as csv-parse with offsets (46-123 MB/s against 5-16). */
export function csvRecords({ delimiter, spaced }: Dialect): TakeRecord<string[]> {
  const separator = delimiter === '' ? LF : delimiter.charCodeAt(0);
  return (window) => {
    skipEmptyLines(window);
    return window.at < window.text.length ? takeRecord(window, separator, spaced) : undefined;
  };
}

function skipEmptyLines(window: Window): void {
  for (let next = pastLineEnd(window, window.at); next > window.at; next = pastLineEnd(window, next)) {
    window.at = next;
    window.line++;
  }
}

/** Stays put where no line ends, or where a CR may yet be followed by its LF. */
function pastLineEnd({ text, final }: Window, at: number): number {
  if (at >= text.length) return at;
  const code = text.charCodeAt(at);
  if (code === LF) return at + 1;
  if (code !== CR) return at;
  if (at + 1 === text.length) return final ? at + 1 : at;
  return text.charCodeAt(at + 1) === LF ? at + 2 : at + 1;
}

function takeRecord(window: Window, separator: number, spaced: boolean): Numbered<string[]> | undefined {
  const { text, line } = window;
  const cells: string[] = [];
  let lastLine = line;
  let at = window.at;
  for (;;) {
    if (at < text.length && text.charCodeAt(at) === QUOTE) {
      const cell = quotedCell(window, at, separator, lastLine);
      if (!cell) return undefined;
      cells.push(cell.text);
      lastLine += countLineEnds(cell.text);
      at = cell.end;
    } else {
      cells.push(text.slice(at, (at = cellEnd(text, at, separator))));
    }
    if (at === text.length || separator === LF || text.charCodeAt(at) !== separator) break;
    at += spaced && text.charCodeAt(at + 1) === SPACE ? 2 : 1;
  }
  const next = pastLineEnd(window, at);
  if (next === at && !window.final) return undefined;
  window.at = next;
  window.line = lastLine + 1;
  return { line, value: cells, extraLines: lastLine - line };
}

function cellEnd(text: string, from: number, separator: number): number {
  let at = from;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === separator || code === LF || code === CR) break;
  }
  return at;
}

function quotedCell(
  window: Window,
  open: number,
  separator: number,
  line: number,
): { text: string; end: number } | undefined {
  const { text, final } = window;
  let close = text.indexOf('"', open + 1);
  let escaped = false;
  for (; close >= 0 && text.charCodeAt(close + 1) === QUOTE; close = text.indexOf('"', close + 2)) escaped = true;
  if (close < 0) {
    if (!final) return undefined;
    throw new Malformed(
      line,
      'A quote opens here and is never closed. Close it, or write a quote inside a quoted cell twice ("").',
    );
  }
  const end = cellEnd(text, close + 1, separator);
  if (end === text.length && !final) return undefined;
  if (end === close + 1 || text.slice(close + 1, end).trim() === '') {
    const inside = text.slice(open + 1, close);
    return { text: escaped ? inside.replaceAll('""', '"') : inside, end };
  }
  // `"Hello" she said` was never quoted, and can be read in only one way.
  if (cellEnd(text, open, separator) === end) return { text: text.slice(open, end), end };
  throw new Malformed(
    line,
    'A quoted cell that begins here has text after its closing quote. Close the cell, or write a quote inside it twice ("").',
  );
}
