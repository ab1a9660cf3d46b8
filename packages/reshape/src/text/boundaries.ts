import { splitsPair } from './ruler.ts';

/** What follows would attach itself to the character before. */
const NOT_JOINED = String.raw`(?![\p{Grapheme_Extend}\p{Mc}\p{Emoji_Modifier}\u200d\u0e33\u0eb3])`;
const GAP = String.raw`(?=[^\S\u00a0\u202f\ufeff]+(?!\s)${NOT_JOINED})`;
const CLOSERS = String.raw`["'”’»)\]）」』】*_]{0,3}`;
/** An initial, a short title such as "Dr" or "Mrs", or the number of a list's item. */
const ABBREVIATION = String.raw`[\s.(](?:\p{L}|\p{Lu}\p{Ll}{1,2}|\d{1,2})`;

// Each pattern ends where a passage may.
const SENTENCE = new RegExp(
  [
    String.raw`\.(?<!${ABBREVIATION}\.)${CLOSERS}${GAP}(?!\s+\p{Ll})`,
    `[!?…।॥؟۔։።။។]${CLOSERS}${GAP}`,
    `[。！？｡]${CLOSERS}(?![。！？"'”’»)\\]）」』】])${NOT_JOINED}`,
  ].join('|'),
  'gu',
);
const STRONG_CLAUSE = new RegExp(String.raw`[;:؛]${GAP}|\.(?<=\p{Ll}{4}\.)${GAP}|[；：]${NOT_JOINED}`, 'gu');
const CLAUSE = new RegExp(`[,،)—]${GAP}|[，]${NOT_JOINED}`, 'gu');
const WORD = new RegExp(String.raw`\S${GAP}|、${NOT_JOINED}`, 'gu');
const LINE = /\S(?=[^\S\n]*\n)/g;

/** Finds the last place of one kind after `floor` and up to `limit`, or gives -1. */
type Finder = (text: string, floor: number, limit: number) => number;

/** From best to worst. `fill` is how full a passage must be to end there, lest it be needlessly short. */
const BOUNDARIES: { find: Finder; fill: number }[] = [
  { find: lastBlockEnd, fill: 0.75 },
  { find: beforeWholeParagraph, fill: 0.5 },
  { find: lastMatch(SENTENCE), fill: 0.5 },
  { find: lastMatch(LINE), fill: 0.6 },
  { find: lastMatch(STRONG_CLAUSE), fill: 0.85 },
  { find: lastMatch(CLAUSE), fill: 0.85 },
  { find: lastMatch(WORD), fill: 0.5 },
];

/** How far a pattern may need to look around the place that it finds. */
const CONTEXT = 24;
const LONGEST_HEADING = 120;
const NEWLINE = 10;

let segmenters: Record<'word' | 'grapheme', Intl.Segmenter> | undefined;

/** The best end, after `floor` and up to `limit`, for a passage that begins at `start`. */
export function bestEnd(text: string, start: number, floor: number, limit: number): number {
  for (const { find, fill } of BOUNDARIES) {
    const end = find(text, floor + Math.floor(fill * (limit - floor)), limit);
    if (end >= 0) return end;
  }
  const word = segmentStart(text, start, limit, 'word');
  for (const wanted of word > (floor + limit) / 2 ? [word, limit] : [limit]) {
    const end = segmentStart(text, start, wanted, 'grapheme');
    if (end > floor) return skipSpaceBack(text, end);
  }
  // One character is larger than a whole passage.
  const end = splitsPair(text, limit) ? limit - 1 : limit;
  return Math.max(end, splitsPair(text, floor + 1) ? floor + 2 : floor + 1);
}

/** The best place, from `floor` on, at which to take up again the passage from `start` to `end`. */
export function bestOverlap(text: string, start: number, floor: number, end: number): number {
  const before = Math.max(start, skipSpaceBack(text, floor) - 1);
  const newline = text.slice(before + 1, end).indexOf('\n');
  const line = newline < 0 ? end : skipSpace(text, before + 1 + newline);
  // Only a line that can't be the middle of a sentence will do.
  if (line < end && !/\p{Ll}/u.test(text.charAt(line))) return line;
  for (const pattern of [SENTENCE, WORD]) {
    const [cut] = matches(pattern, text, before, end - 1, 1);
    if (cut !== undefined) return skipSpace(text, cut);
  }
  for (let at = floor; at < end; at++) if (segmentStart(text, start, at, 'grapheme') === at) return skipSpace(text, at);
  return end;
}

export function skipSpace(text: string, from: number): number {
  let position = from;
  while (isSpace(text, position)) position++;
  return position;
}

export function skipSpaceBack(text: string, from: number): number {
  let position = from;
  while (isSpace(text, position - 1)) position--;
  return position;
}

function isSpace(text: string, position: number): boolean {
  const code = text.charCodeAt(position);
  return code < 0x80 ? code === 32 || (code >= 9 && code <= 13) : /\s/.test(text.charAt(position));
}

/** Before a Markdown heading, else at a blank line, else at a line that ends a sentence. A heading stays with its text. */
function lastBlockEnd(text: string, floor: number, limit: number): number {
  let best = -1;
  let bestRank = 0;
  // Slices keep each search within the range.
  const window = text.slice(floor, limit + 2);
  for (let at = window.indexOf('\n'); at >= 0; ) {
    const end = skipSpaceBack(text, floor + at);
    let next = floor + at + 1;
    let isBlank = false;
    for (; isSpace(text, next); next++) isBlank ||= text.charCodeAt(next) === NEWLINE;
    const rank = beginsHeading(text, next) ? 3 : isBlank ? 2 : endsSentence(text, end, next) ? 1 : 0;
    if (rank > 0 && rank >= bestRank && end > floor && end <= limit && !endsHeading(text, end)) {
      best = end;
      bestRank = rank;
    }
    at = window.indexOf('\n', next - floor);
  }
  return best;
}

/** A paragraph that could be whole in the next passage is worth a shorter one. The range is half of a passage. */
function beforeWholeParagraph(text: string, floor: number, limit: number): number {
  const end = lastBlockEnd(text, floor, limit);
  const room = 2 * (limit - floor);
  if (end < 0 || text.length - end <= room) return end;
  return lastBlockEnd(text, limit, skipSpace(text, end) + room) < 0 ? -1 : end;
}

function beginsHeading(text: string, position: number): boolean {
  return text[position] === '#' && /^#{1,6} /.test(text.slice(position, position + 7));
}

function endsHeading(text: string, end: number): boolean {
  if (text[end - 1] === '.') return false;
  const floor = Math.max(0, end - LONGEST_HEADING);
  const newline = text.slice(floor, end).lastIndexOf('\n');
  return (newline >= 0 || floor === 0) && beginsHeading(text, floor + newline + 1);
}

function endsSentence(text: string, end: number, next: number): boolean {
  return '.!?。！？'.includes(text.charAt(end - 1)) && !/\p{Ll}/u.test(text.charAt(next));
}

/** It looks at the end of the range first, where there is nearly always a match. */
function lastMatch(pattern: RegExp): Finder {
  return (text, floor, limit) => {
    for (let to = limit, span = 160; to > floor; to -= span, span *= 2) {
      const last = matches(pattern, text, Math.max(floor, to - span), to).at(-1);
      if (last !== undefined) return last;
    }
    return -1;
  };
}

/** Where the pattern's first matches end, after `floor` and up to `limit`. */
function matches(pattern: RegExp, text: string, floor: number, limit: number, most = Infinity): number[] {
  const offset = Math.max(0, floor - CONTEXT);
  const window = text.slice(offset, limit + CONTEXT);
  const ends: number[] = [];
  pattern.lastIndex = Math.max(0, floor - offset - 4);
  while (ends.length < most && pattern.test(window) && offset + pattern.lastIndex <= limit) {
    if (offset + pattern.lastIndex > floor) ends.push(offset + pattern.lastIndex);
  }
  return ends;
}

/** The start of the word or character at a position. `start` is known to begin a character. */
function segmentStart(text: string, start: number, position: number, unit: 'word' | 'grapheme'): number {
  segmenters ??= {
    word: new Intl.Segmenter('en', { granularity: 'word' }),
    grapheme: new Intl.Segmenter('en', { granularity: 'grapheme' }),
  };
  const segments = segmenters[unit].segment(text.slice(start, position + CONTEXT));
  return start + (segments.containing(position - start)?.index ?? position - start);
}
