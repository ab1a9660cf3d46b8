/** A file that is read by ranges. */
export interface ByteSource {
  size: number;
  stream(start?: number, end?: number): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export function sourceOf(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, stream: (start, end) => [bytes.subarray(start, end)] };
}

/** A range of a file, held once: chunks are copied as they come, unless the first is all of it. */
export async function bytesOf(file: ByteSource, start = 0, end = file.size): Promise<Buffer> {
  const length = Math.min(end, file.size) - start;
  if (length <= 0) return Buffer.alloc(0);
  let bytes: Buffer | undefined;
  let filled = 0;
  for await (const chunk of file.stream(start, start + length)) {
    if (filled === 0 && chunk.length === length) bytes = Buffer.from(chunk.buffer, chunk.byteOffset, length);
    else (bytes ??= Buffer.allocUnsafeSlow(length)).set(chunk, filled);
    filled += chunk.length;
  }
  return bytes?.subarray(0, filled) ?? Buffer.alloc(0);
}
