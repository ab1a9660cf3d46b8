import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { getOwn } from '#base';
import { LIMITS } from '#schema';
import type { Fault } from '../contract.ts';
import { TOO_LARGE } from './faults.ts';

const inflate = promisify(unzip);
const DECODERS = { gzip: inflate, 'x-gzip': inflate, deflate: inflate, br: promisify(brotliDecompress) };

/** Undoes a `content-encoding`. We ask for none, but gateways compress all the same. */
export async function decompress(body: Buffer, encodings: string): Promise<Buffer | Fault> {
  let bytes = body;
  for (const encoding of encodings.toLowerCase().split(',').reverse()) {
    // Any other name is left to the reader of the body: servers put `identity`, `none` and even `utf-8` here.
    const decode = getOwn(DECODERS, encoding.trim());
    if (!decode) continue;
    try {
      bytes = await decode(bytes, { maxOutputLength: LIMITS.replyBytes });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') return TOO_LARGE;
      return { kind: 'unavailable', detail: 'a compressed reply that is damaged' };
    }
  }
  return bytes;
}
