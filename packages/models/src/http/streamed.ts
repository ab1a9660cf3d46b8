import { pipeline, Readable } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { type Dispatcher, request } from 'undici';
import { getOwn } from '#base';
import type { Bounds, StreamedRequest, StreamedResponse } from './wire.ts';

const DECODERS = { gzip: createUnzip, 'x-gzip': createUnzip, deflate: createUnzip, br: createBrotliDecompress };

/** A request whose bodies may be too large to hold. `release` is called once the response has been read or given up. */
export async function streamOver(
  connection: Dispatcher,
  { origin, path, body, ...head }: StreamedRequest,
  { timeoutMs, abort }: Bounds,
  release: () => void,
): Promise<StreamedResponse> {
  const response = await request(origin + path, {
    ...head,
    dispatcher: connection,
    body: typeof body === 'object' ? Readable.from(body, { objectMode: false }) : body,
    headersTimeout: timeoutMs,
    bodyTimeout: timeoutMs,
    signal: abort,
  });
  response.body.once('close', release);
  const decoder = getOwn(DECODERS, String(response.headers['content-encoding']).toLowerCase())?.();
  // The reader of the last stream meets any error.
  const decoded = decoder ? pipeline(response.body, decoder, () => {}) : response.body;
  return { status: response.statusCode, headers: response.headers, body: decoded };
}
