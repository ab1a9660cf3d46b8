import { isAscii } from 'node:buffer';
import { announcedEncoding, guessEncoding } from '#base';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type Position, type SeedFile, type Settings } from '../format.ts';
import { gunzip, isGzip } from './gzip.ts';

export interface TextLayout {
  gzip: boolean;
  /** `ascii` until a byte shows more. */
  encoding: string;
  guessed?: boolean;
  /** Past any byte order mark or preamble. */
  start: Position;
}

/** Bytes that are not in the file's encoding. The text before them is known. */
export class Undecodable extends Error {
  readonly before: string;

  constructor(encoding: string, bytes: Uint8Array) {
    super(
      `This is not ${encoding.toUpperCase()} text. Set read_options.encoding to the file's encoding (such as windows-1252 or shift_jis), or save it as UTF-8.`,
    );
    // The block may begin inside a character.
    this.before = /^.{0,3}[^\ufffd]*/s.exec(new TextDecoder(encoding).decode(bytes))?.[0] ?? '';
  }
}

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
  const guessed = announced?.markBytes === 0 && !chosen;
  return { gzip, encoding, guessed, start: { offset: announced?.markBytes ?? 0, line: 1 } };
}

/** How far the text moves an offset: by bytes where the encoding lets them be counted, else by characters. */
export function offsetOf(text: string, encoding: string): number {
  if (encoding === 'utf-8') return Buffer.byteLength(text);
  return encoding.startsWith('utf-16') ? text.length * 2 : text.length;
}

/** The file's text from an offset, in blocks. Settles an `ascii` layout at the first block that is not. */
export async function* textBlocks(file: SeedFile, layout: TextLayout, offset: number): AsyncGenerator<string> {
  const start = /^(?:ascii|utf-|windows-|iso-8859-|koi8-|macintosh)/.test(layout.encoding) ? offset : 0;
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  const decode = async (bytes: Buffer, final: boolean): Promise<string> => {
    if (layout.encoding === 'ascii' && isAscii(bytes)) return bytes.toString('latin1');
    try {
      if (layout.encoding === 'ascii') {
        layout.guessed = !beginsAsUtf8(bytes, final);
        layout.encoding = layout.guessed ? await guessEncoding(bytes) : 'utf-8';
      }
      decoder ??= new TextDecoder(layout.encoding, { fatal: true, ignoreBOM: true });
      return decoder.decode(bytes, { stream: true }) + (final ? decoder.decode() : '');
    } catch {
      throw new Undecodable(decoder?.encoding ?? 'utf-8', bytes);
    }
  };
  let toSkip = offset - start;
  let chunks: Uint8Array[] = [];
  let size = 0;
  const take = async (final: boolean): Promise<string> => {
    const text = await decode(Buffer.concat(chunks), final);
    const skipped = Math.min(toSkip, text.length);
    [chunks, size, toSkip] = [[], 0, toSkip - skipped];
    return text.slice(skipped);
  };
  for await (const chunk of layout.gzip ? gunzip(file, start) : start < file.size ? file.stream(start) : []) {
    chunks.push(chunk);
    if ((size += chunk.length) >= BLOCK_BYTES) yield await take(false);
  }
  yield await take(true);
}

/** The first line that is not ASCII decides, so that UTF-8 with a bad byte further on is refused, not garbled. */
function beginsAsUtf8(bytes: Buffer, final: boolean): boolean {
  const [line = ''] = /[\x80-\xff].*\s?/.exec(bytes.toString('latin1')) ?? [];
  try {
    new TextDecoder('utf-8', { fatal: true }).decode(Buffer.from(line, 'latin1'), { stream: !final });
    return true;
  } catch {
    return false;
  }
}

/** Call once the whole file has been read. */
export function noteGuessedEncoding(file: SeedFile, { encoding, guessed }: TextLayout, settings: Settings): void {
  if (!guessed) return;
  const name = encoding.replace(/^w/, 'W');
  settings.note(`${file.name} is not UTF-8 and is read as ${name}. If letters look wrong, set read_options.encoding.`);
  if (!/1252|utf-16/.test(encoding)) settings.revise();
}
