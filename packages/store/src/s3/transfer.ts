import type { Readable } from 'node:stream';
import type { CompletedPart, S3Client } from '@aws-sdk/client-s3';
import { request, type Sdk, s3Fault, statusOf } from './client.ts';

export interface Address {
  Bucket: string;
  Key: string;
}

const PART_BYTES = 8 * 2 ** 20;
const BREAKS_BORNE = 3;

export function urlOf({ Bucket, Key }: Address): string {
  return `s3://${Bucket}/${Key}`;
}

/** Streams a range. A connection that breaks, or idles behind a slow reader, is taken up again on the same version. */
export async function* download(
  address: Address,
  start: number,
  end: number,
): AsyncIterable<{ chunk: Uint8Array; tag: string }> {
  let position = start;
  let tag: string | undefined;
  for (let breaks = 0; ; breaks++) {
    const Range = position > 0 || end < Infinity ? `bytes=${position}-${end < Infinity ? end - 1 : ''}` : undefined;
    const reply = await request(address.Bucket, (client, sdk) =>
      client.send(new sdk.GetObjectCommand({ ...address, Range, IfMatch: tag })),
    ).catch((error: unknown) => {
      if (statusOf(error) !== 416) throw error;
    });
    if (!reply) return;
    tag = reply.ETag as string;
    const body = reply.Body as Readable;
    try {
      for await (const chunk of body as AsyncIterable<Uint8Array>) {
        position += chunk.length;
        breaks = 0;
        yield { chunk, tag };
      }
      if (reply.ContentLength === 0) yield { chunk: new Uint8Array(), tag };
      return;
    } catch (error) {
      if (position >= end) return;
      if (breaks === BREAKS_BORNE) throw error;
    }
  }
}

/** One put if the content is small, else a multipart upload, which is aborted on any failure. */
export async function upload(address: Address, chunks: AsyncIterable<Uint8Array | string>): Promise<void> {
  const write = <T>(send: (client: S3Client, sdk: Sdk) => Promise<T>): Promise<T> =>
    request(address.Bucket, send).catch((error: unknown) => {
      throw s3Fault('write', urlOf(address), error);
    });
  const Parts: CompletedPart[] = [];
  let UploadId: string | undefined;
  try {
    for await (const { Body, isLast } of partsOf(chunks)) {
      if (isLast && UploadId === undefined) {
        await write((client, sdk) => client.send(new sdk.PutObjectCommand({ ...address, Body })));
        return;
      }
      UploadId ??= (await write((client, sdk) => client.send(new sdk.CreateMultipartUploadCommand(address)))).UploadId;
      const part = { ...address, UploadId, PartNumber: Parts.length + 1, Body };
      const { ETag } = await write((client, sdk) => client.send(new sdk.UploadPartCommand(part)));
      Parts.push({ PartNumber: part.PartNumber, ETag });
    }
    const whole = { ...address, UploadId, MultipartUpload: { Parts } };
    await write((client, sdk) => client.send(new sdk.CompleteMultipartUploadCommand(whole)));
  } catch (error) {
    if (UploadId !== undefined) {
      // The first error is the one to report. A lifecycle rule clears an upload that can't be aborted.
      await write((client, sdk) => client.send(new sdk.AbortMultipartUploadCommand({ ...address, UploadId }))).catch(
        () => {},
      );
    }
    throw error;
  }
}

/** Parts double in size after each thousand, since an upload may have only 10,000. */
async function* partsOf(chunks: AsyncIterable<Uint8Array | string>): AsyncIterable<{ Body: Buffer; isLast: boolean }> {
  let held: Buffer[] = [];
  let size = 0;
  let parts = 0;
  for await (const chunk of chunks) {
    if (size >= PART_BYTES * 2 ** Math.floor(parts / 1000) && chunk.length > 0) {
      yield { Body: Buffer.concat(held), isLast: false };
      [held, size] = [[], 0];
      parts++;
    }
    const bytes = Buffer.from(chunk);
    held.push(bytes);
    size += bytes.length;
  }
  yield { Body: Buffer.concat(held), isLast: true };
}
