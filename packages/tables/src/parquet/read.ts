import {
  type ColumnMetaData,
  type Compressors,
  type FileMetaData,
  parquetMetadataAsync,
  parquetSchema,
  type RowGroup,
  type SchemaTree,
} from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { isFlatColumn } from 'hyparquet/src/schema.js';
import { type Field, forEachParallel, namesOf, type Row, setOwn, sum } from '#base';
import { type ByteSource, bytesOf } from '../byte-source.ts';
import { pagesOf } from '../values.ts';
import { ColumnPages, spanOf } from './column-pages.ts';
import { LeafRows } from './leaf-rows.ts';
import { decodeValue, type NodeDecoder, nodeDecoder } from './nodes.ts';
import { containsType, isStoredAsJson, parseStoredJson } from './storage.ts';

interface ParquetColumn extends Field {
  /** The writer saw no value and so gave it no type. */
  untyped: boolean;
}

/** Consecutive rows of a file, by their index in it. */
interface Run {
  start: number;
  end: number;
  rowAt: (index: number) => Row;
}

/** A top-level column, with the path and the chunk's index of each leaf under it. */
interface Node {
  name: string;
  decoder: NodeDecoder;
  tree: SchemaTree;
  leaves: { path: SchemaTree[]; index: number }[];
}

/** A page of repeated values can hold millions of rows in a few bytes. */
const RUN_ROWS = 8192;
/** Shared by a row group's columns, in proportion to their sizes. */
const READ_AHEAD_BYTES = 16 * 2 ** 20;
const LEAST_READ_BYTES = 2 ** 14;
const PARALLEL_READS = 8;
const PARSERS = { ...DEFAULT_PARSERS, timestampFromNanoseconds: (nanos: bigint) => nanos };

/** A Parquet file from any writer, read without rounding and with one page of each column in memory. */
export class ParquetFile {
  readonly columns: ParquetColumn[];
  readonly groups: { rowCount: number; unpackedBytes: number }[];
  readonly rowCount: number;
  readonly #source: ByteSource;
  readonly #verified: boolean;
  readonly #rowGroups: RowGroup[];
  readonly #nodes = new Map<string, Node>();

  /** A `verified` file has passed a checksum. */
  static async open(source: ByteSource, { verified = false } = {}): Promise<ParquetFile> {
    const slice = async (start: number, end?: number): Promise<ArrayBuffer> =>
      new Uint8Array(await bytesOf(source, start, end)).buffer;
    const metadata = await parquetMetadataAsync({ byteLength: source.size, slice }, { geoparquet: false });
    return new ParquetFile(source, metadata, verified);
  }

  private constructor(source: ByteSource, metadata: FileMetaData, verified: boolean) {
    const stated = parquetSchema(metadata).children;
    const decoders = stated.map(nodeDecoder);
    const schema = [{ name: 'schema', num_children: stated.length }, ...decoders.flatMap((one) => one.schema)];
    const root = parquetSchema({ schema });
    let index = 0;
    this.columns = stated.map(({ element: { name, logical_type } }, at) => {
      const [decoder, tree] = [decoders[at] as NodeDecoder, root.children[at] as SchemaTree];
      const leaves = leafPaths([root, tree]).map((path) => ({ path, index: index++ }));
      this.#nodes.set(name, { name, decoder, tree, leaves });
      return { name, type: decoder.type, untyped: logical_type?.type === 'NULL' };
    });
    this.groups = metadata.row_groups.map((group) => ({
      rowCount: Number(group.num_rows),
      unpackedBytes: sum(group.columns, ({ meta_data }) => Number(meta_data?.total_uncompressed_size)),
    }));
    this.rowCount = Number(metadata.num_rows);
    this.#source = source;
    this.#verified = verified;
    this.#rowGroups = metadata.row_groups;
  }

  /** The rows from an index on, in runs that are unpacked one at a time. */
  async *runs(names: readonly string[], from = 0): AsyncGenerator<Run> {
    const nodes = names.map((name) => {
      const node = this.#nodes.get(name);
      if (!node) throw new Error(`the file has no column "${name}"`);
      return node;
    });
    let groupStart = 0;
    for (const group of this.#rowGroups) {
      const groupEnd = groupStart + Number(group.num_rows);
      let start = Math.max(from, groupStart);
      if (start < groupEnd) {
        const leaves = await this.#openLeaves(group, nodes);
        await forEachParallel(leaves.values(), PARALLEL_READS, (leaf) => leaf.skip(start - groupStart));
        while (start < groupEnd) {
          const empty = [...leaves.values()].filter(({ ready }) => ready === 0);
          await forEachParallel(empty, PARALLEL_READS, (leaf) => leaf.fill());
          let count = Math.min(RUN_ROWS, groupEnd - start);
          for (const { ready } of leaves.values()) count = Math.min(count, ready);
          yield* takeRun(nodes, leaves, start, count);
          start += count;
        }
      }
      groupStart = groupEnd;
    }
  }

  async #openLeaves(group: RowGroup, nodes: Node[]): Promise<Map<number, LeafRows>> {
    const leaves = nodes
      .flatMap((node) => node.leaves)
      .map((leaf) => {
        const chunk = group.columns[leaf.index]?.meta_data;
        if (!chunk) throw new Error('a row group lacks a column');
        return { ...leaf, chunk };
      });
    const chunks = leaves.map(({ chunk }) => chunk);
    const packedBytes = sum(chunks, (chunk) => Number(chunk.total_compressed_size));
    const source = await fetchedTogether(this.#source, chunks, packedBytes);
    const settings = { compressors: await compressorsFor(chunks), parsers: PARSERS, utf8: false };
    const open = (path: SchemaTree[], chunk: ColumnMetaData): LeafRows => {
      const { element, path: pathInSchema } = path.at(-1) as SchemaTree;
      const decoder = { ...settings, element, pathInSchema, schemaPath: path, type: chunk.type, codec: chunk.codec };
      const share = Math.ceil((READ_AHEAD_BYTES * Number(chunk.total_compressed_size)) / packedBytes);
      const options = { readAhead: Math.max(LEAST_READ_BYTES, share), verified: this.#verified };
      return new LeafRows(new ColumnPages(source, chunk, decoder, options), path);
    };
    return new Map(leaves.map(({ index, path, chunk }) => [index, open(path, chunk)]));
  }
}

/** Yields one run, and then empties it, so that its pages are not held while the next are read. */
function* takeRun(nodes: Node[], leaves: Map<number, LeafRows>, start: number, count: number): Generator<Run> {
  const columns = nodes.map(({ name, decoder, tree, leaves: own }) => {
    const parts = own.map(({ path, index }) => ({ path, part: (leaves.get(index) as LeafRows).take(count) }));
    const [first] = parts;
    if (first && isFlatColumn(first.path)) return { name, decoder, stored: first.part.data[0] };
    const byPath = new Map(parts.map(({ path, part }) => [(path.at(-1) as SchemaTree).path.join('.'), part]));
    return { name, decoder, stored: assembleColumn(tree, byPath, PARSERS, 0, count) };
  });
  const rowAt = (index: number): Row => {
    const row: Row = {};
    for (const { name, decoder, stored } of columns) setOwn(row, name, decodeValue(decoder, stored[index - start]));
    return row;
  };
  yield { start, end: start + count, rowAt };
  for (const column of columns) column.stored = [];
}

/** Small columns that lie side by side cost one request, not one each. */
async function fetchedTogether(source: ByteSource, chunks: ColumnMetaData[], packedBytes: number): Promise<ByteSource> {
  const spans = chunks.map(spanOf);
  const first = Math.min(...spans.map(({ start }) => start));
  const last = Math.max(...spans.map(({ end }) => end));
  if (chunks.length < 2 || last - first > Math.min(READ_AHEAD_BYTES, 2 * packedBytes + 2 ** 20)) return source;
  const bytes = await bytesOf(source, first, last);
  return { size: last, stream: (start = first, end = last) => [bytes.subarray(start - first, end - first)] };
}

function leafPaths(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path.at(-1) as SchemaTree;
  return children.length === 0 ? [path] : children.flatMap((child) => leafPaths([...path, child]));
}

async function compressorsFor(chunks: ColumnMetaData[]): Promise<Compressors | undefined> {
  const builtIn = chunks.every(({ codec }) => codec === 'SNAPPY' || codec === 'UNCOMPRESSED');
  return builtIn ? undefined : (await import('./codecs.ts')).codecs;
}

/** The rows of a file that we wrote, in pages of bounded size. */
export async function* readOwnPages(source: ByteSource, fields: readonly Field[]): AsyncGenerator<Row[]> {
  const file = await ParquetFile.open(source, { verified: true });
  const stringified = fields.filter((field) => containsType(field.type, isStoredAsJson));
  // A file without columns has no row groups either.
  const runs = fields.length === 0 ? [{ start: 0, end: file.rowCount, rowAt: () => ({}) }] : file.runs(namesOf(fields));
  for await (const { start, end, rowAt } of runs) {
    for (const [rows] of pagesOf(rowAt, start, end)) {
      for (const { name, type } of stringified) {
        for (const row of rows) setOwn(row, name, parseStoredJson(row[name] ?? null, type));
      }
      yield rows;
    }
  }
}
