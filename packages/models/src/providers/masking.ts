import type { Provider } from '#schema';
import type { Exchange } from '../contract.ts';

const LONGEST_MESSAGE = 2_000;
const MASK = '[masked]';
/** Shorter values, such as a placeholder key or a team's number, would blot out ordinary words. */
const SHORTEST_SECRET = 6;
/** Providers quote a key with its middle starred, or another's key whole. */
const KEY_LIKE = /\b(?:(?:sk|xai|nvapi)-|(?:gsk|hf)_|AIza|AKIA|ASIA)[\w*.-]{12,}/g;

/**
 * Takes a provider's key, and whatever else it is sent in headers or the query, out of a fault's message. The message
 * is then not enumerable, so that logging or serialising the fault can't show it.
 */
export function maskerOf(provider: Provider, key: string | null): (exchange: Exchange) => Exchange {
  const headerValues = Object.values(provider.extra_headers ?? {}).map((value) => value.replace(/^\w+ (?=\S+$)/, ''));
  const query = [...(URL.parse(provider.endpoint ?? '')?.searchParams ?? [])];
  const queryValues = query.flatMap(([name, value]) => (name === 'api-version' ? [] : value));
  const secrets = [key ?? '', ...headerValues, ...queryValues]
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (exchange) => {
    if (exchange.ok || !exchange.fault.message) return exchange;
    const masked = secrets.reduce((text, secret) => text.replaceAll(secret, MASK), exchange.fault.message);
    const message = { value: masked.replace(KEY_LIKE, MASK).slice(0, LONGEST_MESSAGE), enumerable: false };
    return { ...exchange, fault: Object.defineProperty({ ...exchange.fault }, 'message', message) };
  };
}
