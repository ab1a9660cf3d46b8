import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { collect, systemClock } from '#base';
import { InvalidJobError, StoreError } from '#schema';
import type { Reply } from '../../../test/cloud/harness/http.ts';
import { type Interceptor, type Moto, s3Error, startMoto } from '../../../test/cloud/harness/moto.ts';
import { lacks } from '../../../test/cloud/harness/tools.ts';
import { MemoryStore, openStore, readLines, type Store } from './index.ts';

const MIB = 2 ** 20;
const text = async (store: Store, key: string) => (await store.get(key))?.body.toString();
const keys = async (store: Store, prefix = '', after?: string) =>
  (await collect(store.list(prefix, after))).map(({ key }) => key);
const streamed = async (...range: [Store, string, number?, number?]) =>
  Buffer.concat(await collect(range[0].stream(range[1], range[2], range[3]))).toString();

async function* chunks(...all: (string | Uint8Array | Error)[]) {
  for (const chunk of all) {
    if (chunk instanceof Error) throw chunk;
    yield chunk;
  }
}

let stores = 0;

function keepsTheContract(open: (name: string) => Store) {
  let store: Store;
  beforeEach(() => void (store = open(`store-${stores++}`)));

  test('gives back what was put, with a tag that follows the content', async () => {
    expect([await store.get('a/b'), await store.stat('a/b')]).toEqual([null, null]);
    const tags = new Set<string>();
    for (const body of ['é1', 'é2', 'é3', 'é4', '']) {
      await store.put('a/b', body);
      const found = await store.get('a/b');
      expect(found?.body.toString()).toBe(body);
      expect(await store.stat('a/b')).toEqual({ size: Buffer.byteLength(body), tag: found?.tag });
      tags.add(found!.tag);
    }
    expect(tags.size).toBe(5);
    expect([await store.get('a'), await store.get('a/b/c')]).toEqual([null, null]);
  });

  test.each(['put', 'copy'])('a conditional %s lands only on the state that it names', async (way) => {
    const write = async (body: string, ifTag: string | null) => {
      if (way === 'put') return store.put('to/k', body, { ifTag });
      await store.put(`from/${body} +é%`, body);
      return store.copy(`from/${body} +é%`, 'to/k', { ifTag });
    };
    expect(await write('zero', '"0"')).toBe(false);
    expect([await write('one', null), await write('two', null)]).toEqual([true, false]);
    const { tag } = (await store.stat('to/k'))!;
    expect([await write('three', tag), await write('four', tag)]).toEqual([true, false]);
    expect(await text(store, 'to/k')).toBe('three');
  });

  test('of racing conditional writers, exactly one wins', async () => {
    for (const round of ['create', 'replace']) {
      const ifTag = (await store.stat('k'))?.tag ?? null;
      const won = await Promise.all([0, 1, 2, 3, 4, 5].map((n) => store.put('k', `${round}${n}`, { ifTag })));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect(await text(store, 'k')).toBe(`${round}${won.indexOf(true)}`);
    }
  });

  test('a copy can be repeated, and outlives its source', async () => {
    await store.put('a', 'first');
    await store.copy('a', 'b');
    await store.copy('a', 'b');
    expect(await store.copy('a', 'b', { ifTag: (await store.stat('b'))!.tag })).toBe(true);
    await store.put('a', 'second');
    await store.remove(['a']);
    expect([await text(store, 'b'), await keys(store)]).toEqual(['first', ['b']]);
    await expect(store.copy('a', 'b')).rejects.toThrow(/does not exist/);
    await expect(store.copy('a', 'c', { ifTag: null })).rejects.toThrow(StoreError);
  });

  test('streams any range', async () => {
    await store.put('k', '0123456789');
    await store.put('empty', '');
    const ranges = [[], [3], [3, 5], [0, 1], [8, 99], [4, 4], [10], [12, 14]];
    const found = await Promise.all(ranges.map(([start, end]) => streamed(store, 'k', start, end)));
    expect(found).toEqual(['0123456789', '3456789', '34', '0', '89', '', '', '']);
    expect(await streamed(store, 'empty')).toBe('');
    await expect(streamed(store, 'absent')).rejects.toThrow(StoreError);
    await expect(streamed(store, 'absent', 2, 2)).rejects.toThrow(StoreError);
  });

  test('writes a stream whole or not at all', async () => {
    const big = Buffer.alloc(9 * MIB, 'xy');
    await store.putStream('big', chunks(big, 'é', ''));
    expect((await store.get('big'))?.body.equals(Buffer.concat([big, Buffer.from('é')]))).toBe(true);
    await store.putStream('none', chunks());
    const fault = new RangeError('the source broke');
    await expect(store.putStream('none', chunks('a', fault))).rejects.toBe(fault);
    await expect(store.putStream('new', chunks(big, 'a', fault))).rejects.toBe(fault);
    expect([await text(store, 'none'), await keys(store)]).toEqual(['', ['big', 'none']]);
  });

  test('lists in byte order, by any prefix, after any key', async () => {
    const sorted = ['a-b', 'a.b', 'a/b', 'a/c/d', 'a0', 'b/part-1', 'b/part-2/x', 'b/q', '\uffee', '😀'];
    for (const key of sorted.toReversed()) await store.put(key, 'xy');
    expect(await collect(store.list(''))).toEqual(sorted.map((key) => ({ key, size: 2 })));
    expect(await keys(store, 'a/')).toEqual(['a/b', 'a/c/d']);
    expect(await keys(store, 'b/par')).toEqual(['b/part-1', 'b/part-2/x']);
    expect(await keys(store, 'a', 'a/b')).toEqual(['a/c/d', 'a0']);
    expect(await keys(store, 'a', 'a/c')).toEqual(['a/c/d', 'a0']);
    expect([await keys(store, 'no/such/'), await keys(store, 'a0/')]).toEqual([[], []]);
  });

  test('a child is the keys under a prefix', async () => {
    const child = store.child('runs/r1');
    await child.put('x/y', 'inner');
    await store.put('runs/r10', 'other');
    expect([child.location, await keys(child)]).toEqual([`${store.location}/runs/r1`, ['x/y']]);
    expect(await text(store, 'runs/r1/x/y')).toBe('inner');
    await child.remove(['x/y', 'never/was']);
    await child.remove([]);
    expect(await keys(store)).toEqual(['runs/r10']);
  });

  test.each(['../x', 'a/../../x', '/x', 'a//b', 'a/./b', 'a/', '', 'a\0b'])('refuses the key %j', async (key) => {
    await expect(store.put(key, '')).rejects.toThrow(StoreError);
    await expect(store.get(key)).rejects.toThrow(StoreError);
    await expect(store.remove([key])).rejects.toThrow(StoreError);
    expect(() => store.child(key)).toThrow(StoreError);
    await expect(keys(store, `${key}/`)).rejects.toThrow(StoreError);
  });

  test('a log is nothing until its first line, and then its lines in order', async () => {
    const log = store.openLog('logs/one', systemClock);
    await log.flush();
    expect(await keys(store)).toEqual([]);
    for (const line of ['a', 'é', 'c']) {
      log.append(line);
      if (line !== 'a') await log.flush();
    }
    log.close();
    const lines = await Promise.all((await keys(store, 'logs/one')).map((key) => collect(readLines(store, key))));
    expect(lines.flat()).toEqual(['a', 'é', 'c']);
    expect(() => log.append('late')).toThrow(StoreError);
  });

  test('reads lines across chunks, and from an offset', async () => {
    const long = '€'.repeat(200_000);
    await store.put('k', `a\n${long}\n\nlast`);
    expect(await collect(readLines(store, 'k', 2))).toEqual([long, '', 'last']);
  });
}

describe('in memory', () => keepsTheContract((name) => new MemoryStore(name)));

describe('in a folder', () => {
  const root = mkdtempSync(join(tmpdir(), 'fanmill-store-'));
  afterAll(() => rmSync(root, { recursive: true }));
  keepsTheContract((name) => openStore(join(root, name)));
});

describe.skipIf(lacks('moto'))('in S3', () => {
  let moto: Moto;
  beforeAll(async () => {
    moto = await startMoto();
    process.env.AWS_ENDPOINT_URL = moto.url;
    await moto.s3.send(new CreateBucketCommand({ Bucket: 'data' }));
  });
  afterAll(() => moto.stop());

  keepsTheContract((name) => openStore(`s3://data/${name}/`));

  const store = openStore('s3://data/faults');
  async function meeting<T>(faults: (Reply | Interceptor)[], work: () => Promise<T>): Promise<T> {
    const remove = moto.intercept((request, next) => {
      const fault = faults.shift() ?? next;
      return typeof fault === 'function' ? fault(request, next) : fault;
    });
    const result = await work().finally(remove);
    expect(faults).toEqual([]);
    return result;
  }

  test('tries again after a conflict or a slow-down', async () => {
    const faults = [s3Error(409, 'ConditionalRequestConflict'), s3Error(503, 'SlowDown')];
    expect(await meeting(faults, () => store.put('busy', 'x', { ifTag: null }))).toBe(true);
  });

  test('a write whose reply was lost has landed, though it reports false', async () => {
    const lose: Interceptor = async (_, next) => ({ ...(await next()), breakAfter: 0 });
    expect(await meeting([lose], () => store.put('lost', 'mine', { ifTag: null }))).toBe(false);
    expect(await text(store, 'lost')).toBe('mine');
  });

  test('takes up a broken download where it broke, unless the object has changed', async () => {
    const cut: Interceptor = async (_, next) => ({ ...(await next()), breakAfter: 3 });
    await store.put('long', '0123456789');
    expect(await meeting([cut, cut], () => text(store, 'long'))).toBe('0123456789');
    const replace: Interceptor = (_, next) => store.put('long', 'abcdefghij').then(next);
    await expect(meeting([cut, replace], () => streamed(store, 'long'))).rejects.toThrow(StoreError);
  });

  test('a 403 or a missing bucket is never taken for an absent key', async () => {
    for (const read of [() => store.get('k'), () => store.stat('k'), () => store.put('k', '', { ifTag: 'x' })]) {
      await expect(meeting<unknown>([s3Error(403, 'AccessDenied')], read)).rejects.toThrow(
        /faults\/k: access was denied/,
      );
    }
    await expect(openStore('s3://no-such-bucket').get('k')).rejects.toThrow(/NoSuchBucket/);
  });

  test('a bucket in another region is asked there, and changes nothing for the requests beside it', async () => {
    await moto.s3.send(new CreateBucketCommand({ Bucket: 'abroad' }));
    const astray: string[] = [];
    const restore = moto.intercept((request, next) => {
      const region = request.url.startsWith('/abroad') ? 'eu-west-1' : 'us-east-1';
      if (request.headers.authorization?.includes(`/${region}/`)) return next();
      astray.push(request.url.split('/')[1]!);
      return { ...s3Error(301, 'PermanentRedirect'), headers: { 'x-amz-bucket-region': region } };
    });
    onTestFinished(restore);
    const both = () => [openStore('s3://abroad'), store, store, store].map((each) => each.put('k', 'there'));
    await Promise.all([...both(), ...both(), openStore('s3://abroad').stat('k')]);
    expect(new Set(astray.splice(0))).toEqual(new Set(['abroad']));
    await Promise.all(both());
    expect([await text(openStore('s3://abroad'), 'k'), astray]).toEqual(['there', []]);
  });

  test('follows a listing over its pages', async () => {
    const shorten: Interceptor = (request, next) => {
      request.url += '&max-keys=2';
      return next();
    };
    const names = ['page/1', 'page/2', 'page/3', 'page/4', 'page/5'];
    for (const name of names) await store.put(name, '');
    expect(await meeting([shorten, shorten], () => keys(store, 'page/', 'page/1'))).toEqual(names.slice(1));
  });

  test('leaves no multipart upload open', async () => {
    await expect(store.putStream('broken', chunks(Buffer.alloc(8 * MIB), 'a', new Error('no')))).rejects.toThrow('no');
    expect((await moto.s3.send(new ListMultipartUploadsCommand({ Bucket: 'data' }))).Uploads ?? []).toEqual([]);
  });
});

test.each(['s3://', 's3:///key', 'gs://bucket/key', 'https://example.com/x'])('%s is no location', (location) => {
  expect(() => openStore(location)).toThrow(InvalidJobError);
});
