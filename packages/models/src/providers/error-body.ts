import { getOwn, isRow } from '#base';
import type { Fault } from '../contract.ts';
import { statusFault } from '../http/faults.ts';
import type { ResponseHeaders } from '../http/wire.ts';

/** Structured codes that say more than their status. Only these are ever repeated in a reason. */
const KIND_OF_CODE: Record<string, Fault['kind']> = {
  insufficient_quota: 'quota',
  credit_balance_exhausted: 'quota',
  billing_error: 'quota',
  billing_hard_limit_reached: 'quota',
  billing_not_active: 'quota',
  enforced_spend_limit_reached: 'quota',
  exceeded_current_quota_error: 'quota',
  payment_required: 'quota',
  in_flight_budget_exhausted: 'throttled',
  invalid_api_key: 'auth',
  model_not_found: 'unknown_model',
  model_decommissioned: 'unknown_model',
  DeploymentNotFound: 'unknown_model',
  context_length_exceeded: 'context_too_long',
  exceed_context_size_error: 'context_too_long',
  string_above_max_length: 'context_too_long',
  request_too_large: 'context_too_long',
  content_filter: 'content_filtered',
  content_policy_violation: 'content_filtered',
  image_content_policy_violation: 'content_filtered',
  bio_policy: 'content_filtered',
  moderation_blocked: 'content_filtered',
  data_inspection_failed: 'content_filtered',
  unsupported_parameter: 'rejected',
  unsupported_value: 'rejected',
  // Groq's 400 for a bad sample. The request is sound.
  tool_use_failed: 'unavailable',
  json_validate_failed: 'unavailable',
  output_parse_failed: 'unavailable',
};
/** What llama.cpp answers until its model is in memory. */
const LOADING_CODE = 'unavailable_error';
const SPEND_LIMIT_CODE = /_(?:spend|usage)_limit_exceeded$/;

/**
 * The errors that have no code. A message may quote the row, so a phrase that would stop the run must open it.
 * Each entry names the providers that use the phrase.
 */
const WORDINGS: [kind: Fault['kind'], statuses: number[], phrase: RegExp][] = [
  ['quota', [400], /^(?:your|the) credit balance is too low/i], // Anthropic
  ['quota', [400], /^you have reached your specified (?:workspace )?API usage limits/i], // Anthropic
  ['quota', [403], /^(?:key|budget) limit exceeded/i], // OpenRouter
  ['quota', [403, 429], /^your .*team .*(?:used all available credits|have any credits)/i], // xAI
  ['quota', [400, 429], /^budget has been exceeded/i], // LiteLLM
  ['quota', [429], /^insufficient balance/i], // Z.ai
  ['auth', [400], /^(?:API key not valid|API key expired|please pass a valid API key)/i], // Gemini
  ['auth', [400], /^incorrect API key provided/i], // xAI
  ['unknown_model', [400], /^the provided model identifier is invalid/i], // Bedrock
  ['context_too_long', [400], /maximum context length/i], // vLLM, OpenRouter, DeepSeek, Mistral
  ['context_too_long', [400], /(?:prompt|input) is too long|exceed context limit/i], // Anthropic, Bedrock
  ['context_too_long', [400], /exceed model maximum|exceeds the context window/i], // Bedrock, OpenAI's Responses
  ['context_too_long', [400], /input token count .*exceeds the maximum/i], // Gemini
  ['context_too_long', [400], /maximum prompt length is|reduce the length of the messages/i], // xAI, Groq
  ['context_too_long', [400, 500], /(?:greater than|exceeds) the context length/i], // LM Studio, Ollama
  ['context_too_long', [400, 500], /exceeds the available context size|input .*is too large to process/i], // llama.cpp
  ['context_too_long', [422], /`inputs` tokens \+ `max_new_tokens` must be/], // Together, Text Generation Inference
  ['content_filtered', [400], /prompt was flagged|limited access to this content for safety/i], // OpenAI
  ['content_filtered', [400], /output blocked by content filtering policy/i], // Anthropic
  ['content_filtered', [400], /^content exists risk/i], // DeepSeek
  ['content_filtered', [403], /requires moderation.*input was flagged/i], // OpenRouter
  ['rejected', [500, 501], /response_format|json[ _]schema|\bgrammar\b/i], // llama.cpp, Ollama
];
const LONGEST_MESSAGE = 8_000;

export interface ErrorResponse {
  status: number;
  headers: ResponseHeaders;
  /** Parsed JSON, or else the text. */
  body: unknown;
}

/** Classifies a provider's error by its codes, then by the few known wordings, then by its status. */
export function faultOfError({ status, headers, body }: ErrorResponse, now: number): Fault {
  const error = errorIn(body);
  const message = messageIn(error)?.slice(0, LONGEST_MESSAGE);
  const fault = { ...statusFault(status, headers, now), ...(message && { message }) };
  const codes = codesIn(error);
  if (codes.includes(LOADING_CODE))
    return { ...fault, kind: 'unavailable', detail: `${fault.detail} ${LOADING_CODE}`, isLoading: true };
  const known = codes.find((code) => getOwn(KIND_OF_CODE, code));
  if (known) return { ...fault, kind: KIND_OF_CODE[known] as Fault['kind'], detail: `${fault.detail} ${known}` };
  if (isSpent(status, error, codes)) return { ...fault, kind: 'quota' };
  const worded = WORDINGS.find(([, statuses, phrase]) => statuses.includes(status) && phrase.test(message ?? ''));
  return worded ? { ...fault, kind: worded[0] } : fault;
}

/** A gateway that has already sent its 200 reports a later failure in the body, with the status as its code. */
export function statusWithin(body: unknown): number {
  const code = at(errorIn(body), 'code');
  return typeof code === 'number' && code >= 400 && code < 600 ? code : 502;
}

/** Most servers nest the error, some put its fields at the top, and Gemini wraps the whole in a list. */
function errorIn(body: unknown): unknown {
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  return isRow(at(outer, 'error')) ? at(outer, 'error') : outer;
}

function codesIn(error: unknown): string[] {
  const places = [['details', 'error_code'], ['metadata', 'reason'], ['code'], ['type'], ['metadata', 'error_type']];
  return places.map((path) => at(error, ...path)).filter((code) => typeof code === 'string');
}

function messageIn(error: unknown): string | undefined {
  if (typeof error === 'string') return error.trim();
  const said = at(error, 'message') ?? at(error, 'error') ?? at(error, 'detail');
  // OpenRouter's own message says only that its upstream failed.
  const parts = [said, at(error, 'metadata', 'raw')].filter((part) => part != null);
  return parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join(': ');
}

function isSpent(status: number, error: unknown, codes: string[]): boolean {
  if (codes.some((code) => SPEND_LIMIT_CODE.test(code))) return true;
  // OpenRouter names the budget that ran out, and Gemini the quota.
  if (status === 403) return typeof at(error, 'metadata', 'limit_source') === 'string';
  return status === 429 && /"quotaId":"[^"]*PerDay/.test(JSON.stringify(at(error, 'details') ?? null));
}

function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((parent, key) => (isRow(parent) ? getOwn(parent, key) : undefined), value);
}
