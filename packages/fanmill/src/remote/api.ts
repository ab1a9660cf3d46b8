import type * as z from 'zod';
import { parseJson, stringifyJson, systemClock, toPlain, type Value } from '#base';
import { ResumeMismatchError } from '#run';
import { checkDocumentSize, FanmillError, Halt, InvalidJobError, runErrorSchema, RunNotFoundError } from '#schema';
import { errorReplySchema } from '#service';
import { type Authorize, authorizer, type Outgoing, type RemoteOptions } from './auth.ts';
import { exchange, type Patience, type Reply } from './wire.ts';

/** In a full account a function is freed only when a batch ends, which can take a quarter of an hour. */
const PATIENCE_SECONDS = 1_200;

type Query = Record<string, string | number | boolean | undefined>;

interface Call {
  query?: Query;
  body?: unknown;
  idempotencyKey?: string;
  /** False for a request that spends money and has no key. */
  repeatable?: boolean;
  signal?: AbortSignal;
}

/** The HTTP API of one deployment. Refusals come back as the errors that a local run would throw. */
export class Api {
  /** Without a trailing slash. */
  readonly base: string;
  readonly #authorize: Authorize;
  readonly #patience: Patience;

  constructor(url: string, options: RemoteOptions, clock = systemClock) {
    const parsed = URL.canParse(url) ? new URL(url) : null;
    if (!parsed || !['http:', 'https:'].includes(parsed.protocol)) {
      throw new InvalidJobError({ path: 'remote', message: 'must be the http:// or https:// URL of a deployment' });
    }
    this.base = parsed.origin + parsed.pathname.replace(/\/runs\/[^/]+\/?$|\/+$/, '');
    this.#authorize = authorizer(parsed, options);
    this.#patience = { ms: (options.patience_seconds ?? PATIENCE_SECONDS) * 1000, onNotice: options.onNotice, clock };
  }

  get<T>(path: string, schema: z.ZodType<T>, query?: Query, signal?: AbortSignal): Promise<T> {
    return this.#call('GET', path, schema, { query, signal });
  }

  post<T>(path: string, schema: z.ZodType<T>, call: Call = {}): Promise<T> {
    return this.#call('POST', path, schema, call);
  }

  async *pages<T extends { next_cursor: string | null }>(
    path: string,
    schema: z.ZodType<T>,
    query?: Query,
  ): AsyncGenerator<T> {
    let cursor: string | undefined;
    do {
      const page = await this.get(path, schema, { ...query, cursor });
      yield page;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  async #call<T>(method: Outgoing['method'], path: string, schema: z.ZodType<T>, call: Call): Promise<T> {
    const url = new URL(this.base + path);
    // A signature covers `%20`, never the `+` that `searchParams` writes for a space.
    url.search = Object.entries(call.query ?? {})
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join('&');
    const body = call.body === undefined ? undefined : stringifyJson(call.body);
    checkDocumentSize(Buffer.byteLength(body ?? ''), 'job');
    const headers = {
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(call.idempotencyKey && { 'idempotency-key': call.idempotencyKey }),
    };
    const prepare = async () => ({ method, body, headers: await this.#authorize({ method, url, headers, body }) });
    return exchange(url, prepare, (reply) => readReply(reply, schema, url), { ...call, patience: this.#patience });
  }
}

async function readReply<T>({ statusCode, body }: Reply, schema: z.ZodType<T>, url: URL): Promise<T> {
  const document = jsonOrNull(await body.text());
  if (statusCode >= 300) throw errorOf(statusCode, toPlain(document), url);
  const parsed = schema.safeParse(document);
  if (parsed.success) return parsed.data;
  const message = `${url.origin} did not answer as Fanmill does. Check the URL, and that both run the same version.`;
  throw new FanmillError('remote_failed', message, { cause: parsed.error });
}

function jsonOrNull(text: string): Value {
  try {
    return parseJson(text);
  } catch {
    return null;
  }
}

function errorOf(status: number, document: unknown, url: URL): FanmillError {
  const error = errorReplySchema.safeParse(document).data?.error;
  if (!error) {
    if (status !== 403) return new FanmillError('remote_failed', `${url.origin} answered with HTTP ${status}.`);
    const advice = 'Check the AWS credentials and region, and that they allow execute-api:Invoke on it.';
    return new FanmillError('unauthorized', `${url.origin} refused the request (403). ${advice}`);
  }
  const { code, message, problems } = error;
  if (code === 'resume_mismatch') return new ResumeMismatchError(problems);
  if (problems.length > 0) return new InvalidJobError(problems);
  if (code === 'run_not_found')
    return new RunNotFoundError(url.origin + url.pathname.replace(/(\/runs\/[^/]+).*/, '$1'));
  if (code === 'unauthorized')
    return new FanmillError(code, `${url.origin} refused the request. Set FANMILL_TOKEN to its token.`);
  const halt = status === 422 && runErrorSchema.safeParse(error).data;
  return halt ? new Halt(halt.code, message) : new FanmillError(code, message);
}
