import { createServer, type RequestListener } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { type Clock, INT } from '#base';
import { listenOnLoopback } from '../../../../test/support/loopback.ts';
import { load } from '../../test/seeds.ts';
import { writeParquet } from '../index.ts';

const part = (n: number) => writeParquet([{ n }], [{ name: 'n', type: INT }]);
const FILES: Record<string, Uint8Array> = {
  'data/train 0.parquet': await part(0),
  'data/train 1.parquet': await part(1),
  'data/whole.csv': Buffer.from('\ufeffn\n7\n'),
};
const tokensAtStorage = new Set<string | undefined>();

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  afterAll(() => void server.close());
  return `http://${await listenOnLoopback(server)}`;
}

const storage = await serve(({ url = '', headers }, response) => {
  tokensAtStorage.add(headers.authorization);
  const bytes = FILES[decodeURIComponent(url.slice(1))]!;
  if (url.endsWith('.csv')) return void response.end(bytes);
  const [start, last] = headers.range!.slice('bytes='.length).split('-');
  response.writeHead(206).end(bytes.subarray(Number(start), last ? Number(last) + 1 : undefined));
});

const endpoint = await serve(({ url = '', headers }, response) => {
  if (headers.authorization !== 'Bearer hf_test') return void response.writeHead(401).end();
  const file = /^\/datasets\/acme\/set\/resolve\/(?:main|v1)\/(.+)/.exec(url)?.[1];
  if (file) return void response.writeHead(302, { location: `${storage}/${file}` }).end();
  const tree = /^\/api\/datasets\/acme\/set\/tree\/(?:main|v1)(?:\/data)?\?recursive=true/.exec(url)?.[0];
  if (!tree) return void response.writeHead(404).end();
  const entries = Object.entries(FILES).map(([path, bytes]) => ({ type: 'file', path, size: bytes.length }));
  if (url.includes('cursor')) return void response.end(JSON.stringify(entries.slice(1)));
  response.setHeader('link', `<${endpoint}${tree}&cursor=1>; rel="next"`);
  response.end(JSON.stringify([{ type: 'directory', path: 'data' }, entries[0]]));
});

const fromHub = (
  path: string,
  token: string | null = 'HF_TOKEN',
  env: Record<string, string> = { HF_TOKEN: 'hf_test' },
) => load({ seed_type: 'hf', path, endpoint, token }, { env });

test('files are listed page by page and read by range, and the token stays with the endpoint', async () => {
  expect((await fromHub('datasets/acme/set/data/*.parquet')).rows).toEqual([{ n: 0 }, { n: 1 }]);
  expect((await fromHub('hf://datasets/acme/set@v1/**/*1.parquet', 'hf_test')).rows).toEqual([{ n: 1 }]);
  expect([...tokensAtStorage]).toEqual([undefined]);
});

test('a host that ignores ranges gives the same rows', async () => {
  expect((await fromHub('datasets/acme/set/data/whole.csv')).rows).toEqual([{ n: 7 }]);
});

test('a wrong path or token is named', async () => {
  await expect(fromHub('acme/set')).rejects.toThrow('source.path: Give a path such as');
  await expect(fromHub('datasets/acme/other/*.csv')).rejects.toThrow('No file matches');
  await expect(fromHub('datasets/acme/set/*.csv', null, {})).rejects.toThrow(/HTTP 401.*token/);
  await expect(fromHub('datasets/acme/set/*.csv', 'UNSET_TOKEN')).rejects.toThrow(/source\.token: .*UNSET_TOKEN/);
});

test('HF_TOKEN serves where the source has no token', async () => {
  expect((await fromHub('datasets/acme/set/data/whole.csv', null)).rows).toEqual([{ n: 7 }]);
});

/** A public data set whose first requests get these answers. Gives the waits between them. */
async function afterRefusals(refusals: [number, Record<string, string>?][], env = {}): Promise<number[]> {
  const server = createServer(({ url = '', headers }, response) => {
    const [status, sent] = headers.authorization ? [401] : (refusals.shift() ?? [200]);
    const listing = JSON.stringify([{ type: 'file', path: 'a.csv', size: 4 }]);
    response.writeHead(status, sent).end(url.startsWith('/api') ? listing : 'n\n7\n');
  });
  const waits: number[] = [];
  const clock: Clock = {
    now: () => 0,
    after(delayMs, wake) {
      waits.push(delayMs);
      setImmediate(wake);
      return () => {};
    },
  };
  const source = {
    seed_type: 'hf',
    path: 'datasets/acme/open/a.csv',
    endpoint: `http://${await listenOnLoopback(server)}`,
  };
  expect((await load(source, { clock, env }).finally(() => server.close())).rows).toEqual([{ n: 7 }]);
  return waits;
}

test('a 429 or 503 is waited out, for as long as the Hub asks or else ever longer', async () => {
  expect(
    await afterRefusals([
      [429, { 'retry-after': '7' }],
      [429, { ratelimit: '"api";r=0;t=55' }],
    ]),
  ).toEqual([7000, 55_000]);
  expect(await afterRefusals([[503], [503], [429], [503]])).toEqual([1000, 2000, 4000, 8000]);
  await expect(afterRefusals(Array(100).fill([429]))).rejects.toThrow(/HTTP 429.*HF_TOKEN/);
});

test('another fault of the server is tried three times, with pauses', async () => {
  expect(await afterRefusals([[502], [500]])).toEqual([1000, 2000]);
  await expect(afterRefusals([[502], [502], [502]])).rejects.toThrow('it answered HTTP 502');
});

test('an HF_TOKEN that has expired does not bar a public data set', async () => {
  expect(await afterRefusals([], { HF_TOKEN: 'hf_expired' })).toEqual([]);
});
