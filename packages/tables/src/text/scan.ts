import { LIMITS } from '#schema';
import { mebibytes, PAGE } from '../cells.ts';
import { badLine, type Position, type SeedFile } from '../format.ts';
import { offsetOf, type TextLayout, textBlocks, Undecodable } from './decode.ts';

export const LF = 10;
export const CR = 13;
export const QUOTE = 34;

/** The text in hand, and how far it has been read. */
export interface Window {
  text: string;
  at: number;
  line: number;
  /** No more text follows. */
  final: boolean;
}

export interface Numbered<T> {
  line: number;
  value: T;
  /** Line ends inside the record. */
  extraLines?: number;
}

/** Takes the next record and moves the window past it. Undefined when the window holds no whole record. */
export type TakeRecord<T> = (window: Window) => Numbered<T> | undefined;

export interface RecordPage<T> {
  records: Numbered<T>[];
  start: Position;
  end: Position;
}

/** Text that breaks its format's rules. */
export class Malformed extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

const SAMPLE_CHARACTERS = 2 ** 17;
const RECORD_CHARACTERS = 3 * LIMITS.cellBytes;

export function countLineEnds(text: string): number {
  return text.includes('\n') || text.includes('\r') ? (text.match(/\r\n?|\n/g)?.length ?? 0) : 0;
}

/** Streams a text file as pages of records, holding one block or one record at a time. */
export async function* scan<T>(
  file: SeedFile,
  layout: TextLayout,
  take: TakeRecord<T>,
  from: Position = layout.start,
): AsyncGenerator<RecordPage<T>> {
  const window: Window = { text: '', at: 0, line: from.line, final: false };
  let page: RecordPage<T> = { records: [], start: from, end: from };
  let offset = from.offset;
  let characters = 0;
  const dropRead = (): void => {
    offset += offsetOf(window.text.slice(0, window.at), layout.encoding);
    characters += window.at;
    window.text = window.text.slice(window.at);
    window.at = 0;
  };
  const turnPage = (): RecordPage<T> => {
    dropRead();
    const full = { ...page, end: { offset, line: window.line } };
    [page, characters] = [{ records: [], start: full.end, end: full.end }, 0];
    return full;
  };
  function* drain(): Generator<RecordPage<T>> {
    for (let record = take(window); record; record = take(window)) {
      if (page.records.push(record) === PAGE.rows || characters + window.at >= PAGE.characters) yield turnPage();
    }
    dropRead();
    if (window.text.length <= RECORD_CHARACTERS) return;
    throw new Malformed(
      window.line,
      `The row is larger than the limit of ${mebibytes(RECORD_CHARACTERS)}. Look for an unclosed quote or bracket.`,
    );
  }

  try {
    let unfinished = 0;
    for await (const block of textBlocks(file, layout, from.offset)) {
      window.text += block;
      // A long record is scanned again only once the text has doubled, which keeps the whole scan linear.
      if (window.text.length < Math.min(2 * unfinished, RECORD_CHARACTERS)) continue;
      yield* drain();
      unfinished = window.text.length;
    }
    window.final = true;
    yield* drain();
    if (page.records.length > 0) yield turnPage();
  } catch (error) {
    throw located(error, file, window);
  }
}

function located(error: unknown, file: SeedFile, window: Pick<Window, 'text' | 'line'>): unknown {
  if (error instanceof Malformed) return badLine(file, error.line, error.message);
  if (!(error instanceof Undecodable)) return error;
  return badLine(file, window.line + countLineEnds(window.text + error.before), error.message);
}

/** The beginning of a text file, to detect its dialect by. */
export async function sample(file: SeedFile, layout: TextLayout): Promise<Window> {
  const window: Window = { text: '', at: 0, line: 1, final: true };
  try {
    for await (const block of textBlocks(file, layout, layout.start.offset)) {
      if (window.text.length > SAMPLE_CHARACTERS) return { ...window, final: false };
      window.text += block;
    }
    return window;
  } catch (error) {
    throw located(error, file, window);
  }
}
