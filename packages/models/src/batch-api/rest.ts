import { StringDecoder } from 'node:string_decoder';
import type * as z from 'zod';
import { bytesUpTo, type Clock } from '#base';
import { LIMITS, type Provider } from '#schema';
import type { Fault } from '../contract.ts';
import { connectionFault } from '../http/connection-faults.ts';
import { interception, TOO_LARGE } from '../http/faults.ts';
import type { StreamedRequest, StreamedResponse, StreamTransport } from '../http/wire.ts';
import { MALFORMED } from '../providers/client.ts';
import { faultOfError } from '../providers/error-body.ts';
import { extraHeaders, parseOrKeep } from '../providers/json-api.ts';
import { BatchApiError } from './error.ts';

/** Of silence. These routes do no slow work, but a provider reads a large upload through before it answers. */
const TIMEOUT_MS = 120_000;

export interface RestOptions {
  provider: Provider;
  headers: Record<string, string>;
  transport: StreamTransport;
  clock: Clock;
  mask: (fault: Fault) => Fault;
}

export interface RestRequest {
  method: StreamedRequest['method'];
  /** Under the endpoint's path. */
  route: string;
  query?: Record<string, string>;
  body?: { type: string; bytes: number; chunks: AsyncIterable<string> | string };
  abort: AbortSignal;
}

export function jsonBody(value: object): RestRequest['body'] {
  const text = JSON.stringify(value);
  return { type: 'application/json', bytes: Buffer.byteLength(text), chunks: text };
}

/** Requests to the routes that manage a provider's jobs. Each is made once, and any failure is a `BatchApiError`. */
export class Rest {
  readonly #options: RestOptions;
  readonly #endpoint: URL;
  /** With no closing slash. */
  readonly basePath: string;

  constructor(options: RestOptions) {
    this.#options = options;
    this.#endpoint = new URL(options.provider.endpoint ?? '');
    this.basePath = this.#endpoint.pathname.replace(/\/+$/, '');
  }

  async json<T>(request: RestRequest, schema: z.ZodType<T>): Promise<T> {
    const parsed = schema.safeParse(parseOrKeep(await textOf(await this.#open(request))));
    if (!parsed.success) throw new BatchApiError(MALFORMED.fault);
    return parsed.data;
  }

  /** A file of JSON Lines, as a stream. A line that is not as described is left out, and so counts as missing. */
  async *records<T>(request: RestRequest, schema: z.ZodType<T>): AsyncGenerator<T> {
    const recordsIn = (lines: string[]): T[] => lines.flatMap((line) => schema.safeParse(parseOrKeep(line)).data ?? []);
    const decoder = new StringDecoder('utf8');
    let unfinished = '';
    for await (const chunk of chunksOf(await this.#open(request))) {
      const lines = decoder.write(chunk).split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      if (unfinished.length > LIMITS.replyBytes) throw new BatchApiError(TOO_LARGE);
      yield* recordsIn(lines);
    }
    yield* recordsIn([unfinished + decoder.end()]);
  }

  /** What is already gone is no fault. */
  async delete(route: string, abort: AbortSignal): Promise<void> {
    try {
      await textOf(await this.#open({ method: 'DELETE', route, abort }));
    } catch (error) {
      if (!(error instanceof BatchApiError && error.status === 404)) throw error;
    }
  }

  async #open({ method, route, query, body, abort }: RestRequest): Promise<StreamedResponse> {
    const { provider, headers, transport, clock, mask } = this.#options;
    const search = new URLSearchParams([...this.#endpoint.searchParams, ...Object.entries(query ?? {})]).toString();
    const framing = body && { 'content-type': body.type, 'content-length': String(body.bytes) };
    const response = await transport(
      {
        method,
        origin: this.#endpoint.origin,
        path: this.basePath + route + (search && `?${search}`),
        headers: { 'user-agent': 'fanmill', ...headers, ...extraHeaders({ provider }), ...framing },
        body: body?.chunks,
      },
      { timeoutMs: TIMEOUT_MS, abort },
    );
    if ('kind' in response) throw new BatchApiError(response);
    const { status } = response;
    const intercepted = interception(status, response.headers);
    if (status < 300 && !intercepted) return response;
    const said = parseOrKeep(await textOf(response));
    throw new BatchApiError(intercepted ?? mask(faultOfError({ ...response, body: said }, clock.now())), status);
  }
}

async function* chunksOf({ body }: StreamedResponse): AsyncGenerator<Buffer> {
  try {
    yield* body;
  } catch (error) {
    throw new BatchApiError(connectionFault(error));
  }
}

async function textOf(response: StreamedResponse): Promise<string> {
  const bytes = await bytesUpTo(chunksOf(response), LIMITS.replyBytes);
  if (!bytes) throw new BatchApiError(TOO_LARGE);
  return bytes.toString();
}
