import fc from 'fast-check';
import { expect, it } from 'vitest';
import { CellError } from '#schema';
import { fencedBlocks, lastIndentedBlock } from './code-blocks.ts';
import { jsonFormat } from './json-reply.ts';
import { Unusable } from './reply-format.ts';

const read = async (text: string) => jsonFormat({}, (value) => value).read(text);

it.each([
  ['bare', '{"a": 1}'],
  ['in the last json fence', '```json\n{"a": 0}\n```\nOr:\n```json\n{"a": 1}\n```\n```text\nbye\n```'],
  ['in a fence with no label', '~~~\n{"a": 1}\n~~~'],
  ['in a fence that is left open', '```json\n{"a": 1}'],
  ['in a fence on one line', '```json {"a": 1}```'],
  ['among sentences', 'Here it is: {"a": 1}. Enjoy!'],
  ['with slips', "```json\n{a: 1, // it's one\n}\n```"],
])('reads JSON that is %s', async (_, text) => {
  expect(await read(text)).toEqual({ a: 1 });
});

it.each([
  "I can't help with that.",
  '[Sorry] I cannot.',
  '',
  '{"a": [1}',
  '{"a": 1}\n{"a": "b',
  `${'['.repeat(70)}${']'.repeat(70)}`,
])('makes nothing of %j', async (text) => {
  expect(await read(text)).toBeInstanceOf(Unusable);
});

it('calls JSON that stops short truncated', async () => {
  await expect(read('```json\n{"a": ["x", "y')).rejects.toMatchObject({ kind: 'truncated' });
});

it('never completes a cut-off reply', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab {}[]"\'\\/*,:`'.split('')) });
  const value = fc.dictionary(text, fc.oneof(text, fc.array(fc.dictionary(text, fc.oneof(text, fc.integer())))));
  const property = fc.asyncProperty(
    value,
    fc.nat(),
    fc.constantFrom('', '```json\n', 'Sure: '),
    async (object, at, lead) => {
      const whole = JSON.stringify(object);
      expect(await read(lead + whole)).toEqual(JSON.parse(whole));
      const outcome = await read(lead + whole.slice(0, at % whole.length)).catch((error) => error);
      expect(outcome instanceof Unusable || outcome instanceof CellError).toBe(true);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

it('reads fences as CommonMark does', () => {
  expect(
    fencedBlocks('1. Run:\n   ```python title\n   if x:\n       y()\n   ```\n````md\n```\nz\n```\n````'),
  ).toMatchObject([
    { label: 'python', code: 'if x:\n    y()' },
    { label: 'md', code: '```\nz\n```' },
  ]);
  expect(lastIndentedBlock('Try:\n\n    a\n\n    b\nDone,\n    really.')?.code).toBe('a\n\nb');
});
