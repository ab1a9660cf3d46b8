/** Finds rows by where they came from, from the heads of a stage's input alone. */
import { inGroups, range } from '#base';
import type { Store } from '#store';
import { orderOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StageInput } from '../records/state.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import { inputRows, type Order, storedOrder } from '../rows/order.ts';
import { decodeHead, type LineHead, readChunk, readChunks } from '../rows/snapshot.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { ledgerRows } from './reshaped.ts';

const CHUNKS_AT_ONCE = 16;
const ROWS_AT_ONCE = 4096;

export class StageLineage {
  /** The positions that the stage's ledger counts. */
  readonly requested: number;
  readonly #store: Store;
  readonly #seed: { input: StageInput; order: Order } | null;
  /** The first of the positions that a reshape lost or has yet to read, which no snapshot of the stage's rows holds. */
  readonly #firstApart: number;
  readonly #rowsAt: (positions: number[]) => Promise<WorkRow[]>;

  /** `beforeReshape` goes by the positions of the stage's input. After a reshape, a head's `from` is its own position. */
  constructor(store: Store, run: RunView, index: number, { beforeReshape = false } = {}) {
    const { job, state } = run;
    const { stored, policy } = viewStage(job, state, index);
    const { input } = stored;
    const reshaped = beforeReshape ? undefined : stored.reshape?.rows;
    this.requested = (beforeReshape ? stored.reshape?.reads : undefined) ?? policy.scope(stored).requested;
    this.#store = store;
    this.#seed = reshaped
      ? { input: reshaped, order: storedOrder(reshaped) }
      : input && { input, order: orderOf(job, index, inputRows(input), state.random_seed) };
    this.#firstApart = reshaped ? stored.target : this.requested;
    this.#rowsAt = ledgerRows(store, run, index);
  }

  /** Whether each position has an input row of its own. */
  get isOneToOne(): boolean {
    return this.#seed !== null && this.requested <= this.#seed.order.size;
  }

  /** The input rows that are wanted, and in rising order the positions at which they were requested. */
  async find(wanted: (head: LineHead, row?: number) => boolean): Promise<{ heads: LineHead[]; positions: number[] }> {
    const found = new Map<number, LineHead>();
    let row = 0;
    for await (const lines of readChunks(this.#store, this.#seed?.input.segments ?? [], CHUNKS_AT_ONCE)) {
      for (const head of lines.map(decodeHead)) {
        if (wanted(head, row)) found.set(row, head);
        row++;
      }
    }
    const positions: number[] = [];
    for (let position = 0; found.size > 0 && position < this.#firstApart; position++) {
      if (found.has(this.#seed?.order.rowAt(position) as number)) positions.push(position);
    }
    const heads = [...found.values()];
    for await (const page of inGroups(range(this.#firstApart, this.requested), ROWS_AT_ONCE)) {
      for (const head of (await this.#rowsAt(page)).map(headOf).filter((one) => wanted(one))) {
        heads.push(head);
        positions.push(head.from);
      }
    }
    return { heads, positions };
  }

  /** The number of the input row that stands at a position. */
  rowAt(position: number): number {
    return this.#seed?.order.rowAt(position) ?? 0;
  }

  /** Undefined in a stage that has no input. */
  async headAt(position: number): Promise<LineHead | undefined> {
    if (position >= this.#firstApart) return (await this.#rowsAt([position])).map(headOf)[0];
    let row = this.rowAt(position);
    for (const segment of this.#seed?.input.segments ?? []) {
      if (row < segment.rows) {
        const lines = await readChunk(this.#store, segment, Math.floor(row / segment.chunk_rows));
        return decodeHead(lines[row % segment.chunk_rows] as string);
      }
      row -= segment.rows;
    }
    return undefined;
  }
}

function headOf(row: WorkRow): LineHead {
  return { from: row.position, ...originOf(row) };
}
