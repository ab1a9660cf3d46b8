import type { Dispatcher } from 'undici';
import { type Clock, onAbort } from '#base';
import type { Fault } from '../contract.ts';
import { connectionFault } from './connection-faults.ts';
import { decompress } from './decompress.ts';
import { directOrigin } from './origins.ts';
import { type Origin, processSockets, type Sockets } from './sockets.ts';
import { Transfer } from './transfer.ts';
import type { Bounds, HttpResponse, StreamedRequest, StreamedResponse, WireRequest } from './wire.ts';

export type { Bounds, HttpResponse };

const DROPPED: Fault = { kind: 'unavailable', detail: 'request dropped' };

/** A client that sends HTTPS through the proxy that the environment names, if any. */
export async function openHttp(clock: Clock, env: Readonly<Record<string, string | undefined>>): Promise<HttpClient> {
  const proxy = env.https_proxy || env.HTTPS_PROXY;
  if (!proxy) return new HttpClient(clock);
  const { proxiedOrigin } = await import('./proxy.ts');
  const except = env.no_proxy ?? env.NO_PROXY ?? '';
  return new HttpClient(clock, (address) =>
    address.startsWith('https:') ? proxiedOrigin(proxy, except) : directOrigin(address),
  );
}

/** Requests bounded in time, size and sockets, with every network error as a `Fault`. */
export class HttpClient {
  readonly #clock: Clock;
  readonly #newOrigin: (address: string) => Origin;
  readonly #sockets: Sockets;
  readonly #origins = new Map<string, Origin>();
  readonly #closing = new AbortController();

  constructor(clock: Clock, newOrigin = directOrigin, sockets: Sockets = processSockets()) {
    this.#clock = clock;
    this.#newOrigin = newOrigin;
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

  /** For files. Such requests are few, so each has a connection of its own. */
  async stream(request: StreamedRequest, bounds: Bounds): Promise<StreamedResponse | Fault> {
    const { streamOver } = await import('./streamed.ts');
    let connection: Dispatcher | undefined;
    const release = (): void => connection && this.#sockets.discard(connection);
    try {
      const origin = this.#originOf(request.origin);
      connection = await new Promise<Dispatcher>((resolve) => this.#sockets.borrow(origin, resolve));
      return await streamOver(connection, request, bounds, release);
    } catch (error) {
      release();
      return bounds.abort.aborted ? DROPPED : connectionFault(error);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    for (const origin of this.#origins.values()) this.#sockets.forget(origin);
  }

  #originOf(address: string): Origin {
    let origin = this.#origins.get(address);
    if (!origin) this.#origins.set(address, (origin = this.#newOrigin(address)));
    return origin;
  }
}

async function decompressed(response: HttpResponse): Promise<HttpResponse | Fault> {
  const body = await decompress(response.body, String(response.headers['content-encoding']));
  if (!('kind' in body)) return { ...response, body };
  // An error's status says more than its broken body.
  return response.status >= 300 ? response : body;
}
