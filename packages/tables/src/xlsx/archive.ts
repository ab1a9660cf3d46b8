/** A workbook as a zip of XML parts, each read as a stream. */
// oxlint-disable-next-line typescript/triple-slash-reference -- A program that imports this source needs them too.
/// <reference path="./saxen.d.ts" />
import { crc32 } from 'node:zlib';
import { Parser } from 'saxen';
import yauzl from 'yauzl';
import { announcedEncoding, getOwn } from '#base';
import { LIMITS } from '#schema';
import { bytesOf } from '../byte-source.ts';
import { mebibytes } from '../cells.ts';
import { badSeed, type SeedFile } from '../format.ts';

export type Attributes = Partial<Record<string, string>>;

/** Names come without their namespace's prefix, and text with its entities decoded. */
export interface XmlVisitor {
  open(name: string, attributes: () => Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

export function checkUnpacked(file: SeedFile, bytes: number): void {
  if (bytes <= LIMITS.unpackedBytes) return;
  throw badSeed(
    file.name,
    `The workbook unpacks to more than the limit of ${mebibytes(LIMITS.unpackedBytes)}. Save the sheet as CSV, which has no such limit.`,
  );
}

export class Archive {
  readonly #zip: yauzl.ZipFile;
  readonly #entries: Map<string, yauzl.Entry>;

  static async open(file: SeedFile): Promise<Archive> {
    checkUnpacked(file, file.size);
    const zip = await yauzl.fromBufferPromise(await bytesOf(file));
    const entries = new Map<string, yauzl.Entry>();
    let unpacked = 0;
    for await (const entry of zip.eachEntry()) {
      // The library holds each part to the size that it states.
      checkUnpacked(file, (unpacked += entry.uncompressedSize));
      entries.set(entry.fileName.toLowerCase(), entry);
    }
    return new Archive(zip, entries);
  }

  private constructor(zip: yauzl.ZipFile, entries: Map<string, yauzl.Entry>) {
    this.#zip = zip;
    this.#entries = entries;
  }

  has(path: string): boolean {
    return this.#entries.has(path.toLowerCase());
  }

  async *text(path: string): AsyncGenerator<string> {
    const entry = this.#entries.get(path.toLowerCase());
    if (!entry) throw new Error(`it has no part ${path}`);
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    let checksum = 0;
    for await (const chunk of (await this.#zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
      checksum = crc32(chunk, checksum);
      decoder ??= new TextDecoder(announcedEncoding(chunk)?.encoding);
      yield decoder.decode(chunk, { stream: true });
    }
    if (checksum !== entry.crc32) throw new Error(`${path} fails its checksum`);
  }

  /** Visits a part's XML, pausing after each stretch of it. */
  async *steps(path: string, visitor: XmlVisitor): AsyncGenerator<void> {
    const parser = new Parser()
      .on('openTag', (name, attributes) => visitor.open(localName(name), attributes))
      .on('closeTag', (name) => visitor.close?.(localName(name)))
      .on('text', (text) => visitor.text?.(decodeXml(text)))
      .on('cdata', (text) => visitor.text?.(text));
    for await (const xml of this.text(path)) {
      parser.write(xml);
      yield;
    }
    parser.end();
  }

  async visit(path: string, visitor: XmlVisitor): Promise<void> {
    for await (const _ of this.steps(path, visitor));
  }
}

function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

/** The parser's own decoder garbles a reference to a character past U+FFFF, such as an emoji. */
export function decodeXml(text: string): string {
  if (!text.includes('&')) return text;
  return text.replace(/&(?:#(x[\da-f]+|\d+)|(\w+));/gi, (whole, code?: string, name: string = '') =>
    code ? String.fromCodePoint(Number(`0${code}`)) : (getOwn(ENTITIES, name) ?? whole),
  );
}
