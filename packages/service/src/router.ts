import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { methodNotAllowed } from 'hono/method-not-allowed';
import type * as z from 'zod';
import { stringifyJson, type Value } from '#base';
import { checkDocumentSize, LIMITS, parseDocument } from '#schema';
import { describeError, parseRequest, Refusal } from './errors.ts';
import type { Host } from './host.ts';
import type { Runs } from './runs.ts';

export interface Call<Query> {
  runs: Runs;
  /** The `{id}` of the path. */
  id: string;
  query: Query;
  /** Undefined when the request has none. */
  body: Value | undefined;
  idempotencyKey: string | undefined;
}

export interface Route<Query = unknown, Reply = unknown> {
  method: 'GET' | 'POST';
  path: string;
  operation: string;
  summary: string;
  query: z.ZodType<Query>;
  body?: { name: string; schema: z.ZodType; required: boolean };
  idempotent?: true;
  /** Only such a route waits for plugins, so that one which is slow to load can't keep a run from being cancelled. */
  usesPlugins?: true;
  status?: 201 | 202;
  reply: z.ZodType<Reply>;
  handle(call: Call<Query>): Promise<NoInfer<Reply>>;
}

/** Lambda returns at most 6 MiB, and that is after the body has been quoted as a JSON string. */
const MOST_REPLY_BYTES = 6 * 2 ** 20 - 4096;

/** The routes as an app, which gives every refusal and fault the one error shape. */
export function createApp(routes: readonly Route[], runs: Runs): Hono {
  const app = new Hono({ strict: false });
  const refuse = (error: unknown, headers = {}): Response => errorReply(error, runs.host, headers);
  const onMethodNotAllowed = (_context: Context, methods: string[]): Response => {
    const allow = methods.join(', ');
    return refuse(new Refusal('method_not_allowed', `This route takes ${allow}.`), { allow });
  };
  app.use(methodNotAllowed({ app, onMethodNotAllowed }));
  app.use(bodyLimit({ maxSize: LIMITS.jobBytes, onError: () => checkDocumentSize(Infinity, 'body') as never }));
  for (const route of routes) {
    app.on(route.method, route.path.replace('{id}', ':id'), (context) => answer(route, runs, context));
  }
  return app
    .notFound(() => refuse(new Refusal('not_found', 'There is no such route. GET /openapi.json lists them.')))
    .onError((error) => refuse(error));
}

async function answer(route: Route, runs: Runs, { req }: Context): Promise<Response> {
  const query = parseRequest(route.query, req.query(), 'query');
  const bytes = Buffer.from(await req.arrayBuffer());
  // curl labels whatever it posts as a form, so only an explicit YAML type counts.
  const name = /\bya?ml\b/i.test(req.header('content-type') ?? '') ? 'body.yaml' : 'body.json';
  const body = route.body && (route.body.required || bytes.length > 0) ? await parseDocument(bytes, name) : undefined;
  const idempotencyKey = req.header('idempotency-key') || undefined;
  if (route.usesPlugins) await runs.host.revivePlugins?.();
  return jsonReply(
    route.status ?? 200,
    await route.handle({ runs, id: req.param('id') ?? '', query, body, idempotencyKey }),
  );
}

export function errorReply(thrown: unknown, host: Pick<Host, 'report'>, headers = {}): Response {
  const { status, ...error } = describeError(thrown);
  if (status >= 500 && !(thrown instanceof Refusal)) host.report(thrown);
  return jsonReply(status, { error }, headers);
}

function jsonReply(status: number, value: unknown, headers = {}): Response {
  const body = `${stringifyJson(value, { strict: true })}\n`;
  if (Buffer.byteLength(JSON.stringify(body)) > MOST_REPLY_BYTES) {
    throw new Refusal('too_large', "The reply is over the limit of 6 MiB. Download the run's files instead.");
  }
  return new Response(body, {
    status,
    headers: { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers },
  });
}
