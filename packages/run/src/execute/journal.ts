import { hash } from 'node:crypto';
import { type Clock, collect, mapOrdered, parseJson, stringifyJson, type Value } from '#base';
import { addModelUsage, type FailureKind, type ModelUsage, sumUsage, type Usage } from '#schema';
import { joinLines, type Log, splitLines, type Store } from '#store';
import type { CellCounts } from '../records/cell-counts.ts';
import { checkedText, encodeChecked, encodeCheckedLines, readCheckedLines } from '../records/checked.ts';
import type { RowDetail } from '../records/details.ts';
import { unlessDamaged } from '../records/io.ts';
import { batchKey, parseBatchKey } from '../records/layout.ts';
import type { Marker } from '../records/marker.ts';
import { type Charge, chargesOf, meterCells } from './cell-meter.ts';

/** Something that was paid for in a cell, under a digest of what was asked. */
interface Remembered {
  row: number;
  column: string;
  key: string;
  value: Value;
}

export interface CellFailure {
  column: string;
  failure_kind: FailureKind;
  reason: string;
  detail?: RowDetail;
}

interface FailedEntry extends CellFailure {
  row: number;
  /** The cell's answers stay for its retry to replay. */
  replays?: boolean | undefined;
}

/** One line. A reply and its usage share one, so that a crash can't part them. */
export interface Entry {
  kept?: Remembered;
  failed?: FailedEntry;
  model?: string;
  usage?: Partial<ModelUsage>;
  /** A try ran out of time here. */
  paused?: 'with progress' | 'without progress';
}

interface JournalFile {
  key: string;
  size: number;
  generation: number;
}

export interface BatchAddress {
  store: Store;
  round: string;
  batch: number;
  generation: number;
}

export function digestOf(asked: string): string {
  return hash('sha1', asked, 'base64url');
}

/** A whole file of a batch's journal, for replies that came while no try was running. */
export function encodeEntries(entries: Entry[]): string {
  return joinLines(entries.map(encodeChecked));
}

/** The usage in the journals that a batch's marker does not include. */
export async function uncommittedUsage(address: BatchAddress, marker: Marker): Promise<Usage> {
  const files = (await listJournalFiles(address)).filter(({ generation }) => generation > marker.journals_through);
  return sumUsage(...(await readJournalFiles(address.store, files)).map(usageIn));
}

async function listJournalFiles({ store, round, batch, generation: upTo }: BatchAddress): Promise<JournalFile[]> {
  const listed = await collect(store.list(batchKey(round, 'journals', batch)));
  return listed
    .map(({ key, size }) => ({ key, size, generation: parseBatchKey(key)?.generation ?? Infinity }))
    .filter(({ generation }) => generation <= upTo);
}

function readJournalFiles(store: Store, files: JournalFile[]): Promise<Entry[][]> {
  return collect(
    mapOrdered(files, 16, async ({ key }) => {
      const found = await store.get(key); // Gone if another try has just committed.
      return found ? splitLines(found.body).flatMap(parseEntry) : [];
    }),
  );
}

function parseEntry(line: string): Entry[] {
  try {
    return [(parseJson(checkedText(line) ?? '') ?? {}) as Entry];
  } catch {
    return []; // A line that is torn or altered costs one call, and is not worth refusing the rest for.
  }
}

function usageIn(entries: Entry[]): Usage {
  const total: Usage = {};
  for (const { model, usage } of entries) if (model !== undefined && usage) addModelUsage(total, model, usage);
  return total;
}

/**
 * What a batch has paid for. A cell that runs again asks the same questions and gets the same answers from here,
 * so nothing else about a half-done row needs saving.
 */
export class Journal {
  /** This try's own. */
  readonly usage: Usage = {};
  /** The tries just before this one that ran out of time with nothing to show. */
  idleTries = 0;
  hasProgressed = false;
  readonly #address: BatchAddress;
  readonly #prior: Marker;
  readonly #ownKey: string;
  readonly #log: Log;
  readonly #kept = new Map<number, Remembered[]>();
  readonly #failures = new Map<number, CellFailure & { generation: number }>();
  /** By key, the files of other tries as last read. */
  readonly #others = new Map<string, { size: number; usage: Usage; charges: Charge[] }>();
  readonly #charges: Charge[] = [];
  #spent: string[] = [];
  #closed = false;

  constructor(address: BatchAddress, prior: Marker, tryName: string, clock: Clock) {
    this.#address = address;
    this.#prior = prior;
    this.#ownKey = `${batchKey(address.round, 'journals', address.batch, address.generation)}${tryName}`;
    this.#log = address.store.openLog(this.#ownKey, clock);
  }

  /** Reads what earlier tries left. Failures from before `retryBefore` are forgotten. */
  async replay(retryBefore: number): Promise<void> {
    const { store } = this.#address;
    if (this.#prior.carry) {
      for (const line of (await unlessDamaged(readCheckedLines(store, this.#prior.carry))) ?? []) {
        for (const { kept } of parseEntry(line)) if (kept) this.#keep(kept);
      }
    }
    for (const { entries, generation } of await this.#readOthers()) {
      for (const { kept, failed, paused } of entries) {
        if (kept) this.#keep(kept);
        if (failed) this.#noteFailure(failed, generation >= retryBefore ? generation : null);
        if (paused && generation === this.#address.generation) {
          this.idleTries = paused === 'with progress' ? 0 : this.idleTries + 1;
        }
      }
    }
  }

  /** Nothing has happened since the last commit. */
  get isBlank(): boolean {
    return this.#others.size === 0;
  }

  knows(row: number): boolean {
    return this.#kept.has(row);
  }

  answersOf(row: number): readonly Remembered[] {
    return this.#kept.get(row) ?? [];
  }

  failureOf(row: number): (CellFailure & { generation: number }) | undefined {
    return this.#failures.get(row);
  }

  /** The answer that a cell got when it asked this for the nth time, from 0. */
  recall(row: number, column: string, key: string, nth: number): { value: Value } | undefined {
    return this.#kept.get(row)?.filter((kept) => kept.key === key && kept.column === column)[nth];
  }

  recallAll(row: number, column: string, key: string): Value[] {
    return (
      this.#kept.get(row)?.flatMap((kept) => (kept.key === key && kept.column === column ? [kept.value] : [])) ?? []
    );
  }

  /** Writes down an answer, what a request cost, or both. */
  record(kept: Remembered | undefined, model?: string, usage?: Partial<ModelUsage>): void {
    if (model !== undefined && usage) addModelUsage(this.usage, model, usage);
    if (kept) this.#keep(kept);
    this.#charges.push(...chargesOf(kept, usage));
    this.#append({ kept, model, usage });
  }

  recordFailure(failed: FailedEntry): void {
    this.#noteFailure(failed, this.#address.generation);
    this.#append({ failed });
  }

  /** A row that is done needs nothing replayed after the commit. */
  forget(row: number): void {
    this.#kept.delete(row);
  }

  async pause(): Promise<void> {
    this.#append({ paused: this.hasProgressed ? 'with progress' : 'without progress' });
    await this.flush();
  }

  flush(): Promise<void> {
    return this.#log.flush();
  }

  /** What a commit takes over: the answers of unfinished rows, and all usage since the last, whoever incurred it. */
  async handOver(): Promise<{ carry: string | null; usage: Usage; cells: CellCounts }> {
    await this.#readOthers();
    const lines = [...this.#kept.values()].flat().map((kept) => stringifyJson({ kept }));
    const others = [...this.#others.values()];
    return {
      carry: lines.length > 0 ? encodeCheckedLines(lines) : null,
      usage: sumUsage(this.usage, ...others.map(({ usage }) => usage)),
      cells: meterCells([...others.flatMap(({ charges }) => charges), ...this.#charges]),
    };
  }

  /** Removes the journals that a commit has taken over. */
  async discard(): Promise<void> {
    this.close();
    if (this.#spent.length > 0) await this.#address.store.remove(this.#spent);
  }

  close(): void {
    this.#closed = true;
    this.#log.close();
  }

  async #readOthers(): Promise<{ entries: Entry[]; generation: number }[]> {
    const all = await listJournalFiles(this.#address);
    this.#spent = all.map(({ key }) => key);
    const changed = all.filter(
      ({ key, size, generation }) =>
        generation > this.#prior.journals_through &&
        !key.startsWith(this.#ownKey) &&
        this.#others.get(key)?.size !== size,
    );
    return (await readJournalFiles(this.#address.store, changed)).map((entries, index) => {
      const { key, size, generation } = changed[index] as JournalFile;
      const charges = entries.flatMap(({ kept, usage }) => chargesOf(kept, usage));
      this.#others.set(key, { size, usage: usageIn(entries), charges });
      return { entries, generation };
    });
  }

  #append(entry: Entry): void {
    if (this.#closed) return; // A plugin may outlive the batch that gave up on it.
    this.hasProgressed ||= entry.kept !== undefined || entry.failed !== undefined;
    this.#log.append(encodeChecked(entry));
  }

  #keep(kept: Remembered): void {
    const row = this.#kept.get(kept.row);
    if (row) row.push(kept);
    else this.#kept.set(kept.row, [kept]);
  }

  /** As a rule the failed cell's answers go, or a retry would replay them and fail in the same way. */
  #noteFailure({ row, replays, ...failure }: FailedEntry, generation: number | null): void {
    const others = this.#kept.get(row)?.filter(({ column }) => replays || column !== failure.column);
    if (others) this.#kept.set(row, others);
    if (generation !== null && !this.#failures.has(row)) this.#failures.set(row, { ...failure, generation });
  }
}
