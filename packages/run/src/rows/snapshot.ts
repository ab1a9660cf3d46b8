import { createHash } from 'node:crypto';
import {
  type Field,
  getOwn,
  mapOrdered,
  parseJson,
  range,
  type Row,
  setOwn,
  stringifyJson,
  sum,
  type Value,
} from '#base';
import type { Store } from '#store';
import { encodeCheckedLines, readCheckedLines } from '../records/checked.ts';
import { damaged } from '../records/io.ts';
import { padded } from '../records/layout.ts';
import type { Segment, StageInput } from '../records/state.ts';
import type { Origin } from '../records/work-row.ts';

const CHUNK_ROWS = 1000;
const CHUNK_BYTES = 2 * 2 ** 20;
/** A chunk that grows past this shows that the first rows were no guide to the rest. */
const MOST_CHUNK_BYTES = 16 * 2 ** 20;
const SAMPLE_ROWS = 8;

export interface LineHead extends Origin {
  /** Its position in the stage before, or its row in the seed. */
  from: number;
}

/** A row of a snapshot is its head, a tab and its cells, so that heads can be read without parsing cells. */
export function encodeLine(
  { from, source_row_index, seed_record_id, path, group_key, ancestor }: LineHead,
  row: Row,
  fields: readonly Field[],
): string {
  const cells = fields.map(({ name }) => getOwn(row, name) ?? null);
  const reshaped = path ? `,${stringifyJson({ path, group_key, ancestor })}` : '';
  return `[${from},${source_row_index},${stringifyJson(seed_record_id)}${reshaped}]\t${stringifyJson(cells)}`;
}

export function decodeHead(line: string): LineHead {
  const head = parseJson(line.slice(0, line.indexOf('\t'))) as [number, number | null, Value, Partial<Origin>?];
  return { from: head[0], source_row_index: head[1], seed_record_id: head[2], ...head[3] };
}

export function decodeCells(line: string, fields: readonly Field[]): Row {
  const cells = parseJson(line.slice(line.indexOf('\t') + 1)) as Value[];
  const row: Row = {};
  fields.forEach(({ name }, index) => setOwn(row, name, cells[index] ?? null));
  return row;
}

export function chunkKey(segment: Pick<Segment, 'prefix'>, chunk: number): string {
  return `${segment.prefix}/${padded(chunk)}.rows`;
}

export function chunkCount(segment: Segment): number {
  return segment.rows === 0 ? 0 : Math.ceil(segment.rows / segment.chunk_rows);
}

export async function readChunk(store: Store, segment: Segment, chunk: number): Promise<string[]> {
  const key = chunkKey(segment, chunk);
  const lines = await readCheckedLines(store, key);
  const expected = Math.min(segment.chunk_rows, segment.rows - chunk * segment.chunk_rows);
  if (lines.length !== expected) throw damaged(store, key, `holds ${lines.length} rows where ${expected} were written`);
  return lines;
}

/** Every line of a table in order, a chunk at a time, with `width` reads under way. */
export async function* readChunks(store: Store, segments: readonly Segment[], width: number): AsyncGenerator<string[]> {
  for (const segment of segments) {
    yield* mapOrdered(range(0, chunkCount(segment)), width, (chunk) => readChunk(store, segment, chunk));
  }
}

export interface LinePage<Cursor> {
  lines: string[];
  /** Reading from here gives this page again. */
  cursor: Cursor;
}

export interface Snapshot {
  segment: Segment;
  digest: string;
}

export interface SnapshotProgress<Cursor> extends Snapshot {
  cursor: Cursor;
  /** The rows of the cursor's page that are already written. */
  skip: number;
}

export interface SnapshotOptions<Cursor> {
  /** Null only takes the digest. */
  store: Store | null;
  prefix: string;
  read(cursor: Cursor | undefined): AsyncIterable<LinePage<Cursor>>;
  saved?: SnapshotProgress<Cursor> | undefined;
  /** By default it follows from the first rows. A digest can be compared only with one of the same. */
  chunkRows?: number | undefined;
  /** Called after each chunk. It throws to stop there. */
  checkpoint?: (progress: () => SnapshotProgress<Cursor>) => Promise<void>;
}

/** Streams rows into chunks. Chunks and digest depend on the rows alone, not on their pages or on any pause. */
export async function writeSnapshot<Cursor>(options: SnapshotOptions<Cursor>): Promise<Snapshot> {
  const { store, prefix, saved } = options;
  const segment: Segment = saved?.segment ?? { prefix, rows: 0, chunk_rows: options.chunkRows ?? 0, bytes: 0 };
  let digest = saved?.digest ?? '';
  let skip = saved?.skip ?? 0;
  let lines: string[] = [];
  let held = 0;
  const flush = async (): Promise<void> => {
    const body = Buffer.from(encodeCheckedLines(lines));
    await store?.put(chunkKey(segment, segment.rows / segment.chunk_rows), body);
    digest = createHash('sha256').update(digest).update(body).digest('hex');
    segment.rows += lines.length;
    segment.bytes += body.length;
    segment.row_bytes = Math.max(segment.row_bytes ?? 0, Math.ceil(body.length / Math.max(SAMPLE_ROWS, lines.length)));
    [lines, held] = [[], 0];
  };
  for await (const { lines: page, cursor } of options.read(saved?.cursor)) {
    for (let index = skip; index < page.length; index++) {
      lines.push(page[index] as string);
      held += (page[index] as string).length;
      if (store && held > MOST_CHUNK_BYTES && segment.chunk_rows > SAMPLE_ROWS) {
        const chunkRows = Math.max(SAMPLE_ROWS, lines.length >> 2);
        // Under other keys, which an overlapping call that is still on the longer chunks can't overwrite.
        return writeSnapshot({ ...options, prefix: `${prefix}-by-${chunkRows}`, saved: undefined, chunkRows });
      }
      if (segment.chunk_rows === 0 && lines.length === SAMPLE_ROWS) segment.chunk_rows = chunkRowsFor(lines);
      if (lines.length !== segment.chunk_rows) continue;
      await flush();
      await options.checkpoint?.(() => ({ segment, digest, cursor, skip: index + 1 }));
    }
    skip = Math.max(0, skip - page.length);
  }
  segment.chunk_rows ||= SAMPLE_ROWS;
  if (lines.length > 0) await flush();
  return { segment, digest };
}

function chunkRowsFor(sample: string[]): number {
  const rowBytes = sum(sample, ({ length }) => length) / sample.length;
  return Math.max(SAMPLE_ROWS, Math.min(CHUNK_ROWS, Math.floor(CHUNK_BYTES / rowBytes)));
}

/** Which positions of the previous stage an input holds, at a bit each. */
export async function takenRows(store: Store, input: StageInput): Promise<(position: number) => boolean> {
  const words: number[] = [];
  for await (const lines of readChunks(store, input.segments, 1)) {
    for (const { from } of lines.map(decodeHead)) {
      words[Math.floor(from / 30)] = (words[Math.floor(from / 30)] ?? 0) | (1 << (from % 30));
    }
  }
  return (position) => ((words[Math.floor(position / 30)] ?? 0) & (1 << (position % 30))) !== 0;
}
