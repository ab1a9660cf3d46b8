import * as z from 'zod';
import { stringifyJson } from '#base';
import type { Fault } from '../contract.ts';
import type { Bounds, HttpResponse } from '../http/client.ts';
import { interception, statusFault } from '../http/faults.ts';
import type { Connection } from './client.ts';

/** Headers that describe the body or the connection, which only the HTTP client can get right. */
const FRAMING_HEADERS = new Set(['content-length', 'transfer-encoding', 'connection', 'accept-encoding']);

const codes = z.object({ code: z.unknown().optional(), type: z.unknown().optional() });
/** Most servers nest the error, and some put its fields at the top. */
const errorBody = z.union([z.object({ error: codes }).transform(({ error }) => error), codes]).catch({});

export type JsonOutcome = { json: unknown; fault?: undefined } | { fault: Fault };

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

  async post(route: string, body: object, bounds: Bounds): Promise<JsonOutcome> {
    const path = this.basePath + route + this.#query;
    const response = await this.#connection.http.send(
      { method: 'POST', origin: this.#origin, path, headers: this.#headers, body: serialise(body) },
      bounds,
    );
    return 'kind' in response ? { fault: response } : this.#read(response);
  }

  #read({ status, headers, body }: HttpResponse): JsonOutcome {
    const json = parseOrUndefined(body);
    const isSuccess = status >= 200 && status < 300;
    if (isSuccess && json === undefined) {
      return { fault: interception(status, headers) ?? { kind: 'unavailable', detail: 'a reply that is not JSON' } };
    }
    if (isSuccess && !(json as { error?: unknown } | null)?.error) return { json };
    const { code, type } = errorBody.parse(json);
    // A gateway that has already sent its 200 reports a later failure in the body, with the status as its code.
    const stated = Number.isInteger(code) && Number(code) >= 400 && Number(code) < 600 ? Number(code) : 502;
    return { fault: statusFault(isSuccess ? stated : status, [code, type], headers, this.#connection.clock.now()) };
  }
}

export function extraHeaders({ provider }: Connection): Record<string, string> {
  const entries = Object.entries(provider.extra_headers ?? {}).map(
    ([name, value]) => [name.toLowerCase(), value] as const,
  );
  return Object.fromEntries(entries.filter(([name]) => !FRAMING_HEADERS.has(name)));
}

/** The native writer is much the faster, but refuses the large integers that an `extra_body` may hold. */
function serialise(body: object): string {
  try {
    return JSON.stringify(body);
  } catch {
    return stringifyJson(body);
  }
}

function parseOrUndefined(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
