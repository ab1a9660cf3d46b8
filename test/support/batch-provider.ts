/** OpenAI's and Anthropic's batch APIs, and their direct routes, for tests: on loopback, or in memory on any clock. */
import { createServer, type ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import type { StreamTransport } from '#models';
import * as shapes from './batch-shapes.ts';
import type { JobFacts, Outcome } from './batch-shapes.ts';

export type Vendor = 'openai' | 'anthropic';

export interface BatchLine {
  custom_id: string;
  body: Record<string, ReturnType<typeof JSON.parse>>;
  /** The text of its last message. */
  prompt: string;
  /** The number after `#` in its first message. */
  row: number;
}

export interface BatchJob extends JobFacts {
  vendor: Vendor;
  lines: BatchLine[];
  /** Anthropic's. */
  results: string;
  isDeleted: boolean;
}

export interface Exchange {
  method: string;
  url: string;
  headers: Record<string, unknown>;
  body: Buffer;
}
interface Reply {
  status: number;
  body: unknown;
}

/** `repeat` is how often the same request has been run before. Nothing means an echo. A missing line is not run. */
export type LineScript = (line: BatchLine & { repeat: number }) => Outcome | 'missing' | false | undefined | void;

const PAGE = 3;
const ok = (body: unknown): Reply => ({ status: 200, body });
const jsonLines = (records: unknown[]) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

export class BatchProvider {
  readonly jobs: BatchJob[] = [];
  readonly files = new Map<string, string>();
  readonly requests: Exchange[] = [];
  /** The prompts that were answered, and so billed: in jobs, and by direct calls of rows. */
  readonly billed: string[] = [];
  readonly direct: string[] = [];
  script: LineScript = () => {};
  /** A job ends at the first look at it once this is true. */
  isDue: (job: BatchJob) => boolean = () => true;
  /** Why a new job fails validation, if it does. On Anthropic, anything here is a 429. */
  validate: (job: BatchJob) => JobFacts['errors'] = () => [];
  /** The result lines as they are sent, by default backwards. */
  arrange: <T>(results: T[]) => T[] = (results) => results.toReversed();
  /** May replace a reply, or with `lost` drop it. Calling `serve` does what was asked. */
  intercept: (request: Exchange, serve: () => Reply) => Reply | 'lost' = (_, serve) => serve();
  /** Writes a reply's body, on loopback. */
  send: (response: ServerResponse, text: string, request: Exchange) => void = (response, text) => response.end(text);
  now = () => Date.now();
  base = 'http://127.0.0.1:9/v1';
  readonly #repeats = new Map<string, number>();
  #ids = 0;

  /** The jobs that passed validation. */
  get accepted() {
    return this.jobs.filter(({ state }) => state !== 'failed');
  }

  get running() {
    return this.jobs.filter(({ state }) => state === 'running' || state === 'cancelling');
  }

  /** The files and batches that hold prompts or replies. */
  get leftovers() {
    const batches = this.jobs.filter(({ vendor, isDeleted }) => vendor === 'anthropic' && !isDeleted);
    return [...this.files.keys(), ...batches.map(({ id }) => id)];
  }

  readonly transport: StreamTransport = async ({ method, path, headers, body = '' }) => {
    let text = '';
    for await (const chunk of typeof body === 'string' ? [body] : body) text += chunk;
    if (Buffer.byteLength(text) !== Number(headers['content-length'] ?? 0)) throw new Error('A wrong content-length.');
    const reply = this.#answer({ method, url: path, headers, body: Buffer.from(text) });
    if (reply === 'lost') return { kind: 'unavailable', detail: 'connection reset' };
    return { status: reply.status, headers: {}, body: Readable.from([Buffer.from(reply.text)]) };
  };

  httpServer() {
    return createServer((incoming, response) => {
      const { method = '', url = '', headers } = incoming;
      const serve = (chunks: Buffer[]) => {
        this.base = `http://${headers.host}/v1`;
        const request = { method, url, headers, body: Buffer.concat(chunks) };
        const reply = this.#answer(request);
        if (reply === 'lost') return void response.destroy();
        response.statusCode = reply.status;
        this.send(response.setHeader('content-type', reply.type), reply.text, request);
      };
      void incoming.toArray().then(serve, () => {});
    });
  }

  /** Runs a job's lines; after a cancel, only the first half. */
  finish(job: BatchJob) {
    const runs = job.state === 'cancelling' ? job.size >> 1 : job.size;
    const results = job.lines.flatMap((line, index) => {
      const outcome = index < runs ? this.#run(line, this.billed) : 'cancelled';
      return outcome === 'missing' ? [] : { id: line.custom_id, outcome };
    });
    job.outcomes = results.map(({ outcome }) => outcome);
    job.state = job.state === 'cancelling' ? 'cancelled' : job.outcomes.includes('expired') ? 'expired' : 'completed';
    const sent = this.arrange(results);
    if (job.vendor === 'anthropic') {
      job.results = jsonLines(sent.map(({ id, outcome }) => shapes.anthropicResult(id, outcome)));
      return;
    }
    const records = sent.map(({ id, outcome }) => {
      if (typeof outcome === 'string') return { custom_id: id, response: null, error: { code: `batch_${outcome}` } };
      const { status, body } = openAiReply(job.endpoint, outcome);
      return { custom_id: id, response: { status_code: status, request_id: 'req', body }, error: null };
    });
    for (const file of ['output', 'error'] as const) {
      const own = records.filter(({ response }) => (response?.status_code === 200) === (file === 'output'));
      if (own.length > 0) this.files.set((job.files[file] = `file-${this.#ids++}`), jsonLines(own));
    }
  }

  #answer(request: Exchange) {
    this.requests.push(request);
    const reply = this.intercept(request, () => this.#route(request));
    if (reply === 'lost') return reply;
    const { status, body } = reply;
    if (typeof body === 'string') return { status, type: 'application/octet-stream', text: body };
    return { status, type: 'application/json', text: JSON.stringify(body) };
  }

  #route(request: Exchange): Reply {
    const { pathname, searchParams } = new URL(request.url, this.base);
    const [, area, id, action = ''] =
      /^\/v1\/(messages\/batches|batches|files)(?:\/([^/]+)(?:\/(\w+))?)?$/.exec(pathname) ?? [];
    if (!area) return this.#callDirectly(pathname, request);
    if (request.body.length > (area === 'files' ? 200e6 : 256e6)) return errorReply('openai', 413);
    if (area === 'files') return this.#file(request, id);
    const vendor = area === 'batches' ? 'openai' : 'anthropic';
    const jobs = this.jobs.filter((job) => job.vendor === vendor && !job.isDeleted).reverse();
    if (!id && request.method === 'POST') return this.#create(vendor, JSON.parse(request.body.toString()));
    if (!id) {
      const after = searchParams.get(vendor === 'openai' ? 'after' : 'after_id');
      const rest = jobs.slice(jobs.findIndex((job) => job.id === after) + 1);
      const data = rest.slice(0, PAGE).map((job) => this.#look(job));
      return ok({
        data,
        has_more: rest.length > PAGE,
        first_id: data[0]?.id ?? null,
        last_id: data.at(-1)?.id ?? null,
      });
    }
    const job = jobs.find((candidate) => candidate.id === id);
    if (!job) return errorReply(vendor, 404);
    if (action === 'cancel') {
      if (job.state !== 'running') return errorReply(vendor, 409);
      job.state = 'cancelling';
      return ok(this.#shapeOf(job));
    }
    if (request.method === 'GET' && !action) return ok(this.#look(job));
    if (this.running.includes(job)) return errorReply(vendor, 400);
    if (action === 'results') return ok(job.results);
    job.isDeleted = true;
    return ok({ id, type: 'message_batch_deleted' });
  }

  #file({ method, headers, body }: Exchange, id: string | undefined): Reply {
    if (id) {
      const content = this.files.get(id);
      if (content === undefined) return errorReply('openai', 404);
      return ok(method === 'DELETE' ? { id, object: 'file', deleted: this.files.delete(id) } : content);
    }
    const parts = body.toString().split(`--${/boundary=(.+)/.exec(String(headers['content-type']))?.[1]}`);
    const field = (name: string) => parts.find((part) => part.includes(`; name="${name}"`)) ?? '';
    const contentOf = (part: string) => part.slice(part.indexOf('\r\n\r\n') + 4, -2);
    const filename = /filename="(.+\.jsonl)"/.exec(field('file'))?.[1];
    if (contentOf(field('purpose')) !== 'batch' || !filename) return errorReply('openai', 400);
    const file = shapes.openAiFile(`file-${this.#ids++}`, filename, body.length);
    this.files.set(file.id, contentOf(field('file')));
    return ok(file);
  }

  #create(vendor: Vendor, params: ReturnType<typeof JSON.parse>): Reply {
    const { endpoint = '', input_file_id: input = '', metadata = null } = params;
    const fromFile = this.files.get(input)?.trimEnd().split('\n');
    const items = vendor === 'openai' ? fromFile?.map((line) => JSON.parse(line)) : params.requests;
    if (!items || (vendor === 'openai' && params.completion_window !== '24h')) return errorReply(vendor, 400);
    const lines: BatchLine[] = items.map((item) => lineOf(item.custom_id, item.body ?? item.params));
    const ids = new Set(lines.map(({ custom_id }) => custom_id).filter((id) => /^[\w-]{1,64}$/.test(id)));
    const isUniform = items.every(
      (item) => item.url === endpoint && item.method === 'POST' && item.body.model === items[0].body.model,
    );
    if (
      ids.size < lines.length ||
      ids.size > (vendor === 'openai' ? 50_000 : 100_000) ||
      (vendor === 'openai' && !isUniform)
    )
      return errorReply(vendor, 400);
    const job: BatchJob = {
      id: `batch_${this.#ids++}`,
      vendor,
      createdAt: this.now(),
      state: 'running',
      endpoint,
      metadata,
      lines,
      size: lines.length,
      outcomes: [],
      files: { input },
      errors: [],
      results: '',
      isDeleted: false,
    };
    const errors = this.validate(job);
    if (errors.length > 0 && vendor === 'anthropic') return errorReply(vendor, 429);
    this.jobs.push(job);
    // OpenAI accepts the call, and fails the job afterwards.
    const reply = ok(this.#shapeOf(job));
    if (errors.length > 0) Object.assign(job, { state: 'failed', errors });
    return reply;
  }

  #look(job: BatchJob) {
    if (job.state === 'cancelling' || (job.state === 'running' && this.isDue(job))) this.finish(job);
    return this.#shapeOf(job);
  }

  #shapeOf(job: BatchJob) {
    return job.vendor === 'openai' ? shapes.openAiBatch(job) : shapes.anthropicBatch(job, this.base);
  }

  #callDirectly(path: string, { body }: Exchange): Reply {
    const line = lineOf('', JSON.parse(body.toString()));
    const scripted = line.prompt.startsWith('Hello!') ? { text: 'Hi' } : this.#run(line, this.direct);
    const outcome = typeof scripted === 'string' ? { status: 500 } : scripted;
    if (path !== '/v1/messages') return openAiReply(path, outcome);
    if ('text' in outcome) return ok(shapes.anthropicMessage(outcome.text));
    return { status: outcome.status, body: shapes.anthropicError(outcome.status, outcome.message) };
  }

  #run(line: BatchLine, bill: string[]) {
    const repeat = this.#repeats.get(line.prompt) ?? 0;
    this.#repeats.set(line.prompt, repeat + 1);
    const outcome = this.script({ ...line, repeat }) || { text: `<${line.prompt}>` };
    if (typeof outcome === 'object' && 'text' in outcome) bill.push(line.prompt);
    return outcome;
  }
}

function lineOf(custom_id: string, body: BatchLine['body']): BatchLine {
  const texts: string[] = body.input ?? body.messages.map(({ content }) => content[0]?.text ?? content);
  return { custom_id, body, prompt: texts.at(-1) ?? '', row: Number(/#(\d+)/.exec(texts.join())?.[1]) };
}

function openAiReply(path: string, outcome: Exclude<Outcome, string>): Reply {
  if ('status' in outcome) return { status: outcome.status, body: shapes.openAiError(outcome.code, outcome.message) };
  return ok((path.endsWith('/embeddings') ? shapes.openAiEmbedding : shapes.openAiCompletion)(outcome.text));
}

export function errorReply(vendor: Vendor, status: number, code?: string): Reply {
  return { status, body: vendor === 'openai' ? shapes.openAiError(code) : shapes.anthropicError(status) };
}
