import { isNative, mapOrdered, parseJson, stringifyJson, sum } from '#base';
import { joinLines, splitLines, type Store } from '#store';
import { type Blob, readBlob, TASK_BYTES, TASK_ROWS, type Workspace } from './workspace.ts';

/** Records of one type, a line of JSON each. A list of pages is a table. */
export interface Page<Item> extends Blob {
  rows: number;
  bytes: number;
  /** Never set: it carries the type. */
  holds?: Item;
}

/** Consecutive pages of a table, which one task takes. */
export interface Slice<Item> {
  pages: Page<Item>[];
  /** The position of its first record. */
  start: number;
  rows: number;
}

const PAGE_ROWS = 4096;
const PAGE_BYTES = 2 * 2 ** 20;
/** Each task of a phase may read from each of the phase before, so small batches are not honoured beyond this many. */
const MOST_SMALL_TASKS = 16;

export class PageWriter<Item> {
  readonly #workspace: Workspace;
  readonly #pages: Page<Item>[] = [];
  #lines: string[] = [];
  #length = 0;
  #written = 0;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  async add(item: Item): Promise<void> {
    const line = encodeLine(item);
    this.#length += line.length;
    const rows = Math.min(PAGE_ROWS, Math.max(this.#workspace.batchRows, this.#written / MOST_SMALL_TASKS));
    if (this.#lines.push(line) >= rows || this.#length >= PAGE_BYTES) await this.#flush();
  }

  async close(): Promise<Page<Item>[]> {
    if (this.#lines.length > 0) await this.#flush();
    return this.#pages;
  }

  async #flush(): Promise<void> {
    const rows = this.#lines.length;
    const body = Buffer.from(joinLines(this.#lines));
    this.#lines = [];
    this.#length = 0;
    this.#written += rows;
    this.#pages.push({ ...(await this.#workspace.write(body)), rows, bytes: body.length });
  }
}

/** A line that needs the slower, exact parser begins with a space. */
export function encodeLine(item: unknown): string {
  return isNative(item) ? JSON.stringify(item) : ` ${stringifyJson(item)}`;
}

export function decodeLines<Item>(body: Buffer): Item[] {
  return splitLines(body).map((line) => (line[0] === ' ' ? parseJson(line) : JSON.parse(line)) as Item);
}

export async function* readPages<Item>(store: Store, pages: readonly Page<Item>[]): AsyncGenerator<Item[]> {
  for await (const body of mapOrdered(pages, 4, (page) => readBlob(store, page))) yield decodeLines(body);
}

/** The records of a table from `start` up to, not including, `end`. */
export async function* readRange<Item>(
  store: Store,
  pages: readonly Page<Item>[],
  start: number,
  end: number,
): AsyncGenerator<Item[]> {
  let first = 0;
  for (const page of pages) {
    if (first >= end) return;
    if (first + page.rows > start) {
      yield decodeLines<Item>(await readBlob(store, page)).slice(Math.max(0, start - first), end - first);
    }
    first += page.rows;
  }
}

/** Visits a slice's records in order, each with its position in the table. */
export async function visit<Item>(
  store: Store,
  { pages, start }: Slice<Item>,
  visitor: (item: Item, position: number) => void | Promise<void>,
): Promise<void> {
  let position = start;
  for await (const items of readPages(store, pages)) {
    for (const item of items) await visitor(item, position++);
  }
}

export function rowsIn(pages: readonly Page<unknown>[]): number {
  return sum(pages, ({ rows }) => rows);
}

export function bytesIn(pages: readonly Page<unknown>[]): number {
  return sum(pages, ({ bytes }) => bytes);
}

/** How many of this many rows one task takes. */
export function rowsPerTask(rows: number, batchRows: number): number {
  return Math.min(TASK_ROWS, Math.max(batchRows, Math.ceil(rows / MOST_SMALL_TASKS)));
}

/** Shares a table out among tasks. Its positions begin at `start`. */
export function slicesOf<Item>(pages: readonly Page<Item>[], batchRows: number, start = 0): Slice<Item>[] {
  const mostRows = rowsPerTask(rowsIn(pages), batchRows);
  const slices: Slice<Item>[] = [];
  let bytes = 0;
  for (const page of pages) {
    const open = slices.at(-1);
    bytes += page.bytes;
    if (open && open.rows + page.rows <= mostRows && bytes <= TASK_BYTES) {
      open.pages.push(page);
      open.rows += page.rows;
    } else {
      slices.push({ pages: [page], start: open ? open.start + open.rows : start, rows: page.rows });
      bytes = page.bytes;
    }
  }
  return slices;
}

/** A table as parts that one task each can read. */
export function partsOf<Item>(
  store: Store,
  pages: readonly Page<Item>[],
  batchRows: number,
): (() => AsyncIterable<Item[]>)[] {
  return slicesOf(pages, batchRows).map((slice) => () => readPages(store, slice.pages));
}

/** The index of the slice that holds a position. */
export function sliceAt(slices: readonly Slice<unknown>[], position: number): number {
  return countWhile(slices, ({ start }) => start <= position) - 1;
}

/** How many items at the head of a list pass a test that no later item passes. */
export function countWhile<Item>(items: readonly Item[], passes: (item: Item) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as Item)) low = middle + 1;
    else high = middle;
  }
  return low;
}
