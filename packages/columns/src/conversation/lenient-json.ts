import { isDeepStrictEqual } from 'node:util';
import { getOwn, parseNumber, type Row, setOwn, type Value } from '#base';
import { LIMITS } from '#schema';
import { readString } from './json-escapes.ts';

export type JsonFault = 'broken' | 'cut_off' | 'too_deep' | 'unclear_backslashes';

/** `end` is the offset after the value, or the one at which reading failed. */
export type ReadJson = { end: number } & ({ value: Value; fault?: undefined } | { fault: JsonFault });

const SPACE = /(?:\s+|\/\/.*|\/\*[^]*?(?:\*\/|$))*/y;
const NUMBER = /(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|NaN|-?Infinity)(?![\w.])/y;
const WORD = /[\p{L}\p{N}_$]+/uy;
/** All that is left of a reply that stopped in the middle of a value. */
const LAST_SCRAP = /[\w.+-]*\s*(?:$|(?<=\n *)(?:```|~~~))/y;
const CONSTANTS: Record<string, Value> = { true: true, false: false, null: null, True: true, False: false, None: null };
const CLOSING_QUOTES: Record<string, string> = { '"': '"', "'": "'", '“': '”' };

/**
 * Reads the JSON value that begins at `start`. It forgives the slips that have only one meaning: comments, a trailing
 * comma, a missing one between lines, other quotes, bare keys, Python's constants and raw line breaks in a string.
 */
export function readJsonAt(text: string, start: number): ReadJson {
  const reader = new Reader(text, start);
  try {
    const value = reader.value(0);
    return reader.hasMixedBackslashes ? { fault: 'unclear_backslashes', end: reader.at } : { value, end: reader.at };
  } catch (error) {
    if (error instanceof Unreadable) return { fault: error.fault, end: reader.at };
    throw error;
  }
}

class Unreadable extends Error {
  readonly fault: JsonFault;

  constructor(fault: JsonFault) {
    super(fault);
    this.fault = fault;
  }
}

/** Prose is tried at each of its brackets, and making an error's stack takes longer than the try. */
const BROKEN = new Unreadable('broken');

class Reader {
  at: number;
  readonly #text: string;
  #sawVerbatim = false;
  #sawDoubtful = false;

  constructor(text: string, start: number) {
    this.#text = text;
    this.at = start;
  }

  /** One string left its backslashes single, so another's `\new` may not be a line break. */
  get hasMixedBackslashes(): boolean {
    return this.#sawVerbatim && this.#sawDoubtful;
  }

  value(depth: number): Value {
    this.#match(SPACE);
    const first = this.#text.charAt(this.at);
    if (first === '{' || first === '[') {
      if (depth === LIMITS.nesting) throw new Unreadable('too_deep');
      return first === '{' ? this.#object(depth + 1) : this.#list(depth + 1);
    }
    if (first in CLOSING_QUOTES) return this.#string();
    const number = this.#match(NUMBER);
    if (number) return parseNumber(number);
    const start = this.at;
    const constant = getOwn(CONSTANTS, this.#match(WORD));
    if (constant !== undefined) return constant;
    this.at = start;
    throw this.#unexpected();
  }

  #list(depth: number): Value[] {
    const items: Value[] = [];
    this.#members(']', () => items.push(this.value(depth)));
    return items;
  }

  #object(depth: number): Row {
    const object: Row = {};
    this.#members('}', () => {
      const isQuoted = this.#text.charAt(this.at) in CLOSING_QUOTES;
      const key = isQuoted ? this.#string() : this.#match(WORD);
      this.#match(SPACE);
      if (!(isQuoted || key) || !this.#skip(':')) throw this.#unexpected();
      const value = this.value(depth);
      if (Object.hasOwn(object, key) && !isDeepStrictEqual(object[key], value)) throw BROKEN;
      setOwn(object, key, value);
    });
    return object;
  }

  #members(closer: string, readMember: () => void): void {
    this.at++;
    this.#match(SPACE);
    while (!this.#skip(closer)) {
      readMember();
      const startsLine = this.#match(SPACE).includes('\n');
      if (this.#skip(',')) this.#match(SPACE);
      else if (!startsLine && this.#text[this.at] !== closer) throw this.#unexpected();
    }
  }

  #string(): string {
    const text = this.#text;
    const quote = CLOSING_QUOTES[text.charAt(this.at)];
    const start = ++this.at;
    while (this.at < text.length && text[this.at] !== quote) this.at += text[this.at] === '\\' ? 2 : 1;
    if (this.at >= text.length) {
      // A stray quote leaves a string open too, but such a reply still ends with its bracket.
      throw new Unreadable(/[}\]]\s*(?:(?:```|~~~)[^]*)?$/.test(text.slice(start)) ? 'broken' : 'cut_off');
    }
    const read = readString(text.slice(start, this.at++));
    if (!read) throw new Unreadable('unclear_backslashes');
    this.#sawVerbatim ||= read.isVerbatim;
    this.#sawDoubtful ||= read.mayBeVerbatim;
    return read.text;
  }

  #unexpected(): Unreadable {
    LAST_SCRAP.lastIndex = this.at;
    return LAST_SCRAP.test(this.#text) ? new Unreadable('cut_off') : BROKEN;
  }

  #skip(char: string): boolean {
    if (this.#text[this.at] !== char) return false;
    this.at++;
    return true;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.#text)?.[0] ?? '';
    this.at += found.length;
    return found;
  }
}
