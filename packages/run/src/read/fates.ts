/** The ledger row by row: what became of each position of a stage, as `ledger/counts.ts` counts them. */
import { inGroups, range, type Row } from '#base';
import type { RowState } from '#schema';
import type { Store } from '#store';
import { sequenceOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import { type DatedFailure, scanMarkers } from '../records/marker.ts';
import type { Ranges } from '../records/ranges.ts';
import type { Round } from '../records/state.ts';
import { readFailures } from '../records/tally.ts';
import type { WorkRow } from '../records/work-row.ts';
import type { StageView, TriedRow } from '../rounds/kind.ts';
import { outputOf, tableRound } from '../rounds/output.ts';
import { outputFinder } from '../rounds/output-finder.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { ledgerRows } from './reshaped.ts';

const PAGE_ROWS = 256;

export interface Fate {
  /** As it entered the stage. */
  row: WorkRow;
  state: Exclude<RowState, 'pending'>;
  /** What the stage passed on, if it was produced. */
  output?: Row;
  failure?: { round: Round; record: DatedFailure } | undefined;
  /** Its last attempt, if a gate did not accept it. */
  tried?: TriedRow | undefined;
}

/** The fates of a stage's rows, in flat memory. `positions` must rise, and are all that were requested by default. */
export async function* fatesOf(
  store: Store,
  { job, state }: RunView,
  index: number,
  positions?: Iterable<number>,
): AsyncGenerator<Fate> {
  const view = viewStage(job, state, index);
  const { stored, policy } = view;
  const sequence = sequenceOf(store, { job, state, index });
  const rowsAt = ledgerRows(store, { job, state }, index);
  const outputAt = await outputFinder(store, outputOf(view));
  const failures = new Cursor(failuresIn(store, view), ({ record }) => record.seed_row_index);
  const unresolved = new Cursor(policy.gate?.unresolved(store, stored, sequence, true), ({ row }) => row.position);
  const finished = new Cursor(finishedIn(store, state, view), ([first, length]) => first + length - 1);

  async function fateOf(row: WorkRow): Promise<Fate> {
    const { position } = row;
    const output = await outputAt(position);
    if (output) return { row, state: 'produced', output };
    const [failure, tried] = [await failures.at(position), await unresolved.at(position)];
    if (failure) return { row, state: 'failed', failure, tried };
    if (tried) return { row, state: tried.isFinal ? 'rejected' : 'cancelled', tried };
    const [first = Infinity] = (await finished.from(position)) ?? [];
    return { row, state: first <= position ? 'filtered' : 'cancelled' };
  }

  try {
    for await (const page of inGroups(positions ?? range(0, policy.scope(stored).requested), PAGE_ROWS)) {
      for (const row of await rowsAt(page)) yield await fateOf(row);
    }
  } finally {
    await Promise.all([failures.close(), unresolved.close(), finished.close()]);
  }
}

async function* failuresIn(store: Store, { policy, stored }: StageView): AsyncGenerator<NonNullable<Fate['failure']>> {
  for (const round of policy.finalRounds(stored)) {
    for await (const record of readFailures(store, round)) yield { round, record };
  }
}

/** The rows that had their chance to be in the output. One of them that is not there was left out on purpose. */
async function* finishedIn(store: Store, state: RunView['state'], view: StageView): AsyncGenerator<Ranges[number]> {
  const { policy, stored } = view;
  const table = tableRound(stored);
  if (!table || !outputOf(view).round) return;
  for (const round of policy.scope(stored).surplus > 0 ? policy.finalRounds(stored) : [table]) {
    for await (const { marker } of scanMarkers(store, round, { upTo: round.generation || undefined })) {
      yield* marker.settled;
    }
  }
}

/** Walks once through items whose keys rise, and reads none before it is asked. */
class Cursor<T> {
  readonly #items: AsyncIterator<T> | undefined;
  readonly #keyOf: (item: T) => number;
  #current: IteratorResult<T> | undefined;

  constructor(items: AsyncIterable<T> | undefined, keyOf: (item: T) => number) {
    this.#items = items?.[Symbol.asyncIterator]();
    this.#keyOf = keyOf;
  }

  /** The first item whose key is at least this. */
  async from(key: number): Promise<T | undefined> {
    if (!this.#items) return undefined;
    this.#current ??= await this.#items.next();
    while (!this.#current.done && this.#keyOf(this.#current.value) < key) this.#current = await this.#items.next();
    return this.#current.done ? undefined : this.#current.value;
  }

  async at(key: number): Promise<T | undefined> {
    const item = await this.from(key);
    return item !== undefined && this.#keyOf(item) === key ? item : undefined;
  }

  async close(): Promise<void> {
    await this.#items?.return?.();
  }
}
