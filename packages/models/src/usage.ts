import { sum } from '#base';
import type { ModelUsage } from '#schema';
import type { Exchange, Message, ModelRequest } from './contract.ts';
import type { Billed, Tariff } from './prices.ts';

/** What one request adds to its model's figures. */
export function usageOf(exchange: Exchange, tariff: Tariff, { isBatch = false } = {}): Partial<ModelUsage> {
  if (exchange.ok) {
    const images = 'images' in exchange.reply ? exchange.reply.images.length : 0;
    return { requests: 1, ...charge({ tokens: exchange.tokens, images, isBatch }, tariff) };
  }
  const { fault, billed } = exchange;
  return {
    failed_requests: 1,
    ...(fault.kind === 'throttled' && { throttled_requests: 1 }),
    ...(billed && { ...charge({ ...billed, isBatch }, tariff), requests_without_usage: 0 }),
  };
}

function charge(billed: Billed, tariff: Tariff): Partial<ModelUsage> {
  const { input = 0, output = 0, cached, reasoning } = billed.tokens ?? {};
  return {
    requests_without_usage: billed.tokens ? 0 : 1,
    input_tokens: input,
    output_tokens: output,
    total_tokens: input + output,
    ...(cached && { cached_input_tokens: cached }),
    ...(reasoning && { reasoning_tokens: reasoning }),
    cost_usd: tariff(billed),
  };
}

const TOKENS_PER_MEDIA_PART = 1_000;
const TOKENS_PER_MESSAGE = 4;

/** Tokenizers average about four bytes a token, in most scripts. */
export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 4);
}

export function estimateInputTokens(request: ModelRequest): number {
  switch (request.kind) {
    case 'chat':
      return sum(request.messages, messageTokens) + (request.tools ? estimateTokens(JSON.stringify(request.tools)) : 0);
    case 'embedding':
      return sum(request.input, estimateTokens);
    case 'image':
      return estimateTokens(request.prompt) + request.context.length * TOKENS_PER_MEDIA_PART;
  }
}

function messageTokens({ content, tool_calls = [] }: Message): number {
  return (
    TOKENS_PER_MESSAGE +
    sum(content, (part) => (part.type === 'text' ? estimateTokens(part.text) : TOKENS_PER_MEDIA_PART)) +
    sum(tool_calls, (call) => estimateTokens(call.function.arguments))
  );
}
