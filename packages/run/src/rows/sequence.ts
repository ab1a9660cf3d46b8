import { range, sum } from '#base';
import type { Store } from '#store';
import type { Segment, StageInput } from '../records/state.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import { inputRows, type Order, storedOrder } from './order.ts';
import { chunkKey, decodeCells, decodeHead, readChunk } from './snapshot.ts';

const CACHED_BYTES = 12 * 2 ** 20;

export function bytesPerRow(input: StageInput): number {
  return sum(input.segments, ({ bytes }) => bytes) / inputRows(input);
}

/** A selection that fits is read at random from memory. A larger one is shuffled beforehand, in the store. */
export function fitsInMemory(input: StageInput, order: Order): boolean {
  return bytesPerRow(input) * order.size <= CACHED_BYTES;
}

interface Place {
  segment: Segment;
  row: number;
}

/** A stage's requested rows, by position. */
export class Sequence {
  readonly #store: Store;
  readonly #seed: { input: StageInput; order: Order } | null;
  readonly #chunks = new Map<string, Promise<string[]>>();
  readonly #chunksKept: number;

  constructor(store: Store, seed: { input: StageInput; order: Order } | null) {
    this.#store = store;
    this.#seed = seed;
    const readAtRandom = seed?.order.shuffle && fitsInMemory(seed.input, seed.order);
    this.#chunksKept = readAtRandom ? Infinity : 3;
  }

  between(start: number, end: number): Promise<WorkRow[]> {
    return this.at(range(start, end));
  }

  async at(positions: Iterable<number>): Promise<WorkRow[]> {
    const rows: WorkRow[] = [];
    let current: { segment: Segment; chunk: number; lines: string[] } | undefined;
    for (const position of positions) {
      if (!this.#seed) {
        rows.push({ position, source_row_index: null, seed_record_id: null, values: {} });
        continue;
      }
      const { segment, row } = locate(this.#seed.input, this.#seed.order, position);
      const chunk = Math.floor(row / segment.chunk_rows);
      if (current?.segment !== segment || current.chunk !== chunk) {
        current = { segment, chunk, lines: await this.#chunk(segment, chunk) };
      }
      const line = current.lines[row % segment.chunk_rows] as string;
      rows.push({ position, ...originOf(decodeHead(line)), values: decodeCells(line, this.#seed.input.fields) });
    }
    return rows;
  }

  #chunk(segment: Segment, chunk: number): Promise<string[]> {
    const key = chunkKey(segment, chunk);
    let lines = this.#chunks.get(key);
    if (!lines) {
      lines = readChunk(this.#store, segment, chunk);
      lines.catch(() => this.#chunks.delete(key));
      this.#chunks.set(key, lines);
      if (this.#chunks.size > this.#chunksKept) this.#chunks.delete(this.#chunks.keys().next().value as string);
    }
    return lines;
  }
}

/** All of a table's rows, as they are stored. */
export function inOrder(store: Store, input: StageInput): Sequence {
  return new Sequence(store, { input, order: storedOrder(input) });
}

function locate(input: StageInput, order: Order, position: number): Place {
  const shuffled = order.shuffle ? input.shuffled[order.passAt(position)] : undefined;
  if (shuffled) return { segment: shuffled, row: position % order.size };
  let row = order.rowAt(position);
  let index = 0;
  for (; row >= (input.segments[index] as Segment).rows; index++) row -= (input.segments[index] as Segment).rows;
  return { segment: input.segments[index] as Segment, row };
}
