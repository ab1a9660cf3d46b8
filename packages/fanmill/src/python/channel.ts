import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { getOwn, parseJson, stringifyJson } from '#base';
import { Halt } from '#schema';

/** A request has a `method` and an `id`, a notice only a `method`, and an answer only an `id`. */
interface Message {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: unknown;
}

/** Python's answer to a request that it could not fulfil, or ours to one of Python's. */
export class Refusal extends Error {
  readonly content: unknown;

  constructor(content: unknown) {
    super('The request was refused.');
    this.content = content;
  }
}

/** It may throw a `Refusal`. Anything else that it throws is a bug, and ends the process. */
type Handler = (params: never) => unknown;

/**
 * Requests in both directions between the engine and Python, one line of JSON each, over a pair of pipes.
 * `fanmill/_bridge/channel.py` is the other end.
 */
export class Channel {
  /** Settles once Python's end has closed. */
  readonly closed: Promise<void>;
  readonly #output: Writable;
  readonly #handlers: Record<string, Handler> = {};
  readonly #waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
  readonly #onBusy: ((isBusy: boolean) => void) | undefined;
  #lastId = 0;
  #unsent = '';
  #ending: Halt | null = null;

  /** `onBusy` hears whether any answer is awaited. */
  constructor(input: Readable, output: Writable, onBusy?: (isBusy: boolean) => void) {
    this.#output = output;
    this.#onBusy = onBusy;
    const lines = createInterface({ input, crlfDelay: Infinity });
    lines.on('line', (line) => this.#receive(line));
    for (const emitter of [lines, output]) emitter.on('error', () => lines.close());
    this.closed = new Promise<void>((resolve) => lines.once('close', resolve)).then(() => this.#end());
  }

  handle(handlers: Record<string, Handler>): void {
    Object.assign(this.#handlers, handlers);
  }

  /** Throws a `Refusal`, or a `Halt` if Python has ended. */
  request<Result>(method: string, params: unknown): Promise<Result> {
    if (this.#ending) return Promise.reject(this.#ending);
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    if (this.#waiting.size === 0) this.#onBusy?.(true);
    return new Promise<Result>((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  notify(method: string, params: unknown): void {
    this.#send({ method, params });
  }

  /** The messages of one turn of the event loop go in one write, which is most of the speed of a cheap column. */
  #send(message: Message): void {
    if (this.#ending) return;
    if (this.#unsent === '') setImmediate(() => this.#flush());
    this.#unsent += `${stringifyJson(message)}\n`;
    if (this.#unsent.length > FLUSH_CHARS) this.#flush();
  }

  #flush(): void {
    if (this.#unsent !== '') this.#output.write(this.#unsent);
    this.#unsent = '';
  }

  #receive(line: string): void {
    const message = tryParse(line);
    // A process that is killed may leave half a line. The end of the input follows at once, and must be heard first.
    if (!message) setImmediate(() => this.#refuseUnread(line));
    else if (message.method === undefined) this.#settle(message);
    else void this.#answer(message.method, message);
  }

  /** Whoever waits for a message that is too large or too deep to parse must not wait for ever. */
  #refuseUnread(line: string): void {
    const [, digits, kind] = /^{"id":(\d+),"(\w+)"/.exec(line) ?? [];
    const id = Number(digits);
    if (kind === 'method') this.#send({ id, error: UNREAD_REQUEST });
    else this.#settle({ id, error: UNREAD_ANSWER });
  }

  #settle(message: Message): void {
    const waiting = this.#waiting.get(message.id ?? 0);
    if (!waiting) return;
    this.#waiting.delete(message.id as number);
    if (this.#waiting.size === 0) this.#onBusy?.(false);
    if (message.error === undefined) waiting.resolve(message.result as never);
    else waiting.reject(new Refusal(message.error));
  }

  async #answer(method: string, { id, params }: Message): Promise<void> {
    try {
      const result = await (getOwn(this.#handlers, method) as Handler)(params as never);
      if (id !== undefined) this.#send({ id, result: result ?? null });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#send({ id, error: error.content });
    }
  }

  #end(): void {
    this.#ending = new Halt('interrupted', 'The Python process ended.');
    for (const waiting of this.#waiting.values()) waiting.reject(this.#ending);
    this.#waiting.clear();
  }
}

const FLUSH_CHARS = 1 << 20;

const UNREAD = 'a value that is too large or too deeply nested';
/** In the shapes of both a job's refusal and a model call's. */
const UNREAD_REQUEST = { name: 'Error', code: 'invalid_job', cause: 'misuse', message: `The call holds ${UNREAD}.` };
const UNREAD_ANSWER = { type: 'RangeError', message: UNREAD, stack: '', fault: `returned ${UNREAD}` };

function tryParse(line: string): Message | null {
  try {
    return parseJson(line) as Message;
  } catch {
    return null;
  }
}
