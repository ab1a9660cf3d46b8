import { getOwn } from '#base';
import type { Runtime } from '../contract.ts';

const SECRET_NAME = /(?:^|[_-])(?:(?:api)?key|token|secret|password|authorization|cookie)(?:$|[_-])/i;
/** A shorter value, such as `none` or `true`, would hide ordinary words. */
const SHORTEST_KEY = 8;

/**
 * Returns a function that hides the keys which this process holds: those of the providers and tool servers, and any
 * header or environment variable that is named like one.
 */
export function keyMasker({ operator, env }: Pick<Runtime, 'operator' | 'env'>): (text: string) => string {
  const servers = [...operator.providers, ...operator.mcp_providers];
  const given = servers.flatMap((server) => ('api_key' in server && server.api_key ? [server.api_key] : []));
  const named = [
    env,
    ...operator.providers.map(({ extra_headers }) => extra_headers ?? {}),
    ...operator.mcp_providers.map((server) => ('env' in server ? server.env : {})),
  ].flatMap((values) => Object.entries(values).flatMap(([name, value]) => (SECRET_NAME.test(name) && value) || []));
  const keys = [...given.map((key) => getOwn(env, key) ?? key), ...named]
    .map((key) => key.trim().replace(/^(?:Bearer|Basic) +/, ''))
    .filter((key) => key.length >= SHORTEST_KEY)
    .sort((a, b) => b.length - a.length);
  return (text) => keys.reduce((masked, key) => masked.replaceAll(key, '[masked]'), text);
}
