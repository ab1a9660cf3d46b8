import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { range, systemClock } from '#base';
import { listening } from '../../../../test/support/network.ts';
import { until } from '../../../../test/support/until.ts';
import { HttpClient } from './client.ts';
import { directOrigin } from './origins.ts';
import { Sockets } from './sockets.ts';

const never = new AbortController().signal;

async function setUp(most: number, onRequest = () => {}) {
  const sockets = new Sockets(most);
  const seen = { connections: 0, open: 0, made: [] };
  const watched = (address: string) => {
    const origin = directOrigin(address);
    return { ...origin, connect: () => seen.made[seen.made.push(origin.connect()) - 1] };
  };
  const start = async () => {
    const server = createServer(({ url }, response) => {
      onRequest();
      if (url !== '/hang') setTimeout(() => response.end('fine'), 5);
    }).on('connection', (socket) => {
      seen.connections++;
      seen.open++;
      socket.on('close', () => seen.open--);
    });
    const origin = `http://${await listening(server)}`;
    const client = new HttpClient(systemClock, watched, sockets);
    onTestFinished(() => client.close());
    return (path = '/', abort = never, timeoutMs = 30_000) =>
      client.send({ method: 'GET', origin, path, headers: {} }, { timeoutMs, abort });
  };
  return { first: await start(), second: await start(), seen };
}

test('clients of several providers share one bound, which counts idle sockets too', async () => {
  let [running, peak] = [0, 0];
  const { first, second, seen } = await setUp(10, () => (peak = Math.max(peak, ++running)));
  const burst = (get: typeof first) => Promise.all(Array.from(range(0, 50), () => get().finally(() => running--)));
  const replies = [...(await burst(first))];
  expect(seen.connections).toBe(10);
  replies.push(...(await burst(second)));
  expect(seen.connections).toBe(20);
  expect(seen.made.filter(({ destroyed }) => !destroyed)).toHaveLength(10);
  await until(() => seen.open <= 10);
  replies.push(...(await Promise.all([burst(first), burst(second)])).flat());
  expect(replies).toMatchObject(Array(200).fill({ status: 200 }));
  expect(peak).toBeLessThanOrEqual(10);
});

test('a request that waits for a socket is not timed, can be dropped, and gets the socket of one that is', async () => {
  let requests = 0;
  const { first, second } = await setUp(1, () => requests++);
  const [holding, waiting] = [new AbortController(), new AbortController()];
  const outcomes = [first('/hang', holding.signal), second('/', waiting.signal, 1), second()];
  await until(() => requests > 0);
  expect(requests).toBe(1);
  waiting.abort();
  holding.abort();
  const dropped = { detail: 'request dropped' };
  expect(await Promise.all(outcomes)).toMatchObject([dropped, dropped, { status: 200 }]);
  expect(requests).toBe(2);
});
