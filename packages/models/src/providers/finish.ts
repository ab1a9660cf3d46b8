import type { Exchange, Finish, Tokens } from '../contract.ts';

/** `failed` is a reply that the server gave up on or disowned, which is worth asking for again. */
type Ending = Exclude<Finish, 'tool_calls' | 'unknown'> | 'failed';

/** In lower case. Gateways pass on their upstream's words, so one table serves every API. */
// biome-ignore format: lists of names
const REASONS: Record<Ending, string[]> = {
  stop: [
    'stop', 'tool_calls', // OpenAI
    'end_turn', 'stop_sequence', 'tool_use', // Anthropic, Bedrock
    'eos', 'eos_token', // Together, Text Generation Inference
    'complete', 'tool_call', // Cohere
  ],
  length: [
    'length', // OpenAI
    'max_output_tokens', // OpenAI's Responses
    'max_tokens', 'model_context_window_exceeded', 'pause_turn', // Anthropic, Bedrock, Gemini
    'model_length', // Mistral
  ],
  filtered: [
    'refusal', // Anthropic
    'guardrail_intervened', // Bedrock
    'safety', 'recitation', 'blocklist', 'prohibited_content', 'spii', 'image_safety', 'language', // Gemini
    'sensitive', // Z.ai
    'error_toxic', // Cohere
  ],
  failed: [
    'error', // OpenRouter, Mistral
    'abort', 'repetition', // vLLM
    'insufficient_system_resource', // DeepSeek
    'network_error', // Z.ai
    'timeout', // Cohere
    'schema_enforcement_failed', // Anthropic
    'unexpected_tool_call', // Gemini
  ],
};
const ENDING_OF_REASON = new Map(
  Object.entries(REASONS).flatMap(([ending, reasons]) => reasons.map((reason) => [reason, ending as Ending])),
);

/** Some compatible servers never give a reason, so none at all counts as `stop`. */
export function endingOf(given: string | null | undefined): Ending | 'unknown' {
  const reason = given?.toLowerCase() || 'stop';
  // Gemini adds the cause, as in "content_filter: RECITATION" and "function_call_filter: MALFORMED_FUNCTION_CALL".
  if (reason.startsWith('content_filter')) return 'filtered';
  if (reason.includes('malformed_')) return 'failed';
  return ENDING_OF_REASON.get(reason) ?? 'unknown';
}

/** It is asked for again, and what it used is still charged. */
export function unanswered(tokens: Tokens, reason?: string | null): Exchange & { ok: false } {
  const said = reason && { message: `The reply ended with the reason "${reason}".` };
  return {
    ok: false,
    fault: { kind: 'unavailable', detail: 'a reply with no answer in it', ...said },
    billed: { tokens, images: 0 },
  };
}
