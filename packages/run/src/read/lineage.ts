/** Finds rows by where they came from, from the heads of a stage's input alone. */
import { mapOrdered, range, stringifyJson } from '#base';
import type { Store } from '#store';
import { orderOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StageInput } from '../records/state.ts';
import { inputRows, type Order } from '../rows/order.ts';
import { chunkCount, decodeHead, type LineHead, readChunk } from '../rows/snapshot.ts';
import { viewStage } from '../rounds/stage-view.ts';

const CHUNKS_AT_ONCE = 16;

export class StageLineage {
  /** The positions that the stage's ledger counts. */
  readonly requested: number;
  readonly #store: Store;
  readonly #seed: { input: StageInput; order: Order } | null;

  constructor(store: Store, { job, state }: RunView, index: number) {
    const { stored, policy } = viewStage(job, state, index);
    const { input } = stored;
    this.requested = policy.scope(stored).requested;
    this.#store = store;
    this.#seed = input && { input, order: orderOf(job, index, inputRows(input), state.random_seed) };
  }

  /** Whether each position has an input row of its own. */
  get isOneToOne(): boolean {
    return this.#seed !== null && this.requested <= this.#seed.order.size;
  }

  /** The input rows that are wanted, and in rising order the positions at which they were requested. */
  async find(wanted: (head: LineHead) => boolean): Promise<{ heads: LineHead[]; positions: number[] }> {
    const found = await this.#scan(wanted);
    const positions: number[] = [];
    for (let position = 0; found.size > 0 && position < this.requested; position++) {
      if (found.has(this.#seed?.order.rowAt(position) as number)) positions.push(position);
    }
    return { heads: [...found.values()], positions };
  }

  /** Undefined in a stage that has no input. */
  async headAt(position: number): Promise<LineHead | undefined> {
    let row = this.#seed?.order.rowAt(position) ?? 0;
    for (const segment of this.#seed?.input.segments ?? []) {
      if (row < segment.rows) {
        const lines = await readChunk(this.#store, segment, Math.floor(row / segment.chunk_rows));
        return decodeHead(lines[row % segment.chunk_rows] as string);
      }
      row -= segment.rows;
    }
    return undefined;
  }

  async #scan(wanted: (head: LineHead) => boolean): Promise<Map<number, LineHead>> {
    const found = new Map<number, LineHead>();
    let row = 0;
    for (const segment of this.#seed?.input.segments ?? []) {
      const headsIn = async (chunk: number) => (await readChunk(this.#store, segment, chunk)).map(decodeHead);
      for await (const heads of mapOrdered(range(0, chunkCount(segment)), CHUNKS_AT_ONCE, headsIn)) {
        for (const head of heads) {
          if (wanted(head)) found.set(row, head);
          row++;
        }
      }
    }
    return found;
  }
}

/** An id as a person types it. */
export function idText(id: LineHead['seed_record_id']): string {
  return typeof id === 'string' ? id : stringifyJson(id);
}
