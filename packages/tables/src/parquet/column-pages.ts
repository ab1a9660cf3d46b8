import type { ColumnMetaData } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import { convert } from 'hyparquet/src/convert.js';
import { withinCpuTime } from '#base';
import { type ByteSource, bytesOf } from '../byte-source.ts';
import {
  decodePage,
  type Page,
  type PageDecoder,
  type PageHeader,
  readerOf,
  usesDictionary,
  type Values,
  valueCount,
} from './page.ts';

/** Most headers are tiny, but one may hold a page's least and greatest values. */
const HEADER_BYTES = { usual: 2 ** 10, most: 2 ** 24 };
/** The text of a larger page stays bytes until its row is read, so that the page is not held twice. */
const LARGE_PAGE_BYTES = 8 * 2 ** 20;
/** Sound pages decode at least ten times as fast. */
const TIME_CAP = { baseMs: 3000, bytesPerMs: 2000, valuesPerMs: 500 };

export interface PageOptions {
  /** How much to fetch at a time. */
  readAhead: number;
  /** The file has passed a checksum, so decoding needs no cap on time. */
  verified: boolean;
}

export function spanOf(chunk: ColumnMetaData): { start: number; end: number } {
  const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
  return { start, end: start + Number(chunk.total_compressed_size) };
}

/** The data pages of one column of one row group, decoded one at a time. The library would hold them all. */
export class ColumnPages {
  readonly #source: ByteSource;
  readonly #chunk: ColumnMetaData;
  readonly #decoder: PageDecoder;
  readonly #options: PageOptions;
  readonly #end: number;
  #at: number;
  #valuesLeft: number;
  #window: { start: number; bytes: Uint8Array } | undefined;
  /** Writers give up a dictionary that has grown large, so its values are let go of while pages do without them. */
  #dictionary: { header: PageHeader; at: number; values?: Values | undefined } | undefined;

  constructor(source: ByteSource, chunk: ColumnMetaData, decoder: PageDecoder, options: PageOptions) {
    this.#source = source;
    this.#chunk = chunk;
    this.#decoder = decoder;
    this.#options = options;
    ({ start: this.#at, end: this.#end } = spanOf(chunk));
    this.#valuesLeft = Number(chunk.num_values);
  }

  get done(): boolean {
    return this.#valuesLeft <= 0;
  }

  /** The next page. One whose values are all among the first `skippable` is not decoded, and only counted. */
  async next(skippable = 0): Promise<Page> {
    for (;;) {
      const header = await this.#header();
      const at = this.#at;
      this.#at += header.compressed_page_size;
      if (header.type === 'DICTIONARY_PAGE') this.#dictionary = { header, at };
      if (header.type === 'DICTIONARY_PAGE' || header.type === 'INDEX_PAGE') continue;
      const count = valueCount(header);
      if (count < 0 || count > this.#valuesLeft) throw new Error('a page has more values than its column');
      this.#valuesLeft -= count;
      if (count <= skippable) return { skipped: count };
      return this.#decode(header, at, this.#decoderFor(header), await this.#dictionaryFor(header));
    }
  }

  async #dictionaryFor(page: PageHeader): Promise<Values | undefined> {
    const dictionary = this.#dictionary;
    if (!usesDictionary(page)) return dictionary && (dictionary.values = undefined);
    if (!dictionary) throw new Error('a column lacks its dictionary');
    if (valueCount(dictionary.header) > 8 * dictionary.header.uncompressed_page_size) {
      throw new Error('a dictionary has more values than bytes');
    }
    const decoder = this.#decoderFor(dictionary.header);
    return (dictionary.values ??= convert(
      (await this.#decode(dictionary.header, dictionary.at, decoder)).data ?? [],
      decoder,
    ));
  }

  #decoderFor({ uncompressed_page_size }: PageHeader): PageDecoder {
    const { element, schemaPath } = this.#decoder;
    const inVariant = schemaPath.some((node) => node.element.logical_type?.type === 'VARIANT');
    if (uncompressed_page_size < LARGE_PAGE_BYTES || element.converted_type !== 'UTF8' || inVariant) {
      return this.#decoder;
    }
    return { ...this.#decoder, element: { ...element, converted_type: undefined } };
  }

  async #decode(header: PageHeader, at: number, decoder: PageDecoder, dictionary?: Values): Promise<Page> {
    const packed = await this.#read(at, header.compressed_page_size);
    const decode = (): Page => decodePage(header, packed, decoder, dictionary);
    if (this.#options.verified) return decode();
    const { baseMs, bytesPerMs, valuesPerMs } = TIME_CAP;
    const capMs = baseMs + header.uncompressed_page_size / bytesPerMs + valueCount(header) / valuesPerMs;
    return withinCpuTime(capMs, decode, 'a page takes too long to decode');
  }

  async #header(length = HEADER_BYTES.usual): Promise<PageHeader> {
    const reader = readerOf(await this.#read(this.#at, length));
    let header: PageHeader;
    try {
      header = parquetHeader(reader);
    } catch (error) {
      if (length === HEADER_BYTES.most) throw error;
      return this.#header(Math.min(length * 128, HEADER_BYTES.most));
    }
    this.#at += reader.offset;
    const { compressed_page_size: packed, uncompressed_page_size: unpacked } = header;
    const most = Math.max(LARGE_PAGE_BYTES, Number(this.#chunk.total_uncompressed_size));
    if (!(packed >= 0 && this.#at + packed <= this.#end && unpacked >= 0 && unpacked <= most)) {
      throw new Error('a page is larger than its column');
    }
    return header;
  }

  async #read(start: number, length: number): Promise<Uint8Array> {
    const end = Math.min(start + length, this.#end);
    const { readAhead } = this.#options;
    if (end - start > readAhead) return bytesOf(this.#source, start, end);
    let window = this.#window;
    if (!window || start < window.start || end > window.start + window.bytes.length) {
      const bytes = await bytesOf(this.#source, start, Math.min(start + readAhead, this.#end));
      this.#window = window = { start, bytes };
    }
    return window.bytes.subarray(start - window.start, end - window.start);
  }
}
