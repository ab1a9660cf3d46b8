import { hashText, mix } from '#base';

/**
 * A short text is compared by its runs of three characters, which forgive a slip in a name. Any two long texts share
 * most of those, so they are compared by pairs of words. The two ranges overlap, so that similar texts share one.
 */
export type Scale = 'short' | 'long';
const LONGEST_SHORT = 300;
const SHORTEST_LONG = 150;

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
/** About two words of a script that has no spaces. */
const UNSPACED_RUN = 4;

/** Words in lower case, without accents or punctuation, and one space between them. */
export function plainWords(text: string): string {
  if (!/[^ -~\s]/.test(text))
    return text
      .toLowerCase()
      .replace(/[^a-z0-9$+<=>]+/g, ' ')
      .trim();
  return text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}\p{Sc}\p{So}+<=>]+/gu, ' ')
    .trim();
}

export function scalesOf(words: string): Scale[] {
  if (words.length < SHORTEST_LONG) return ['short'];
  return words.length > LONGEST_SHORT ? ['long'] : ['short', 'long'];
}

/** The distinct hashes of a text's shingles, in order. */
export function shinglesOf(words: string, scale: Scale): Int32Array {
  const hashes = (scale === 'short' ? characterRuns(` ${words} `) : wordPairs(words)).sort();
  let distinct = 0;
  for (const hash of hashes) if (distinct === 0 || hash !== hashes[distinct - 1]) hashes[distinct++] = hash;
  return hashes.subarray(0, distinct);
}

function characterRuns(text: string): Int32Array {
  const hashes = new Int32Array(text.length - 2);
  for (let start = 0; start < hashes.length; start++) hashes[start] = hashText(text, 3, start, start + 3);
  return hashes;
}

function wordPairs(words: string): Int32Array {
  const hashes: number[] = [];
  const mayBeUnspaced = UNSPACED.test(words);
  let previous = 0;
  for (const word of words.split(' ')) {
    const hash = hashText(word, 4);
    if (mayBeUnspaced && word.length > UNSPACED_RUN && UNSPACED.test(word)) {
      for (let end = UNSPACED_RUN; end <= word.length; end++) hashes.push(hashText(word, 5, end - UNSPACED_RUN, end));
    } else {
      hashes.push(mix(Math.imul(previous, 31) + hash));
    }
    previous = hash;
  }
  return Int32Array.from(hashes);
}
