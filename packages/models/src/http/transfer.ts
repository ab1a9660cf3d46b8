import type { Dispatcher } from 'undici';
import type { Clock } from '#base';
import { LIMITS } from '#schema';
import type { Fault } from '../contract.ts';
import { connectionFault } from './connection-faults.ts';
import { timeoutFault, TOO_LARGE } from './faults.ts';
import type { Origin, Sockets } from './sockets.ts';
import type { HttpResponse, ResponseHeaders, WireRequest } from './wire.ts';

/** The timeout bounds silence, as in Data Designer. A reply that trickles in may take this many timeouts in all. */
const MOST_TIMEOUTS = 10;
/** A timer that fires this late shows that the process was asleep. */
const ASLEEP_MS = 1_000;

/** One request, from its wait for a socket to its outcome. Its time begins when it has the socket. */
export class Transfer implements Dispatcher.DispatchHandler {
  readonly #clock: Clock;
  readonly #sockets: Sockets;
  readonly #timeoutMs: number;
  readonly #onEnd: (outcome: HttpResponse | Fault) => void;
  readonly #chunks: Buffer[] = [];
  #borrowed: { origin: Origin; connection: Dispatcher } | undefined;
  #stopWaiting: (() => void) | undefined;
  #cancelTimer: (() => void) | undefined;
  #hasEnded = false;
  #heardAt = 0;
  #deadline = 0;
  #bytes = 0;
  #status = 0;
  #headers: ResponseHeaders = {};

  constructor(clock: Clock, sockets: Sockets, timeoutMs: number, onEnd: (outcome: HttpResponse | Fault) => void) {
    this.#clock = clock;
    this.#sockets = sockets;
    this.#timeoutMs = timeoutMs;
    this.#onEnd = onEnd;
  }

  start(origin: Origin, request: WireRequest): void {
    this.#stopWaiting = this.#sockets.borrow(origin, (connection) => {
      this.#borrowed = { origin, connection };
      this.#startTime();
      connection.dispatch(request, this);
    });
  }

  /** Closing the connection drops the request. */
  giveUp(fault: Fault): void {
    if (!this.#end(fault)) return;
    this.#stopWaiting?.();
    if (this.#borrowed) this.#sockets.discard(this.#borrowed.connection);
  }

  /** undici knows this form of handler by this method. */
  onRequestStart(): void {}

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    this.#status = status;
    this.#headers = headers;
    if (Number(headers['content-length']) > LIMITS.replyBytes) this.#giveUpSoon(TOO_LARGE);
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#heardAt = this.#clock.now();
    this.#bytes += chunk.length;
    if (this.#bytes > LIMITS.replyBytes) this.#giveUpSoon(TOO_LARGE);
    else this.#chunks.push(chunk);
  }

  onResponseEnd(): void {
    if (this.#bytes > LIMITS.replyBytes) return;
    const body = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks);
    if (!this.#end({ status: this.#status, headers: this.#headers, body }) || !this.#borrowed) return;
    const { origin, connection } = this.#borrowed;
    queueMicrotask(() => this.#sockets.giveBack(origin, connection));
  }

  onResponseError(_: unknown, error: unknown): void {
    this.#giveUpSoon(connectionFault(error));
  }

  /** A connection can't be closed or used again from inside one of its own callbacks. */
  #giveUpSoon(fault: Fault): void {
    queueMicrotask(() => this.giveUp(fault));
  }

  #startTime(): void {
    this.#heardAt = this.#clock.now();
    this.#deadline = this.#heardAt + MOST_TIMEOUTS * this.#timeoutMs;
    this.#checkAt(this.#heardAt + this.#timeoutMs, this.#heardAt);
  }

  /** Timers fire before sockets are read, so the check waits its turn behind the replies that have arrived. */
  #checkAt(time: number, now: number): void {
    this.#cancelTimer = this.#clock.after(time - now, () => setImmediate(() => this.#checkSilence(time)));
  }

  /** One timer that is set again when it finds news is cheaper than a new timer for each chunk. */
  #checkSilence(dueAt: number): void {
    if (this.#hasEnded) return;
    const now = this.#clock.now();
    const limit = Math.min(this.#heardAt + this.#timeoutMs, this.#deadline);
    // A sleeping process neither sends nor reads, so that silence was not the server's.
    if (now - dueAt > ASLEEP_MS) this.#startTime();
    else if (limit > now) this.#checkAt(limit, now);
    else this.giveUp(timeoutFault(this.#timeoutMs));
  }

  /** False if it had already ended. */
  #end(outcome: HttpResponse | Fault): boolean {
    if (this.#hasEnded) return false;
    this.#hasEnded = true;
    this.#cancelTimer?.();
    this.#onEnd(outcome);
    return true;
  }
}
