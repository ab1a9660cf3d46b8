import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import { messageOf, onAbort, sleep } from '#base';
import type { Runtime } from '#run';
import { InvalidJobError, LIMITS } from '#schema';
import { Refusal } from './errors.ts';
import type { Ceilings, Host } from './host.ts';
import { LocalDriver } from './local-driver.ts';
import { LocalLinks } from './local-links.ts';
import { errorReply } from './router.ts';
import { Service } from './service.ts';

const LOOPBACK = '127.0.0.1';
const SWEEP_EVERY_MS = 30_000;

export interface ServeOptions {
  /** The folder or `s3://` prefix that holds `runs/`, `uploads/` and the queue. */
  out: string;
  runtime: Runtime;
  /** Gives the plugins afresh before each job, so that one whose process has died is started again. */
  loadPlugins?: () => Promise<Runtime['plugins']>;
  /** By default, any that is free. */
  port?: number;
  /** By default one is made up. */
  token?: string;
  /** Absolute folders or `s3://` prefixes that jobs may read seeds from, besides uploads. */
  seedPrefixes?: readonly string[];
  ceilings?: Partial<Ceilings>;
}

interface Serving {
  url: string;
  token: string;
  /** Stops listening, and stops the runs under way so that they can be resumed. */
  close(): Promise<void>;
}

/** Offers the HTTP API on loopback behind a bearer token. Faults reach the runtime's `onEvent` as notices. */
export async function serve(options: ServeOptions): Promise<Serving> {
  const token = options.token || randomBytes(24).toString('hex');
  const { runtime } = options;
  const store = runtime.openStore(options.out);
  const report = (error: unknown): void => runtime.onEvent?.({ type: 'notice', message: messageOf(error) });
  // Longer than clients keep an idle connection, so that none sends a request just as it is closed.
  const server = createServer({ keepAliveTimeout: 75_000 });
  const url = await listen(server, options.port ?? 0);
  const closing = new AbortController();
  const revivePlugins = async (): Promise<void> => {
    const plugins = options.loadPlugins && (await unlessAborted(options.loadPlugins(), closing.signal));
    if (plugins) place.runtime.plugins = plugins;
  };
  const place = { store, runtime: guarded(runtime), report, revivePlugins };
  const driver = new LocalDriver(place, (execution, reason) => service.executionEnded(execution, reason));
  const links = new LocalLinks(url, store, runtime.clock);
  const ceilings = { max_rows: LIMITS.rows, max_runs: 4, ...options.ceilings };
  const seedPrefixes = options.seedPrefixes ?? [];
  const service: Service = new Service({ ...place, driver, links, ceilings, seedPrefixes, timeLimitMs: 240_000 });

  const app = new Hono()
    .all(LocalLinks.PATH, ({ req }) => links.follow(req.raw))
    .all('*', async ({ req }) => {
      // Hono's bearer middleware takes only some characters in a token, and FANMILL_TOKEN may hold any.
      const given = /^Bearer +(.*)$/i.exec(req.header('authorization') ?? '')?.[1] ?? '';
      if (!(await timingSafeEqual(given, token))) {
        const refusal = new Refusal('unauthorized', 'Send the token of this server as "Authorization: Bearer TOKEN".');
        return errorReply(refusal, place, { 'www-authenticate': 'Bearer' });
      }
      return service.app.fetch(asStandard(req.raw));
    })
    .onError((error) => errorReply(error, place));
  // Plugins share this process, so its `Request` and `Response` stay Node's own.
  const settings = { hostname: LOOPBACK, overrideGlobalObjects: false, autoCleanupIncoming: false };
  const listener = getRequestListener(app.fetch, settings);
  server.on('request', (request, response) => {
    // The rest of a refused body is read and dropped. Hono would cut the connection, which may be in use again by then.
    response.on('finish', () => request.removeAllListeners('data').resume());
    void listener(request, response);
  });

  const sweeping = keepSweeping(service, place, closing.signal);
  const close = async (): Promise<void> => {
    closing.abort();
    server.close().closeAllConnections();
    await Promise.all([sweeping, driver.close()]);
  };
  return { url, token, close };
}

/** The server's requests only resemble Node's, and Hono's limit on a body of unknown length copies a real one. */
function asStandard({ url, method, headers, body }: Request): Request {
  return new Request(url, { method, headers, body, duplex: 'half' });
}

/** Null as soon as the signal aborts. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | null> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) resolve(null);
    work.then(resolve, reject).finally(onAbort(signal, () => resolve(null)));
  });
}

async function listen(server: Server, port: number): Promise<string> {
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
  } catch (error) {
    throw new InvalidJobError({ path: 'port', message: `can't be listened on (${messageOf(error)}); choose another` });
  }
  return `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}

/** A cell may hold any path or URL, so no file of this machine is open to it, and no host until the operator lists it. */
function guarded({ operator, ...runtime }: Runtime): Runtime {
  return {
    ...runtime,
    readLocalImage: undefined,
    operator: { ...operator, download_hosts: operator.download_hosts ?? [] },
  };
}

async function keepSweeping(
  service: Service,
  place: Pick<Host, 'runtime' | 'report'>,
  stop: AbortSignal,
): Promise<void> {
  while (!stop.aborted) {
    await service.sweep().catch(place.report);
    await sleep(place.runtime.clock, SWEEP_EVERY_MS, stop);
  }
}
