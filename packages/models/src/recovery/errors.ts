import { counted } from '#base';
import { CellError, Halt, type ModelConfig } from '#schema';
import type { Fault } from '../contract.ts';

const LONGEST_QUOTE = 400;
const RAISE_TIMEOUT = "raise `timeout` in the alias's inference_parameters and run `create` again with --retry-failed";

/** A fault that is one row's own. */
export function rowError(fault: Fault, tries: number): CellError {
  const error = errorOfKind(fault, tries);
  return fault.message ? error.addDetail({ provider_message: fault.message }) : error;
}

function errorOfKind({ kind, detail }: Fault, tries: number): CellError {
  const after = `after ${counted(tries, 'try', 'tries')}`;
  switch (kind) {
    case 'throttled':
      return new CellError(
        'rate_limited',
        `the provider throttled this request ${counted(tries, 'time')} (${detail}) while it served others`,
      );
    case 'timeout':
      return new CellError('timeout', `the request timed out (${detail}) ${after}`, { transient: true });
    case 'unavailable':
      return new CellError('provider_unavailable', `the provider failed (${detail}) ${after}`, { transient: true });
    case 'auth':
      return new CellError('auth', `the provider denied this request (${detail}) while it served others`);
    case 'context_too_long':
      return new CellError(kind, `the request is too long for the model (${detail})`);
    case 'content_filtered':
      return new CellError(kind, `the provider's content filter blocked the request (${detail})`);
    default:
      return new CellError('provider_rejected', `the request was rejected (${detail})`);
  }
}

/** How long a fault has lasted. */
export interface Spell {
  requests: number;
  ms: number;
}

/** A fault that no row can get past. */
export function runError(model: ModelConfig, { kind, detail, retryAfterMs, remedy }: Fault, spell: Spell): Halt {
  const provider = `Provider "${model.provider}"`;
  const target = targetOf(model);
  const seen = `${detail}, ${counted(spell.requests, 'request')}`;
  const lasted = `${seen} in ${timeSpan(spell.ms)}`;
  if (remedy) return new Halt('network_error', `${provider} can't be reached: ${detail}. ${remedy}. Then resume.`);
  switch (kind) {
    case 'auth':
      return new Halt(
        'auth',
        `${provider} refused access to ${target}: ${seen}. Check its api_key or credentials, and that they may use this model; then resume.`,
      );
    case 'unknown_model':
      return new Halt(
        'unknown_model',
        `${provider} does not know ${target}: ${seen}. Check the model's id and the provider's endpoint.`,
      );
    case 'quota':
      return new Halt(
        'quota_exhausted',
        `${provider} has no credit or quota left for ${target}: ${seen}. Add credit or raise the quota, then resume.`,
      );
    case 'throttled': {
      const asked = retryAfterMs ? ` It asks for a wait of ${timeSpan(retryAfterMs)}.` : '';
      return new Halt(
        'throttled',
        `${provider} throttles every call to ${target}: ${lasted}.${asked} Check the account's rate limits, and resume later, or with --wait-for-provider.`,
      );
    }
    case 'timeout':
      return new Halt(
        'provider_outage',
        `${provider} answers no call to ${target} in time: ${lasted}. Check its status and resume, or ${RAISE_TIMEOUT}.`,
      );
    case 'unavailable':
      return new Halt(
        'provider_outage',
        `${provider} fails every call to ${target}: ${lasted}. Check its endpoint and status, and resume when it is back, or with --wait-for-provider.`,
      );
    default:
      return new Halt(
        'health_check_failed',
        `${provider} rejected a short test request to ${target}: ${detail}. Check the model's id and inference_parameters, and the provider's max_tokens_field; or set skip_health_check.`,
      );
  }
}

export function withProviderMessage({ code, message }: Halt, said: string): Halt {
  const line = said.replace(/[\s\p{C}]+/gu, ' ');
  const brief = line.length > LONGEST_QUOTE ? `${line.slice(0, LONGEST_QUOTE)}…` : line;
  return new Halt(code, `${message} The provider said: ${brief}`);
}

/** The model is up, and most of the rows' requests take longer than they are given. */
export function tooSlow(model: ModelConfig, timeoutMs: number): Halt {
  return new Halt(
    'timeout',
    `Most calls to ${targetOf(model)} get no reply within its timeout of ${timeoutMs / 1000} s, and may be billed all the same. Lower max_parallel_requests if the server queues them, or ${RAISE_TIMEOUT}.`,
  );
}

/** Requests are rejected whatever they hold, where they used to pass. */
export function refusesAll(model: ModelConfig, { detail }: Fault, { requests }: Spell): Halt {
  return new Halt(
    'network_error',
    `Provider "${model.provider}" now rejects every call to ${targetOf(model)}, even a short test request: ${detail}, ${counted(requests, 'request')}. Check any gateway or proxy on the way, and the account; then resume.`,
  );
}

function targetOf({ model, alias }: ModelConfig): string {
  return `model "${model}" (alias "${alias}")`;
}

export function timeSpan(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}
