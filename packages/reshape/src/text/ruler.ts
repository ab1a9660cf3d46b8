/** Measures one text in characters or tokens. Positions are in UTF-16 units. */
export interface Ruler {
  /** About the furthest position, forwards or backwards, that is no more than `size` from `from`. */
  reach(from: number, size: number, direction: 1 | -1): number;
  fits(start: number, end: number, size: number): boolean;
  /** A position in code points. It is fastest when each is near the one before. */
  codePoints(position: number): number;
}

const SURROGATE = /[\ud800-\udfff]/;

/** Whether the position lies between the two halves of a code point. */
export function splitsPair(text: string, position: number): boolean {
  return (text.codePointAt(position - 1) ?? 0) > 0xffff;
}

function codePointCounter(text: string): Ruler['codePoints'] {
  let at = 0;
  let count = 0;
  return (position) => {
    for (; at < position; at++) if (!splitsPair(text, at)) count++;
    for (; at > position; at--) if (!splitsPair(text, at - 1)) count--;
    return count;
  };
}

export function characterRuler(text: string): Ruler {
  const within = (position: number): number => Math.max(0, Math.min(text.length, position));
  const plain = !SURROGATE.test(text);
  return {
    reach(from, size, direction) {
      if (plain) return within(from + direction * size);
      let position = from;
      for (let left = size; left > 0 && position === within(position); left--) {
        position += splitsPair(text, position + direction) ? 2 * direction : direction;
      }
      return within(position);
    },
    fits: () => true,
    codePoints: plain ? (position) => position : codePointCounter(text),
  };
}

/** A reach that fills this much of its size is not improved on. */
const FULL_ENOUGH = 0.97;
/** No token is longer, so that a run of one letter does not send the search through the whole text. */
const LONGEST_TOKEN = 128;

/** Counts as OpenAI's `o200k_base` does. The table takes a while to load. */
export async function loadTokenRuler(): Promise<(text: string) => Ruler> {
  const { countTokens } = await import('gpt-tokenizer/encoding/o200k_base');
  const asPlainText = { disallowedSpecial: new Set<string>() };
  return (text) => {
    const count = (a: number, b: number): number =>
      countTokens(text.slice(Math.min(a, b), Math.max(a, b)), asPlainText);
    let unitsPerToken = 4;
    return {
      reach(from, size, direction) {
        let fitting = 0;
        let tooLong = 1 + Math.min(size * LONGEST_TOKEN, direction > 0 ? text.length - from : from);
        for (let tries = 0; tooLong - fitting > 1; tries++) {
          const guess = tries < 3 ? Math.floor(0.99 * size * unitsPerToken) : (fitting + tooLong) >> 1;
          const length = Math.max(fitting + 1, Math.min(tooLong - 1, guess));
          const tokens = count(from, from + direction * length);
          unitsPerToken = length / tokens;
          if (tokens > size) tooLong = length;
          else fitting = length;
          // The rest of the text may still fit, and would otherwise be a passage of a word or two.
          const nearEnd = text.length - from < 1.1 * length;
          if (tokens <= size && tokens >= FULL_ENOUGH * size && !nearEnd) break;
        }
        return from + direction * fitting;
      },
      fits: (start, end, size) => count(start, end) <= size,
      codePoints: codePointCounter(text),
    };
  };
}
