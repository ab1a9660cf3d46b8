import { bestEnd, bestOverlap, skipSpace, skipSpaceBack } from './boundaries.ts';
import type { Ruler } from './ruler.ts';

export interface Passage {
  text: string;
  /** In code points. */
  start: number;
  end: number;
}

/** Cuts a text at the best boundaries that fit. Only white space falls between two passages, and none is at their ends. */
export function* passagesOf(text: string, ruler: Ruler, size: number, overlap: number): Generator<Passage> {
  const last = skipSpaceBack(text, text.length);
  /** The first character that no passage holds yet. */
  let fresh = skipSpace(text, 0);
  let start = fresh;
  while (fresh < last) {
    let limit = ruler.reach(start, size, 1);
    // An overlap gives way where it would leave no room for the next character.
    if (start < fresh && limit < last && limit - fresh < ROOM) {
      const cut = limit > fresh ? bestEnd(text, start, fresh, limit) : fresh;
      if (cut > limit || skipSpace(text, cut) === cut) [start, limit] = [fresh, ruler.reach(fresh, size, 1)];
    }
    let end = limit >= last ? last : bestEnd(text, start, fresh, limit);
    // A shorter text can have more tokens.
    while (end > fresh + 2 && !ruler.fits(start, end, size)) end = bestEnd(text, start, fresh, end - 1);
    yield { text: text.slice(start, end), start: ruler.codePoints(start), end: ruler.codePoints(end) };

    fresh = skipSpace(text, end);
    const again = overlap > 0 ? bestOverlap(text, start, Math.max(start + 1, ruler.reach(end, overlap, -1)), end) : end;
    start = again < end ? again : fresh;
  }
}

/** More UTF-16 units than any character in use has. */
const ROOM = 16;
