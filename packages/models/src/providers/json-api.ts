import { stringifyJson } from '#base';
import type { Exchange } from '../contract.ts';
import type { Bounds } from '../http/client.ts';
import type { Connection } from './client.ts';
import { judgeResponse, type Operation } from './operation.ts';

/** Headers that describe the body or the connection, which only the HTTP client can get right. */
const FRAMING_HEADERS = new Set(['content-length', 'transfer-encoding', 'connection', 'accept-encoding']);

/** POSTs JSON to routes under a provider's endpoint. */
export class JsonApi {
  readonly #connection: Connection;
  readonly #origin: string;
  readonly #query: string;
  readonly #headers: Record<string, string>;
  /** The endpoint's path, with no closing slash. */
  readonly basePath: string;

  constructor(connection: Connection, headers: Record<string, string>) {
    const { origin, pathname, search } = new URL(connection.provider.endpoint ?? '');
    this.#connection = connection;
    this.#origin = origin;
    this.#query = search;
    this.basePath = pathname.replace(/\/+$/, '');
    this.#headers = {
      'content-type': 'application/json',
      'user-agent': 'fanmill',
      ...headers,
      ...extraHeaders(connection),
    };
  }

  /** `prefix` goes between the endpoint's path and the operation's route. */
  async perform(operation: Operation, bounds: Bounds, prefix = ''): Promise<Exchange> {
    const { http, clock } = this.#connection;
    const path = this.basePath + prefix + operation.route + this.#query;
    const response = await http.send(
      { method: 'POST', origin: this.#origin, path, headers: this.#headers, body: serialise(operation.body) },
      bounds,
    );
    if ('kind' in response) return { ok: false, fault: response };
    const { status, headers, body } = response;
    return judgeResponse(operation, { status, headers, body: parseOrKeep(body.toString()) }, clock.now());
  }
}

export function extraHeaders({ provider }: Pick<Connection, 'provider'>): Record<string, string> {
  const entries = Object.entries(provider.extra_headers ?? {}).map(
    ([name, value]) => [name.toLowerCase(), value] as const,
  );
  return Object.fromEntries(entries.filter(([name]) => !FRAMING_HEADERS.has(name)));
}

/** The native writer is much the faster, but refuses the large integers that an `extra_body` may hold. */
export function serialise(body: object): string {
  try {
    return JSON.stringify(body);
  } catch {
    return stringifyJson(body);
  }
}

export function parseOrKeep(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
