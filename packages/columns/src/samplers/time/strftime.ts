import { getOwn } from '#base';
import { refuse } from '../common/sampler.ts';
import { dateAt, hourOfDay, monthNamed, secondsOf } from './calendar.ts';
import { DIRECTIVES, type Directive, type Part, SHORTHANDS } from './directives.ts';

/** A `strftime` pattern: literal text, and directives that `%-` may have stripped of their padding. */
export type TimePattern = (string | { directive: Directive; padded: boolean })[];

const ISO_PATTERN = '%Y-%m-%dT%H:%M:%S';
const MOST_REMEMBERED = 20_000;
const TWO_DIGITS = Array.from({ length: 100 }, (_, number) => String(number).padStart(2, '0'));

function split(pattern: string, path: string): TimePattern {
  return pattern.split(/(%-?.?)/s).flatMap((token): TimePattern => {
    if (token === '%%') return ['%'];
    if (!token.startsWith('%')) return token === '' ? [] : [token];
    const letter = token.slice(-1);
    const shorthand = getOwn(SHORTHANDS, letter);
    if (shorthand !== undefined) return split(shorthand, path);
    const directive =
      getOwn(DIRECTIVES, letter) ??
      refuse(path, `"${token}" is not a strftime directive. Write %% for a percent sign.`);
    return [{ directive, padded: token.length === 2 }];
  });
}

/** Null stands for ISO 8601. */
export function timePattern(pattern: string | null, path: string): TimePattern {
  const pieces = split(pattern ?? ISO_PATTERN, path);
  if (pieces.every((piece) => typeof piece === 'string')) {
    refuse(path, 'A date or time converts to a strftime pattern, such as "%Y-%m-%d".');
  }
  return pieces;
}

/** Most columns of dates hold a few thousand days over and over. One with more is not worth the look-ups. */
function remembering<A, B>(convert: (from: A) => B): (from: A) => B {
  let known: Map<A, B> | null = new Map();
  return (from) => {
    const remembered = known?.get(from);
    if (remembered !== undefined) return remembered;
    const converted = convert(from);
    if (known && known.set(from, converted).size > MOST_REMEMBERED) known = null;
    return converted;
  };
}

function pieceWriter(piece: TimePattern[number]): (date: Date) => string {
  if (typeof piece === 'string') return () => piece;
  const { directive, padded } = piece;
  if ('word' in directive) return (date) => directive.word(date);
  const { width, fill = '0' } = directive;
  if (padded && width === 2 && fill === '0') return (date) => TWO_DIGITS[directive.number(date)] as string;
  return (date) => String(directive.number(date)).padStart(padded ? width : 0, fill);
}

export function timeWriter(pattern: TimePattern): (seconds: number) => string {
  const writers = pattern.map(pieceWriter);
  return remembering((seconds) => {
    const date = dateAt(seconds);
    let text = '';
    for (const write of writers) text += write(date);
    return text;
  });
}

function pieceSource(piece: TimePattern[number]): string {
  if (typeof piece === 'string') return piece.replace(/[^\w\s]/g, '\\$&');
  const { directive, padded } = piece;
  if ('word' in directive) return directive.part === 'epoch' ? String.raw`(-?\d+)` : '([A-Z][a-z]{2,8}|[AaPp][Mm])';
  return padded ? String.raw`([\d ]{${directive.width}})` : String.raw`(\d{1,${directive.width}})`;
}

function timeFrom(parts: Partial<Record<Part, string>>, earliest: Date): number {
  if (parts.epoch) return Number(parts.epoch);
  const firstYear = earliest.getUTCFullYear();
  const yearsLater = parts.shortYear ? (Number(parts.shortYear) + 100 - (firstYear % 100)) % 100 : 0;
  const month = parts.monthName ? monthNamed(parts.monthName) : parts.month;
  const day = parts.day ?? parts.dayOfYear;
  const showsYear = parts.year ?? parts.shortYear ?? parts.dayOfYear;
  return secondsOf({
    year: Number(parts.year ?? firstYear + yearsLater),
    month: !parts.day && parts.dayOfYear ? 1 : Number(month ?? (showsYear ? 1 : earliest.getUTCMonth() + 1)),
    day: Number(day ?? (showsYear || month ? 1 : earliest.getUTCDate())),
    hour: hourOfDay(Number(parts.hour ?? 0), parts.half),
    minute: Number(parts.minute ?? 0),
    second: Number(parts.second ?? 0),
  });
}

/**
 * Reads back what `timeWriter` wrote. Parts that the pattern leaves out are those of `earliest` if they are larger
 * than all that it shows, and otherwise at their start.
 */
export function timeReader(pattern: TimePattern, earliest: number): (text: string) => number {
  const form = new RegExp(`^${pattern.map(pieceSource).join('')}$`);
  const captured = pattern.filter((piece) => typeof piece !== 'string').map(({ directive }) => directive.part);
  const earliestDate = dateAt(earliest);
  return remembering((text) => {
    const match = form.exec(text);
    const parts: Partial<Record<Part, string>> = {};
    captured.forEach((part, index) => {
      if (part) parts[part] = match?.[index + 1];
    });
    return timeFrom(parts, earliestDate);
  });
}
