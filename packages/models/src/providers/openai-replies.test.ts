import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';

const RECORDED = JSON.parse(
  readFileSync(new URL('../../../../test/fixtures/provider-replies/replies.json', import.meta.url), 'utf8'),
).map(({ body }) => body);

const odd = fc.constantFrom(undefined, null, '', 'x', -1, 1.5, 7, true, [], {}, [{}], ['x']);
const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.oneof({ arbitrary: fc.record(fields, { requiredKeys: [] }), weight: 9 }, { arbitrary: odd, weight: 1 });
const text = fc.oneof({ arbitrary: fc.constant('Noon.'), weight: 4 }, { arbitrary: odd, weight: 1 });
const listOf = (item: fc.Arbitrary<unknown>) => fc.array(item, { minLength: 1, maxLength: 2 });
const message = some({
  content: fc.oneof(text, listOf(some({ type: fc.constant('text'), text, thinking: text }))),
  reasoning: text,
  reasoning_details: odd,
  extra_content: odd,
  tool_calls: listOf(fc.record({ id: text, function: fc.record({ name: text, arguments: odd }), extra_content: odd })),
});
const count = fc.oneof({ arbitrary: fc.nat(99), weight: 6 }, { arbitrary: odd, weight: 1 });
const reply = fc.record({
  choices: listOf(fc.record({ message, finish_reason: fc.oneof(fc.constant('stop'), odd) })),
  service_tier: odd,
  usage: some({
    prompt_tokens: count,
    total_tokens: count,
    prompt_tokens_details: some({ cached_tokens: count }),
    cost: odd,
  }),
});

test('a reply is read the same late in a run, once its schema is compiled, as at the start', async () => {
  const { readChat } = await import('./openai-replies.ts?fresh');
  const replies = [...RECORDED, ...fc.sample(reply, { seed: 1, numRuns: 170 })];
  const readAll = () => replies.map((one) => readChat(one, 0));
  const early = readAll();
  expect(early.filter(({ ok }) => ok).length).toBeGreaterThan(50);
  readAll();
  expect(readAll()).toStrictEqual(early);
});
