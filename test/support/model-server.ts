import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { type Provider, providerSchema } from '#schema';
import { listenOnLoopback } from './loopback.ts';

/** A one-pixel PNG, in base64. */
export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

type Content = string | { text?: string }[] | null;

export interface RequestBody {
  model?: string;
  messages?: { role: string; content: Content; [field: string]: unknown }[];
  input?: string[];
  prompt?: string;
  dimensions?: number;
  [field: string]: unknown;
}

export interface ReceivedRequest {
  /** Its place in the order of arrival, from 0. */
  index: number;
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: RequestBody;
  /** The text of the first user message, the embedding inputs, or the image prompt. */
  prompt: string;
  /** How many earlier requests had the same prompt. */
  repeat: number;
  /** Requests open when it arrived, itself included. */
  concurrency: number;
  /** It is the health check or a probe, and belongs to no row. */
  isProbe: boolean;
}

export interface ScriptedReply {
  /** From 400 up, the body is an error with `code` and `text`. */
  status?: number;
  code?: string;
  headers?: Record<string, string>;
  /** The completion, or an error's message. */
  text?: string | null;
  finish?: string;
  /** More fields of the assistant's message, such as `tool_calls` or `reasoning_content`. */
  message?: Record<string, unknown>;
  /** Null leaves usage out. */
  usage?: { prompt_tokens: number; completion_tokens: number } | null;
  /** The whole body, in place of the above. Text and bytes are sent as they are, anything else as JSON. */
  body?: unknown;
  /** `reset` drops the connection, `hang` never answers, and `cut` drops it halfway through the body. */
  fault?: 'reset' | 'hang' | 'cut';
}

/** A string is the completion. Nothing means the default: an echo of the prompt, a vector or an image. */
type Scripted = ScriptedReply | string | undefined | void;
export type Handler = (request: ReceivedRequest) => Scripted | Promise<Scripted>;

export interface ModelServer {
  /** A provider's `endpoint`. */
  url: string;
  /** A provider named `local` that points here. */
  provider: Provider;
  /** Everything received, probes included. */
  requests: ReceivedRequest[];
  /** The requests that belong to rows. */
  readonly calls: ReceivedRequest[];
  /** The most requests that were open at once. */
  peak: number;
  /** May be replaced at any time. */
  handler: Handler;
  close: () => Promise<void>;
}

/** An OpenAI-compatible server on loopback that answers as its handler says. */
export async function startModelServer(handler: Handler = () => {}): Promise<ModelServer> {
  const repeats = new Map<string, number>();
  let open = 0;

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const text = Buffer.concat(await incoming.toArray()).toString();
    const body: RequestBody = text ? JSON.parse(text) : {};
    const prompt = promptOf(body);
    const request: ReceivedRequest = {
      index: model.requests.length,
      method: incoming.method ?? '',
      path: incoming.url ?? '',
      headers: incoming.headers,
      body,
      prompt,
      repeat: repeats.get(prompt) ?? 0,
      concurrency: ++open,
      isProbe: ['Hello! Answer in one word.', 'Hello!', 'A plain blue circle.'].includes(prompt),
    };
    repeats.set(prompt, request.repeat + 1);
    model.requests.push(request);
    model.peak = Math.max(model.peak, open);
    try {
      const scripted = await model.handler(request);
      const reply = typeof scripted === 'string' ? { text: scripted } : (scripted ?? {});
      if (reply.fault !== 'hang') respond(request, reply, response);
      else if (!response.closed) await new Promise((resolve) => response.once('close', resolve));
    } finally {
      open--;
    }
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error: unknown) => {
      response.destroy();
      if (incoming.complete) throw error; // A fault in the handler must fail the test.
    });
  });
  const url = `http://${await listenOnLoopback(server)}/v1`;
  const model: ModelServer = {
    url,
    provider: providerSchema.parse({ name: 'local', endpoint: url }),
    requests: [],
    get calls() {
      return model.requests.filter(({ isProbe }) => !isProbe);
    },
    peak: 0,
    handler,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
  return model;
}

function promptOf({ messages, input, prompt }: RequestBody): string {
  const content = messages?.find(({ role }) => role === 'user')?.content;
  if (Array.isArray(content)) return content.map(({ text }) => text ?? '').join('');
  return content ?? input?.join('\n') ?? prompt ?? '';
}

function respond(request: ReceivedRequest, reply: ScriptedReply, response: ServerResponse): void {
  if (reply.fault === 'reset') return void response.socket?.resetAndDestroy();
  const body = reply.body ?? defaultBody(request, reply);
  const bytes = body instanceof Uint8Array ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  response.writeHead(reply.status ?? 200, {
    'content-type': 'application/json',
    'content-length': bytes.length,
    ...reply.headers,
  });
  if (reply.fault === 'cut') response.write(bytes.subarray(0, bytes.length >> 1), () => response.destroy());
  else response.end(bytes);
}

function defaultBody({ path, body, prompt }: ReceivedRequest, reply: ScriptedReply): object {
  if ((reply.status ?? 200) >= 400)
    return { error: { message: reply.text ?? 'Scripted error', code: reply.code ?? null } };
  const usage = reply.usage === undefined ? { prompt_tokens: 10, completion_tokens: 5 } : (reply.usage ?? undefined);
  if (path.endsWith('/images/generations')) return { data: [{ b64_json: PNG }] };
  if (path.endsWith('/embeddings')) {
    const vector = (text: string) => Array.from({ length: body.dimensions ?? 4 }, (_, axis) => text.length + axis / 4);
    return { data: body.input?.map((text, index) => ({ index, embedding: vector(text) })), usage };
  }
  const content = reply.text === undefined ? `Reply to: ${prompt}` : reply.text;
  const message = { role: 'assistant', content, ...reply.message };
  return { model: body.model, choices: [{ index: 0, message, finish_reason: reply.finish ?? 'stop' }], usage };
}
