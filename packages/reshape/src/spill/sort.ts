import type { Store } from '#store';
import { type Parcel, receiveAll, Sender } from './exchange.ts';
import { countWhile, type Page, PageWriter, readPages } from './pages.ts';
import { inParallel, type Program } from './phases.ts';
import { TASK_BYTES, TASK_ROWS, type Workspace } from './workspace.ts';

/** Compared item by item. No two records may share one, and each place holds one type. */
export type SortKey = (number | string)[];
type Keyed<Item> = [SortKey, Item];

/** Records in no order, and a sample of their keys from which even ranges can be drawn. */
export interface Unsorted<Item> {
  pages: Page<Keyed<Item>>[];
  sample: SortKey[];
}

/** Records in ranges, each small enough for one task. */
export interface Sorted<Item> {
  ranges: number;
  read(store: Store, range: number): Promise<Item[]>;
}

const SAMPLES_PER_RANGE = 32;

export class UnsortedWriter<Item> {
  readonly #writer: PageWriter<Keyed<Item>>;
  readonly #sample: SortKey[] = [];
  /** The share of a range that has been added since the last sample. */
  #share = 0;

  constructor(workspace: Workspace) {
    this.#writer = new PageWriter(workspace);
  }

  /** `bytes` is roughly the item's size. */
  async add(key: SortKey, item: Item, bytes = 0): Promise<void> {
    this.#share += Math.max(1 / TASK_ROWS, bytes / TASK_BYTES);
    for (; this.#share >= 1 / SAMPLES_PER_RANGE; this.#share -= 1 / SAMPLES_PER_RANGE) this.#sample.push(key);
    await this.#writer.add([key, item]);
  }

  async close(): Promise<Unsorted<Item>> {
    return { pages: await this.#writer.close(), sample: this.#sample };
  }
}

/** A sample sort: one phase sends each record to its range, and whoever reads a range sorts it. */
export function* sort<Item>(inputs: readonly Unsorted<Item>[]): Program<Sorted<Item>> {
  const bounds = inputs
    .flatMap(({ sample }) => sample)
    .sort(compareKeys)
    .filter((_, index) => index % SAMPLES_PER_RANGE === SAMPLES_PER_RANGE - 1);
  const sent = yield* inParallel(inputs, async ({ pages }, workspace): Promise<Parcel<Keyed<Item>>[]> => {
    const sender = new Sender<Keyed<Item>>(workspace, bounds.length + 1);
    for await (const records of readPages(workspace.store, pages)) {
      for (const record of records) {
        const range = countWhile(bounds, (bound) => compareKeys(bound, record[0]) < 0);
        await sender.send(range, record);
      }
    }
    return sender.close();
  });
  return {
    ranges: bounds.length + 1,
    async read(store, range) {
      const records = await receiveAll(store, sent.flat(), range);
      return records.sort(([a], [b]) => compareKeys(a, b)).map(([, item]) => item);
    },
  };
}

/** A key that is the beginning of another comes before it. */
export function compareKeys(a: SortKey, b: SortKey): number {
  for (let place = 0; place < Math.min(a.length, b.length); place++) {
    if (a[place] !== b[place]) return (a[place] as number | string) < (b[place] as number | string) ? -1 : 1;
  }
  return a.length - b.length;
}
