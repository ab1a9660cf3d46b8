// undici's own client makes w2's calls in three quarters of the time of `node:http`. Its index takes 25 ms longer to
// load than these two files.
import buildConnector from 'undici/lib/core/connect.js';
import Client from 'undici/lib/dispatcher/client.js';
import type { Origin } from './sockets.ts';

export const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

export function directOrigin(address: string): Origin {
  // One connector for all, so that they share TLS sessions.
  const connect = buildConnector({});
  return { idle: [], connect: () => new Client(address, { ...NO_TIMEOUTS, connect }) };
}
