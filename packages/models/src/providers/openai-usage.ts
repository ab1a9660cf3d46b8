import * as z from 'zod';
import type { Tokens } from '../contract.ts';
import { withParts } from './client.ts';

const count = z.int().min(0).nullish();
const details = z
  .object({ cached_tokens: count, cache_write_tokens: count, audio_tokens: count, reasoning_tokens: count })
  .nullish()
  .catch(null);

/** The fields that say what a reply is billed for, as Chat Completions, Responses and their imitators spell them. */
export const billing = z.object({
  service_tier: z.string().nullish().catch(null),
  usage: z
    .object({
      prompt_tokens: count,
      completion_tokens: count,
      total_tokens: count,
      input_tokens: count,
      output_tokens: count,
      prompt_tokens_details: details,
      completion_tokens_details: details,
      input_tokens_details: details,
      output_tokens_details: details,
      /** DeepSeek's. */
      prompt_cache_hit_tokens: count,
      /** OpenRouter's. With the user's own upstream key, `cost` is only its fee. */
      cost: z.number().min(0).nullish().catch(null),
      is_byok: z.boolean().nullish().catch(null),
    })
    .nullish()
    .catch(null),
});

export function tokensOf({ usage, service_tier }: z.output<typeof billing>): Tokens {
  if (!usage) return null;
  const statedInput = usage.prompt_tokens ?? usage.input_tokens;
  const statedOutput = usage.completion_tokens ?? usage.output_tokens;
  if ((statedInput ?? statedOutput ?? usage.total_tokens) == null) return null;
  const total = usage.total_tokens ?? 0;
  const input = statedInput ?? Math.max(0, total - (statedOutput ?? 0));
  // Gemini and xAI count reasoning in the total alone, and bill it as output.
  const output = Math.max(statedOutput ?? 0, total - input);
  const ofInput = usage.prompt_tokens_details ?? usage.input_tokens_details;
  const ofOutput = usage.completion_tokens_details ?? usage.output_tokens_details;
  const tokens = withParts(input, output, {
    cached: ofInput?.cached_tokens ?? usage.prompt_cache_hit_tokens,
    cacheWrite: ofInput?.cache_write_tokens,
    audio: ofInput?.audio_tokens,
    reasoning: ofOutput?.reasoning_tokens ?? output - (statedOutput ?? output),
  });
  if (service_tier) tokens.serviceTier = service_tier;
  if (usage.cost != null && !usage.is_byok) tokens.statedCost = usage.cost;
  return tokens;
}
