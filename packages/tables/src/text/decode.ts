import { isAscii, isUtf8 } from 'node:buffer';
import { announcedEncoding } from '#base';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type Position, type SeedFile, type Settings } from '../format.ts';
import { gunzip, isGzip } from './gzip.ts';

export interface TextLayout {
  gzip: boolean;
  /** `ascii` until a byte shows which of UTF-8 and Windows-1252 the file is in. */
  encoding: string;
  /** Past any byte order mark or preamble. */
  start: Position;
}

/** Bytes that are not in the file's encoding. The text before them is known. */
export class Undecodable extends Error {
  readonly before: string;

  constructor(encoding: string, before: string) {
    super(
      `This is not ${encoding.toUpperCase()} text. Set read_options.encoding to the file's encoding (such as windows-1252 or shift_jis), or save it as UTF-8.`,
    );
    this.before = before;
  }
}

/** A byte that Windows-1252 leaves unassigned, or more accents close together than a word has. */
const NOT_WESTERN = /[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}|(?:[\x80-\xff][@-~]?){5}/;
const BLOCK_BYTES = 2 ** 18;
const ALIASES: Record<string, string> = {
  'utf-8-sig': 'utf-8',
  'latin-1': 'latin1',
  'utf-16-le': 'utf-16le',
  'utf-16-be': 'utf-16be',
  cp932: 'shift_jis',
};

/** The standard name of an encoding, which may be given as Python spells it. */
export function encodingNamed(label: string, place: string): string {
  const spelt = label.toLowerCase().replaceAll('_', '-');
  try {
    return new TextDecoder(ALIASES[spelt] ?? spelt).encoding;
  } catch {
    throw badSeed(
      place,
      `"${label}" is not a known encoding. Use a name such as utf-8, utf-16le, windows-1252 or shift_jis.`,
    );
  }
}

export async function detectText(file: SeedFile, { options }: Settings): Promise<TextLayout> {
  const packed = await bytesOf(file, 0, 4);
  const gzip = isGzip(packed);
  let head: Uint8Array = packed;
  if (gzip) for await (head of gunzip(file, 0)) break;
  const announced = announcedEncoding(head);
  const chosen = options.encoding === undefined ? undefined : encodingNamed(options.encoding, file.name);
  const encoding = (announced?.markBytes ? announced.encoding : (chosen ?? announced?.encoding)) ?? 'ascii';
  return { gzip, encoding, start: { offset: announced?.markBytes ?? 0, line: 1 } };
}

function countsBytes(encoding: string): boolean {
  return /^(?:ascii|utf-|windows-|iso-8859-|koi8-|macintosh)/.test(encoding);
}

/** How far the text moves an offset: by bytes where the encoding lets them be counted, else by characters. */
export function offsetOf(text: string, encoding: string): number {
  if (encoding === 'utf-8') return Buffer.byteLength(text);
  return encoding.startsWith('utf-16') ? text.length * 2 : text.length;
}

/** The file's text from an offset, in blocks. Settles an `ascii` layout at the first byte that is not. */
export async function* textBlocks(file: SeedFile, layout: TextLayout, offset: number): AsyncGenerator<string> {
  const start = countsBytes(layout.encoding) ? offset : 0;
  const decode = blockDecoder(layout);
  let toSkip = offset - start;
  let chunks: Uint8Array[] = [];
  let size = 0;
  const take = (final: boolean): string => {
    const text = decode(Buffer.concat(chunks), final);
    const skipped = Math.min(toSkip, text.length);
    [chunks, size, toSkip] = [[], 0, toSkip - skipped];
    return text.slice(skipped);
  };
  for await (const chunk of layout.gzip ? gunzip(file, start) : start < file.size ? file.stream(start) : []) {
    chunks.push(chunk);
    if ((size += chunk.length) >= BLOCK_BYTES) yield take(false);
  }
  yield take(true);
}

function blockDecoder(layout: TextLayout): (block: Buffer, final: boolean) => string {
  let unfinished: Buffer = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  return (block, final) => {
    const bytes = unfinished.length > 0 ? Buffer.concat([unfinished, block]) : block;
    if (layout.encoding === 'ascii' || layout.encoding === 'utf-8') {
      const whole = bytes.subarray(0, final ? undefined : wholeCharacters(bytes));
      unfinished = bytes.subarray(whole.length);
      if (isAscii(whole)) return whole.toString('latin1');
      if (layout.encoding === 'utf-8' || !isWestern(whole)) {
        layout.encoding = 'utf-8';
        if (isUtf8(whole)) return whole.toString();
        throw new Undecodable('utf-8', whole.toString().split('\ufffd', 1).join(''));
      }
      [layout.encoding, unfinished] = ['windows-1252', Buffer.alloc(0)];
    }
    decoder ??= new TextDecoder(layout.encoding, { fatal: true, ignoreBOM: true });
    try {
      // Without `stream`, Node reads Windows-1252 as Latin-1 and loses the euro sign and curly quotes.
      return decoder.decode(bytes, { stream: true }) + (final ? decoder.decode() : '');
    } catch {
      throw new Undecodable(
        layout.encoding,
        new TextDecoder(layout.encoding).decode(bytes).split('\ufffd', 1).join(''),
      );
    }
  };
}

/** Where the last UTF-8 character begins, unless it is ASCII: the block may end in the middle of it. */
function wholeCharacters(bytes: Buffer): number {
  for (let back = 1; back <= 3; back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (byte < 0x80) break;
    if (byte >= 0xc0) return bytes.length - back;
  }
  return bytes.length;
}

/** Windows-1252 text has accents scattered among ASCII letters, where other scripts and damaged UTF-8 do not. */
function isWestern(bytes: Buffer): boolean {
  if (isUtf8(bytes)) return false;
  const runs = bytes.toString('latin1').match(/[\x80-\xff](?:[@-~]?[\x80-\xff]){0,16}/g) ?? [];
  const foreign = runs.filter((run) => NOT_WESTERN.test(run) || isUtf8(Buffer.from(run, 'latin1')));
  return foreign.length * 10 < runs.length;
}

/** Call once the whole file has been read. */
export function noteGuessedEncoding(file: SeedFile, { encoding }: TextLayout, { options, note }: Settings): void {
  if (encoding !== 'windows-1252' || options.encoding !== undefined) return;
  note(`${file.name} is not UTF-8 and is read as Windows-1252. If letters look wrong, set read_options.encoding.`);
}
