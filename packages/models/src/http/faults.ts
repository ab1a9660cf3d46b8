import { LIMITS } from '#schema';
import type { Fault } from '../contract.ts';
import { PROXY_WANTS_PASSWORD } from './connection-faults.ts';
import type { ResponseHeaders } from './wire.ts';

const KIND_OF_STATUS: Record<number, Fault['kind']> = {
  401: 'auth',
  402: 'quota',
  403: 'auth',
  404: 'unknown_model',
  408: 'timeout',
  409: 'unavailable',
  413: 'context_too_long',
  429: 'throttled',
};

const SIGN_IN = "If this network has a login page, sign in; else check the provider's endpoint";

export const TOO_LARGE: Fault = { kind: 'rejected', detail: `a reply over ${LIMITS.replyBytes / 2 ** 20} MiB` };

/** Classifies an error by its status and headers alone. */
export function statusFault(status: number, headers: ResponseHeaders, now: number): Fault {
  const detail = `HTTP ${status}`;
  const intercepted = interception(status, headers);
  if (intercepted) return intercepted;
  const isPassing = status >= 500 || headers['x-should-retry'] === 'true';
  const kind = KIND_OF_STATUS[status] ?? (isPassing ? 'unavailable' : 'rejected');
  const retryAfterMs = retryAfter(headers, now);
  return retryAfterMs > 0 ? { kind, detail, retryAfterMs } : { kind, detail };
}

/** An answer that comes from something between us and the API, such as a captive portal or a company's filter. */
export function interception(status: number, headers: ResponseHeaders): Fault | undefined {
  const detail = `HTTP ${status}`;
  if (status === 407) return PROXY_WANTS_PASSWORD;
  if (status === 511) return { kind: 'unavailable', detail: `${detail}, the network wants a login`, remedy: SIGN_IN };
  if (status >= 300 && status < 400) {
    // The rest of the address may hold a token.
    const target = URL.parse(String(headers.location))?.origin;
    return { kind: 'unavailable', detail: `${detail}, a redirect${target ? ` to ${target}` : ''}`, remedy: SIGN_IN };
  }
  if (!String(headers['content-type']).toLowerCase().startsWith('text/html')) return undefined;
  const page = `${detail} with a web page`;
  if (status < 300) return { kind: 'unavailable', detail: page, remedy: SIGN_IN };
  const remedy = 'A gateway or a filter answers in its place: have it let these requests through';
  return status === 403 ? { kind: 'auth', detail: page, remedy } : undefined;
}

/** Milliseconds, or NaN when the response names no wait. */
function retryAfter(headers: ResponseHeaders, now: number): number {
  const first = (name: string): string => [headers[name]].flat()[0] ?? '';
  const exact = Number(first('retry-after-ms')) || Number(first('x-amz-retry-after'));
  if (exact > 0) return exact;
  const value = first('retry-after');
  if (!Number.isNaN(Number(value))) return Number(value) * 1000;
  // A date is on the server's clock, which may not agree with ours.
  return parseHttpDate(value) - (parseHttpDate(first('date')) || now);
}

/** The oldest of HTTP's three date forms leaves its zone unsaid. */
function parseHttpDate(text: string): number {
  return Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text);
}

export function timeoutFault(timeoutMs: number): Fault {
  return { kind: 'timeout', detail: `no reply within ${timeoutMs / 1000} s` };
}
