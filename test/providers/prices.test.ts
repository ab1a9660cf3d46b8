import { describe, expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { loadTariff } from '#models';
import { provider } from '../support/gateway.ts';
import { jobOf } from '../support/virtual-run.ts';
import { anthropicSays, onServer, outputText, responsesSays } from './support.ts';

describe('a reply is counted and priced as it is billed', () => {
  const choices = [{ message: { content: 'Hi' }, finish_reason: 'stop' }];
  const [read, thought] = [{ cached_tokens: 90_000 }, { reasoning_tokens: 800 }];
  const usage = { prompt_tokens: 100_000, completion_tokens: 1_000 };
  const cachedChat = { choices, usage: { ...usage, prompt_tokens_details: read, completion_tokens_details: thought } };
  const cachedResponse = responsesSays([outputText('Hi')], {
    usage: { input_tokens: 100_000, output_tokens: 1_000, input_tokens_details: read, output_tokens_details: thought },
  });
  const cachedClaude = anthropicSays([{ type: 'text', text: 'Hi' }], {
    usage: {
      input_tokens: 4_000,
      cache_read_input_tokens: 90_000,
      cache_creation_input_tokens: 6_000,
      cache_creation: { ephemeral_1h_input_tokens: 2_000 },
      output_tokens: 1_000,
      output_tokens_details: { thinking_tokens: 800 },
    },
  });
  const hiddenThought = { completion_tokens: 200, total_tokens: 101_000, prompt_cache_hit_tokens: 90_000 };
  const own = { input_usd_per_million_tokens: 10, output_usd_per_million_tokens: 100 };
  const ownCached = { ...own, cached_input_usd_per_million_tokens: 2 };

  // Thousands of tokens, times dollars for each million.
  test.each([
    ['gpt-5', {}, { body: cachedChat }, 10 * 1.25 + 90 * 0.125 + 10],
    ['gpt-5', { api: 'responses' }, cachedResponse, 10 * 1.25 + 90 * 0.125 + 10],
    ['claude-sonnet-4-5', { provider_type: 'anthropic' }, cachedClaude, 4 * 3 + 90 * 0.3 + 4 * 3.75 + 2 * 6 + 15],
    ['gpt-5', { models: { 'gpt-5': own } }, { body: cachedChat }, 10 * 10 + 90 * 1 + 100],
    ['m', { models: { m: own } }, { body: cachedChat }, 100 * 10 + 100],
    ['m', { models: { m: ownCached } }, { body: { choices, usage: { ...usage, ...hiddenThought } } }, 100 + 180 + 100],
  ])('%s with %j', async (model, settings, reply, thousandths) => {
    const { result } = await (await onServer(() => reply, settings)).run({ model });
    expect(result.usage[model]).toMatchObject({
      input_tokens: 100_000,
      cached_input_tokens: 90_000,
      output_tokens: 1_000,
      reasoning_tokens: 800,
      cost_usd: expect.closeTo(thousandths / 1000, 9),
    });
  });
});

const clock = { now: () => Date.parse('2026-12-01') };
const OPENAI = { endpoint: 'https://api.openai.com/v1' };
const million = (parts: object = {}) => ({ tokens: { input: 1e6, output: 0, ...parts }, images: 0 });

test.each([
  ['in a batch', OPENAI, 'gpt-4.1', { ...million(), isBatch: true }, 1],
  ['on the flex tier', OPENAI, 'gpt-5', million({ serviceTier: 'flex' }), 0.625],
  ['with a long prompt', {}, 'gemini-2.5-pro', million(), 2.5],
  ['by the name that Gemini lists', {}, 'models/gemini-2.5-pro', million(), 2.5],
  ['on Bedrock', { provider_type: 'bedrock', endpoint: null }, 'us.amazon.nova-pro-v1:0', million(), 0.8],
  [
    'as OpenRouter states',
    { endpoint: 'https://openrouter.ai/api/v1' },
    'openai/gpt-4o',
    million({ statedCost: 7 }),
    7,
  ],
  ['with counts that contradict each other', OPENAI, 'gpt-4.1', million({ cached: 2e6, audio: 5, reasoning: 9 }), 0.5],
  ['with only its limits in the file', { ...OPENAI, models: { o3: { tokens_per_minute: 9 } } }, 'o3', million(), 2],
  ["of an open model on one's own server", {}, 'gpt-oss-20b', million(), null],
])('the price of a request %s', async (_, fields, model, billed, cost) => {
  const price = (await loadTariff(provider(fields), model, clock))(billed);
  expect(price).toEqual(cost === null ? null : expect.closeTo(cost, 9));
});

test("each of Google's listed models, which have the most kinds of price, prices every kind of token", async () => {
  const { waitForUpdate } = await import('@pydantic/genai-prices');
  const parts = { cached: 10, cacheWrite: 10, longCacheWrite: 5, audio: 10, reasoning: 10 };
  const { models } = (await waitForUpdate()).find(({ id }) => id === 'google');
  const prices = [];
  for (const { id } of models) {
    const tariff = await loadTariff(provider({ endpoint: 'https://generativelanguage.googleapis.com/v1' }), id, clock);
    prices.push(tariff({ tokens: { input: 100, output: 100, ...parts }, images: 1 }));
    expect(prices.at(-1) ?? 0, id).toBeLessThan(1);
  }
  expect(prices.filter((price) => price > 0).length).toBeGreaterThan(models.length / 2);
});

test('a cost budget needs no providers file for a known model, and still does for another', async () => {
  const job = jobOf({ rows: 1, budget: { max_cost_usd: 1 } });
  const fanmill = new Fanmill({ env: { ...process.env, OPENAI_API_KEY: 'key' } });
  await fanmill.validate(job, { model: 'openai/gpt-4.1-mini' });
  await expect(fanmill.validate(job, { model: 'openai/unheard-of' })).rejects.toThrow('needs the price');
});
