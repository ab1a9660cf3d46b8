/** Decodes one page, with the checks that the library leaves out. */
import { crc32 } from 'node:zlib';
import { readPage } from 'hyparquet/src/column.js';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { readVarInt } from 'hyparquet/src/thrift.js';

type Arguments = Parameters<typeof readPage>;
export type PageHeader = Arguments[1];
export type PageDecoder = Arguments[2];
export type Values = NonNullable<Arguments[3]>;
export type Page = ReturnType<typeof readPage>;

/** The last packed run of a page is padded: to 8 values by the format, and to 256 by DuckDB. */
const PADDING = 512;

export function valueCount(header: PageHeader): number {
  return (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values ?? 0;
}

export function usesDictionary({ data_page_header, data_page_header_v2 }: PageHeader): boolean {
  return (data_page_header ?? data_page_header_v2)?.encoding?.endsWith('_DICTIONARY') ?? false;
}

export function decodePage(header: PageHeader, packed: Uint8Array, decoder: PageDecoder, dictionary?: Values): Page {
  if (header.crc !== undefined && crc32(packed) !== header.crc >>> 0) throw new Error('a page fails its checksum');
  const bytes = unpack(header, packed, decoder);
  if (header.type !== 'DICTIONARY_PAGE') checkRunLengths(header, bytes, decoder);
  const unpacked = { ...header, compressed_page_size: bytes.length };
  const page = readPage(readerOf(bytes), unpacked, { ...decoder, codec: 'UNCOMPRESSED' }, dictionary, 0);
  if (usesDictionary(header) && Array.isArray(page.data) && page.data.includes(undefined)) {
    throw new Error('a page names a value that its dictionary lacks');
  }
  return page;
}

export function readerOf(bytes: Uint8Array): Arguments[0] {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
}

function unpack(header: PageHeader, packed: Uint8Array, { codec, compressors }: PageDecoder): Uint8Array {
  const { data_page_header_v2: v2, uncompressed_page_size: size } = header;
  if (!v2) return decompressPage(packed, size, codec, compressors);
  const levels = v2.repetition_levels_byte_length + v2.definition_levels_byte_length;
  if (v2.is_compressed === false || size === levels) return packed;
  const values = decompressPage(packed.subarray(levels), size - levels, codec, compressors);
  return Buffer.concat([packed.subarray(0, levels), values]);
}

/** The library fills in a run of any stated length, which for a damaged one ends the process for want of memory. */
function checkRunLengths(header: PageHeader, bytes: Uint8Array, { schemaPath, type }: PageDecoder): void {
  const { data_page_header: v1, data_page_header_v2: v2 } = header;
  const reader = readerOf(bytes);
  const count = valueCount(header);
  const checkRuns = (bitWidth: number, stated?: number): void => {
    const length = stated ?? reader.view.getUint32((reader.offset += 4) - 4, true);
    const end = reader.offset + length;
    for (let seen = 0; seen < count && reader.offset < end; ) {
      const head = readVarInt(reader);
      const run = head & 1 ? (head >>> 1) * 8 : head >>> 1;
      if ((seen += run) > count + PADDING) throw new Error('a run of values is longer than its page');
      reader.offset += head & 1 ? (run * bitWidth) / 8 : Math.ceil(bitWidth / 8);
    }
    reader.offset = end;
  };
  const [repetition, definition] = [getMaxRepetitionLevel(schemaPath), getMaxDefinitionLevel(schemaPath)];
  if (repetition > 0) checkRuns(32 - Math.clz32(repetition), v2?.repetition_levels_byte_length);
  if (v2) reader.offset = v2.repetition_levels_byte_length;
  if (definition > 0) checkRuns(32 - Math.clz32(definition), v2?.definition_levels_byte_length);
  if (reader.offset >= bytes.length || !(usesDictionary(header) || (v1 ?? v2)?.encoding === 'RLE')) return;
  if (type === 'BOOLEAN') checkRuns(1);
  else checkRuns(reader.view.getUint8(reader.offset++), bytes.length - reader.offset);
}
