import { createServer, type RequestListener } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { systemClock } from '#base';
import { Interrupted, LIMITS } from '#schema';
import { chat, testGateway } from '../../../../test/support/gateway.ts';
import { startModelServer } from '../../../../test/support/model-server.ts';
import { listening } from '../../../../test/support/network.ts';
import { overHttp } from '../../../../test/support/over-http.ts';
import { until } from '../../../../test/support/until.ts';
import { HttpClient } from './client.ts';

describe.each(['openai', 'anthropic', 'bedrock'])('a provider of type %s', (provider_type) => {
  const provider = { provider_type, region: 'us-east-1' };

  test.each([
    ['a reset', { fault: 'reset' }, { kind: 'unavailable', detail: 'connection reset' }],
    ['a cut-off body', { fault: 'cut' }, { kind: 'unavailable', detail: 'connection reset' }],
    ['a page in place of JSON', { body: '<html>' }, { kind: 'unavailable' }],
    ['half a JSON document', { body: '{"choices": [{"mess' }, { kind: 'unavailable' }],
    ['an empty object', { body: {} }, { kind: 'unavailable' }],
    ['an error that is not JSON', { status: 502, body: '<html>' }, { kind: 'unavailable', detail: 'HTTP 502' }],
    [
      'a redirect',
      { status: 307, headers: { location: '/elsewhere' } },
      { kind: 'unavailable', detail: 'HTTP 307, a redirect' },
    ],
    [
      'a reply declared too large',
      { headers: { 'content-length': String(LIMITS.replyBytes + 1) } },
      { kind: 'rejected' },
    ],
  ] as const)('reports %s after one request', async (_, reply, fault) => {
    const { send, server } = await overHttp({ provider });
    expect(await send(reply)).toMatchObject({ fault });
    expect(server.requests).toHaveLength(1);
  });

  test('times out on a hang', async () => {
    const { send } = await overHttp({ provider, parameters: { timeout: 0.05 } });
    expect(await send({ fault: 'hang' })).toMatchObject({
      fault: { kind: 'timeout', detail: 'no reply within 0.05 s' },
    });
  });

  test('reports a refused connection', async () => {
    const { send, server } = await overHttp({ provider });
    await server.close();
    expect(await send({})).toMatchObject({ fault: { kind: 'unavailable', detail: 'connection refused' } });
  });
});

const date = 'Sun, 06 Nov 1994 08:49:37 GMT';
test.each([
  [{ 'retry-after': '2' }, 2000],
  [{ 'retry-after': '0.25' }, 250],
  [{ 'retry-after': '2', 'retry-after-ms': '30' }, 30],
  [{ 'x-amz-retry-after': '1500' }, 1500],
  [{ date, 'retry-after': 'Sun, 06 Nov 1994 08:49:40 GMT' }, 3000],
  [{ date, 'retry-after': 'Sunday, 06-Nov-94 08:49:41 GMT' }, 4000],
  [{ date, 'retry-after': 'Sun Nov  6 08:49:42 1994' }, 5000],
  [{ 'retry-after': date }, undefined],
  [{ 'retry-after': '-1' }, undefined],
  [{ 'retry-after': 'soon' }, undefined],
])('reads %o as a wait of %s ms', async (headers, retryAfterMs) => {
  expect(await (await overHttp()).send({ status: 429, headers })).toEqual({
    ok: false,
    fault: { kind: 'throttled', detail: 'HTTP 429', retryAfterMs },
  });
});

const MEBIBYTE = Buffer.alloc(2 ** 20);
const ROUTES: Record<string, RequestListener> = {
  '/fine': (_, response) => response.end('fine'),
  '/reset': (request) => request.socket.resetAndDestroy(),
  '/cut': (_, response) => response.write('half', () => response.destroy()),
  '/hang': () => {},
  '/trickle': (_, response) => {
    const timer = setInterval(() => response.write(' '), 5);
    response.on('close', () => clearInterval(timer));
  },
  '/flood': (_, response) => {
    const pour = () => response.write(MEBIBYTE, (error) => error || pour());
    pour();
  },
};

test('the client is bounded in time and size, and drops what it gives up on', async () => {
  let open = 0;
  const server = createServer((request, response) => {
    open++;
    response.on('close', () => open--);
    ROUTES[request.url!](request, response);
  });
  const origin = `http://${await listening(server)}`;
  const client = new HttpClient(systemClock);
  onTestFinished(() => client.close());
  const get = (path: string, timeoutMs = 30_000) =>
    client.send({ method: 'GET', origin, path, headers: {} }, { timeoutMs, abort: new AbortController().signal });

  expect(await get('/reset')).toEqual({ kind: 'unavailable', detail: 'connection reset' });
  expect(await get('/cut')).toEqual({ kind: 'unavailable', detail: 'connection reset' });
  expect(await get('/hang', 30)).toMatchObject({ kind: 'timeout' });
  expect(await get('/trickle', 30)).toMatchObject({ kind: 'timeout' });
  expect(await get('/flood')).toEqual({ kind: 'rejected', detail: 'a reply over 64 MiB' });
  expect(await get('/fine')).toMatchObject({ status: 200, body: Buffer.from('fine') });
  await until(() => open === 0);
});

test.each(['abort', 'close'])('%s drops the request in flight', async (ending) => {
  const aborting = new AbortController();
  const server = await startModelServer(() => {
    void (ending === 'abort' ? aborting.abort() : gateway.close());
    return { fault: 'hang' };
  });
  onTestFinished(() => server.close());
  const { call, gateway } = testGateway({ providers: [server.provider] });
  await expect(call(chat('Hi'), { abort: aborting.signal })).rejects.toThrow(Interrupted);
  expect(server.requests).toHaveLength(1);
});

test.each([
  ['', 1],
  ['127.0.0.1', 0],
])('with NO_PROXY "%s", HTTPS_PROXY is asked for %i tunnels', async (NO_PROXY, count) => {
  const tunnels: unknown[] = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  const HTTPS_PROXY = `http://${await listening(proxy)}`;
  const { send, server } = await overHttp({ scheme: 'https:', env: { HTTPS_PROXY, NO_PROXY } });
  expect(await send({})).toMatchObject({ fault: { kind: 'unavailable' } });
  expect(tunnels).toEqual(Array(count).fill(new URL(server.url).host));
});
