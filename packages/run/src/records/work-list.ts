import * as z from 'zod';
import { forEachParallel, range } from '#base';
import type { Store } from '#store';
import { readRecord } from './io.ts';
import { openingKey, padded } from './layout.ts';
import { STORE_WIDTH } from './marker.ts';
import type { OpenRound } from './state.ts';
import { sliceSchema } from './work-row.ts';

const PAGE_ITEMS = 250;

/** A batch to run. Without `sources`, its rows are the stage's own sequence. */
const workItemSchema = z.object({ batch: z.int().min(0), sources: z.array(sliceSchema).optional() });
export type WorkItem = z.output<typeof workItemSchema>;

/** The batches of an open round. The driver gets bare ordinals, so that no payload grows with a batch's sources. */
export class WorkList {
  readonly #store: Store;
  readonly #open: OpenRound;
  readonly #pages = new Map<number, WorkItem[]>();

  constructor(store: Store, open: OpenRound) {
    this.#store = store;
    this.#open = open;
  }

  get ordinalsKey(): string {
    return this.#key('items');
  }

  async write(items: WorkItem[]): Promise<void> {
    await this.#store.put(this.ordinalsKey, JSON.stringify(items.map((_, ordinal) => ({ ordinal }))));
    await forEachParallel(range(0, Math.ceil(items.length / PAGE_ITEMS)), STORE_WIDTH, (page) =>
      this.#store.put(this.#key(padded(page)), JSON.stringify(items.slice(page * PAGE_ITEMS, (page + 1) * PAGE_ITEMS))),
    );
  }

  async at(ordinal: number): Promise<WorkItem> {
    const page = Math.floor(ordinal / PAGE_ITEMS);
    const items =
      this.#pages.get(page) ?? (await readRecord(this.#store, this.#key(padded(page)), z.array(workItemSchema)));
    this.#pages.set(page, items);
    const item = items[ordinal % PAGE_ITEMS];
    if (!item) throw new RangeError(`Round ${this.#open.round} has no item ${ordinal}.`);
    return item;
  }

  /** The item of a batch, if that batch is on the list. */
  async find(batch: number): Promise<WorkItem | null> {
    let [low, high] = [0, this.#open.batches];
    while (low < high) {
      const middle = (low + high) >> 1;
      const item = await this.at(middle);
      if (item.batch === batch) return item;
      [low, high] = item.batch < batch ? [middle + 1, high] : [low, middle];
    }
    return null;
  }

  #key(name: string): string {
    return openingKey(this.#open.round, this.#open.generation, `work-${name}.json`);
  }
}
