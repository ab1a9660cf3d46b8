import fc from 'fast-check';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, test } from 'vitest';
import { passagesOf } from './passages.ts';
import { characterRuler, loadTokenRuler } from './ruler.ts';

const tokenRuler = await loadTokenRuler();
const cut = (text: string, size: number, overlap = 0, ruler = characterRuler) => [
  ...passagesOf(text, ruler(text), size, overlap),
];
const texts = (...args: Parameters<typeof cut>) => cut(...args).map(({ text }) => text);

// biome-ignore format: a list of pieces
const PIECES = [
  'tide', 'Moon', 'Dr.', '3.14', '. ', '? ', ', ', ' ', ' ', '\t', '\n', '\n\n', '\r\n', '\u00a0', '\u3000', '# ', '"', '潮汐', '。', '」',
  'น้ำขึ้น', 'ज्वार', '।', 'مدّ', 'e\u0301', '𝒳', '👩‍👩‍👧', '🇳🇴', '👍🏽', '<|endoftext|>',
];
const mixed = fc.array(fc.constantFrom(...PIECES), { maxLength: 120, size: 'max' }).map((pieces) => pieces.join(''));
const characters = new Intl.Segmenter('en', { granularity: 'grapheme' });

function expectCovered(text: string, passages: ReturnType<typeof cut>) {
  const points = Array.from(text);
  const starts = new Set([...characters.segment(text)].map(({ index }) => Array.from(text.slice(0, index)).length)).add(
    points.length,
  );
  let covered = 0;
  for (const [at, { text: passage, start, end }] of passages.entries()) {
    expect(points.slice(start, end).join('')).toBe(passage);
    expect(passage).toMatch(/^\S(.*\S)?$/su);
    expect(points.slice(covered, start).join('').trim()).toBe('');
    expect(start > (passages[at - 1]?.start ?? -1) && end > covered).toBe(true);
    expect([starts.has(start), starts.has(end)]).toEqual([true, true]);
    covered = end;
  }
  expect(points.slice(covered).join('').trim()).toBe('');
}

describe('passages', () => {
  test('fit, overlap no more than asked, leave out only white space, and never end inside a character', () => {
    fc.assert(
      fc.property(mixed, fc.integer({ min: 6, max: 80 }), fc.nat(9), (text, size, tenths) => {
        const overlap = Math.floor((size * tenths) / 10);
        const passages = cut(text, size, overlap);
        expectCovered(text, passages);
        for (const [at, { start, end }] of passages.entries()) {
          expect(end - start).toBeLessThanOrEqual(size);
          expect((passages[at - 1]?.end ?? 0) - start).toBeLessThanOrEqual(overlap);
        }
      }),
      { seed: 1, numRuns: Number(process.env.RESHAPE_RUNS ?? 200) },
    );
  });

  test('fit a number of tokens', () => {
    fc.assert(
      fc.property(mixed, fc.integer({ min: 14, max: 60 }), fc.nat(6), (text, size, overlap) => {
        const passages = cut(text, size, overlap, tokenRuler);
        expectCovered(text, passages);
        for (const passage of passages) {
          expect(countTokens(passage.text, { disallowedSpecial: new Set() })).toBeLessThanOrEqual(size);
        }
      }),
      { seed: 1, numRuns: Number(process.env.RESHAPE_RUNS ?? 60) },
    );
  });

  // biome-ignore format: one line for each case
  test.each([
    ['a paragraph that can stay whole', 'Tides rise twice a day, mostly.\n\nBees dance. They tell of flowers.', 50, 'Tides rise twice a day, mostly.'],
    ['a heading, which stays with its text', 'Tides rise twice a day, as a rule.\n\n# Bees\n\nThey dance to tell of flowers.', 44, 'Tides rise twice a day, as a rule.'],
    ['a sentence, and not a wrapped line', 'Tides rise twice a day. They\nfall as often as they rise.', 36, 'Tides rise twice a day.'],
    ['a sentence, and not a title', 'The tide was high today. Dr. Watson was late.', 34, 'The tide was high today.'],
    ['a closing quotation mark', 'She said, "The tide is high." Then she left the quay.', 40, 'She said, "The tide is high."'],
    ['a line of code', 'let tide = high + swell\nlet moon = full + bright', 31, 'let tide = high + swell'],
    ['a Chinese sentence', '潮汐每天涨落两次。月球的引力是主要原因。', 14, '潮汐每天涨落两次。'],
    ['a Hindi sentence', 'ज्वार दिन में दो बार आता है। चाँद इसका कारण है।', 38, 'ज्वार दिन में दो बार आता है।'],
    ['a Thai word', 'ประเทศไทยมีประชากรมาก', 14, 'ประเทศไทยมี'],
  ])('end before or at %s', (_, text, size, first) => {
    expect(texts(text, size)[0]).toBe(first);
  });

  test('take up the last whole sentences of the one before', () => {
    expect(texts('Tides rise high. Tides fall. Bees dance. Bread rises.', 30, 14)).toEqual([
      'Tides rise high. Tides fall.',
      'Tides fall. Bees dance.',
      'Bees dance. Bread rises.',
    ]);
  });

  test('cut a character only if it is larger than a passage', () => {
    expect(texts('👩‍👩‍👧', 3)).toEqual(['👩‍👩', '‍👧']);
  });
});
