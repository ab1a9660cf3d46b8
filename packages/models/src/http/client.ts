import { type Clock, onAbort } from '#base';
import type { Fault } from '../contract.ts';
import { connectionFault } from './connection-faults.ts';
import { decompress } from './decompress.ts';
import { originOf } from './origins.ts';
import { type Origin, processSockets, type Sockets } from './sockets.ts';
import { Transfer } from './transfer.ts';
import type { Bounds, HttpResponse, HttpsProxy, WireRequest } from './wire.ts';

export type { Bounds, HttpResponse };

const DROPPED: Fault = { kind: 'unavailable', detail: 'request dropped' };

/** Requests bounded in time, size and sockets, with every network error as a `Fault`. */
export class HttpClient {
  readonly #clock: Clock;
  readonly #proxy: HttpsProxy | undefined;
  readonly #sockets: Sockets;
  readonly #origins = new Map<string, Origin>();
  readonly #closing = new AbortController();

  constructor(clock: Clock, proxy?: HttpsProxy, sockets: Sockets = processSockets()) {
    this.#clock = clock;
    this.#proxy = proxy;
    this.#sockets = sockets;
  }

  send(request: WireRequest, bounds: Bounds): Promise<HttpResponse | Fault> {
    const closing = this.#closing.signal;
    if (bounds.abort.aborted || closing.aborted) return Promise.resolve(DROPPED);
    return new Promise((resolve) => {
      const transfer = new Transfer(this.#clock, this.#sockets, bounds.timeoutMs, (outcome) => {
        for (const stop of stopListening) stop();
        resolve('kind' in outcome || !outcome.headers['content-encoding'] ? outcome : decompressed(outcome));
      });
      const drop = (): void => transfer.giveUp(DROPPED);
      const stopListening = [onAbort(bounds.abort, drop), onAbort(closing, drop)];
      try {
        transfer.start(this.#originOf(request.origin), request);
      } catch (error) {
        transfer.giveUp(connectionFault(error));
      }
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    for (const origin of this.#origins.values()) this.#sockets.forget(origin);
  }

  #originOf(address: string): Origin {
    let origin = this.#origins.get(address);
    if (!origin) this.#origins.set(address, (origin = originOf(address, this.#proxy)));
    return origin;
  }
}

async function decompressed(response: HttpResponse): Promise<HttpResponse | Fault> {
  const body = await decompress(response.body, String(response.headers['content-encoding']));
  if (!('kind' in body)) return { ...response, body };
  // An error's status says more than its broken body.
  return response.status >= 300 ? response : body;
}
