import { messageOf } from '#base';
import { FanmillError, LIMITS } from '#schema';
import { mebibytes } from '../cells.ts';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type SeedFile } from '../format.ts';

/** Real tables shrink by far less. A file that unpacks past the limit is still streamed if it stays within this. */
const LARGEST_RATIO = 200;

export function isGzip(head: Uint8Array): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

/** The unpacked bytes from an offset. Gzip has no way in but from its beginning. */
export async function* gunzip(file: SeedFile, start: number): AsyncGenerator<Uint8Array> {
  const [{ createGunzip }, { pipeline, Readable }] = await Promise.all([import('node:zlib'), import('node:stream')]);
  const checkSize = (bytes: number): void => {
    if (bytes <= Math.max(LIMITS.unpackedBytes, file.size * LARGEST_RATIO)) return;
    const size = `more than ${mebibytes(LIMITS.unpackedBytes)} and ${LARGEST_RATIO} times its own size`;
    throw badSeed(file.name, `The file unpacks to ${size}, or is cut short. If it is sound, unpack it first.`);
  };
  // The last four bytes state the unpacked size, which spares the wait.
  if (file.size >= 4) checkSize((await bytesOf(file, file.size - 4)).readUInt32LE(0));
  const unpacked = pipeline(
    Readable.from(file.stream(), { objectMode: false }),
    createGunzip({ chunkSize: 2 ** 18 }),
    () => {},
  );
  let offset = 0;
  try {
    for await (const chunk of unpacked as AsyncIterable<Buffer>) {
      if (offset + chunk.length > start) yield chunk.subarray(Math.max(0, start - offset));
      checkSize((offset += chunk.length));
    }
  } catch (error) {
    if (error instanceof FanmillError) throw error;
    throw badSeed(file.name, `The gzip data is damaged or cut short (${messageOf(error)}). Copy the file again.`);
  }
}
