import { createHmac, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { Clock } from '#base';
import type { Store } from '#store';
import { Refusal } from './errors.ts';
import { type Links, MOST_UPLOAD_BYTES } from './host.ts';

/** Signed, expiring links to one object each, which work without the token as S3's do. */
export class LocalLinks implements Links {
  static readonly PATH = '/objects';
  readonly #secret = randomBytes(32);
  readonly #origin: string;
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(origin: string, store: Store, clock: Clock) {
    this.#origin = origin;
    this.#store = store;
    this.#clock = clock;
  }

  async download(key: string, seconds: number): Promise<string> {
    return this.#link('GET', key, seconds);
  }

  async upload(key: string, seconds: number): Promise<string> {
    return this.#link('PUT', key, seconds);
  }

  async follow({ method, url, body }: Request): Promise<Response> {
    const { key = '', expires = '', signature = '' } = Object.fromEntries(new URL(url).searchParams);
    if (!(await timingSafeEqual(signature, this.#sign(method, key, expires))) || Number(expires) < this.#clock.now()) {
      const message = 'This link was altered, is for another method, or has expired. Ask for another.';
      throw new Refusal('link_refused', message);
    }
    if (method === 'PUT') {
      await this.#store.putStream(key, bounded(body));
      return new Response();
    }
    if (!(await this.#store.stat(key))) throw new Refusal('not_found', 'This file is no longer there.');
    const headers = { 'content-type': 'application/octet-stream', 'x-content-type-options': 'nosniff' };
    return new Response(Readable.from(this.#store.stream(key)), { headers });
  }

  #link(method: string, key: string, seconds: number): string {
    const expires = String(this.#clock.now() + seconds * 1000);
    const query = new URLSearchParams({ key, expires, signature: this.#sign(method, key, expires) });
    return `${this.#origin}${LocalLinks.PATH}?${query.toString()}`;
  }

  #sign(...parts: string[]): string {
    return createHmac('sha256', this.#secret).update(JSON.stringify(parts)).digest('hex');
  }
}

async function* bounded(chunks: AsyncIterable<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks ?? []) {
    bytes += chunk.length;
    if (bytes > MOST_UPLOAD_BYTES) throw new Refusal('too_large', 'An upload may be at most 5 GiB. Split the seed.');
    yield chunk;
  }
}
