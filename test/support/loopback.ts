import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';

/** Listens on a free port, and gives the `host:port`. Closing the server is the caller's job. */
export async function listenOnLoopback(server: Server): Promise<string> {
  // Node would close an idle connection after 5 s, and on a busy machine a client may just have sent a request on it.
  Object.assign(server, { keepAliveTimeout: 600_000 });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}
