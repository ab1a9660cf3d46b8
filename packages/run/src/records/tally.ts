import * as z from 'zod';
import type { PlainValue } from '#base';
import { Profile } from '#columns';
import { type Loss, sumUsage, type Usage, type Warning } from '#schema';
import type { Store } from '#store';
import { sumCellCounts } from './cell-counts.ts';
import { encodeChecked, encodeCheckedLines, readChecked, readCheckedLines } from './checked.ts';
import { decode, streamRecords } from './io.ts';
import { openingKey } from './layout.ts';
import {
  type DatedFailure,
  datedFailureSchema,
  type MarkedBatch,
  type Marker,
  markersFrom,
  partSchema,
  recoverySchema,
  scanMarkers,
  type ScanOptions,
} from './marker.ts';
import { countRanges } from './ranges.ts';
import { emptyTally, type Round, type StageState, type Tally } from './state.ts';

/** The marker that a tally rests on, for each batch that has one. Later steps read these and never a listing. */
const indexEntrySchema = z.object({
  batch: z.int(),
  generation: z.int(),
  parts: z.array(partSchema.nullable()),
  recovered: z.array(recoverySchema),
});
export type IndexEntry = z.output<typeof indexEntrySchema>;

export function stageUsage(stored: StageState): Usage {
  return sumUsage(...stored.rounds.map(({ tally }) => tally.usage), stored.summaries?.usage ?? {});
}

export function addWarnings(total: Warning[], added: readonly Warning[]): Warning[] {
  for (const warning of added) {
    const same = total.find(
      ({ code, column, message }) => code === warning.code && column === warning.column && message === warning.message,
    );
    if (same) same.count += warning.count;
    else total.push({ ...warning });
  }
  return total;
}

export function addLoss(total: Loss[], { column, failure_kind, reason }: Omit<Loss, 'count'>, count: number): void {
  const same = total.find((loss) => loss.column === column && loss.failure_kind === failure_kind);
  if (same) same.count += count;
  else total.push({ column, failure_kind, count, reason });
}

function addMarker(tally: Tally, { batch, marker }: MarkedBatch): void {
  tally.settled += countRanges(marker.settled);
  tally.failed += marker.failures.length;
  tally.accepted += marker.accepted;
  tally.rejected += marker.rejected;
  tally.undecided += marker.undecided;
  tally.revision = batch === 0 || tally.revision === marker.revision ? marker.revision : null;
  tally.usage = sumUsage(tally.usage, marker.usage, marker.journal_usage);
  marker.parts.forEach((part, table) => {
    tally.table_rows[table] = (tally.table_rows[table] ?? 0) + (part?.rows ?? 0);
  });
  for (const failure of marker.failures) {
    addLoss(tally.losses, failure, 1);
    tally.oldest_failure = Math.min(tally.oldest_failure ?? Infinity, failure.generation);
  }
  addWarnings(tally.warnings, marker.warnings);
  if (marker.cells) tally.cells = sumCellCounts(tally.cells, marker.cells);
}

/** The tally with the rows of a batch's old marker taken out, and those of its new one added. */
export function withRowsOf(tally: Tally, batch: number, old: Marker, marker: Marker): Tally {
  const [was, is] = [emptyTally(), emptyTally()];
  addMarker(was, { batch, marker: old });
  addMarker(is, { batch, marker });
  const next = structuredClone(tally);
  for (const key of ['settled', 'failed', 'accepted', 'rejected', 'undecided'] as const)
    next[key] += is[key] - was[key];
  for (const [table, rows] of is.table_rows.entries()) {
    next.table_rows[table] = (next.table_rows[table] ?? 0) + rows - (was.table_rows[table] ?? 0);
  }
  for (const loss of is.losses) addLoss(next.losses, loss, loss.count);
  for (const loss of was.losses) addLoss(next.losses, loss, -loss.count);
  return { ...next, losses: next.losses.filter(({ count }) => count > 0) };
}

/** The same for its usage and warnings too. */
export function withMarker(tally: Tally, batch: number, old: Marker, marker: Marker): Tally {
  const next = withRowsOf(tally, batch, old, marker);
  const usage = sumUsage(next.usage, marker.usage, marker.journal_usage, ...negated([old.usage, old.journal_usage]));
  const warnings = addWarnings(next.warnings, [...marker.warnings, ...negated(old.warnings)]);
  return { ...next, usage, warnings: warnings.filter(({ count }) => count > 0) };
}

function negated<T>(figures: T): T {
  return JSON.parse(JSON.stringify(figures), (_key, value: unknown) =>
    typeof value === 'number' ? -value : value,
  ) as T;
}

function indexEntry({ batch, marker }: MarkedBatch): IndexEntry {
  const parts = marker.parts.map((part) => part && partSchema.parse(part)); // Without their positions.
  return { batch, generation: marker.generation, parts, recovered: marker.recovered };
}

/** What a `RoundSum` needs to go on in another call. */
export interface RoundSumSoFar {
  batches: number;
  tally: Tally;
  /** As JSON, which takes less than half the memory. */
  index: string[];
  sketch: PlainValue;
}

/** Adds up a round's markers in one pass, in the order of their batches. */
export class RoundSum {
  readonly #sums: Omit<RoundSumSoFar, 'sketch'>;
  readonly #profile = new Profile();

  constructor({ sketch, ...sums }: RoundSumSoFar = { batches: 0, tally: emptyTally(), index: [], sketch: null }) {
    this.#sums = sums;
    this.#profile.add(sketch);
  }

  add(marked: MarkedBatch): void {
    this.#sums.batches++;
    addMarker(this.#sums.tally, marked);
    if (marked.marker.generation > 0) this.#sums.index.push(JSON.stringify(indexEntry(marked)));
    this.#profile.add(marked.marker.sketch);
  }

  soFar(): RoundSumSoFar {
    return { ...this.#sums, sketch: this.#profile.sketch() };
  }

  /** Stores the index and the profile. */
  async write(store: Store, round: Round, generation: number): Promise<Tally> {
    const { tally, index, sketch } = this.soFar();
    await writeIndex(store, { ...round, generation }, index);
    await store.put(openingKey(round.id, generation, 'profile.json'), encodeChecked(sketch));
    return tally;
  }
}

export function failuresKey(round: Round, generation: number): string {
  return openingKey(round.id, generation, 'failures.jsonl');
}

/** The tally of a round that is still open, as its markers stand. */
export async function tallySoFar(store: Store, round: Round, options?: ScanOptions): Promise<Tally> {
  const tally = emptyTally();
  for await (const marked of scanMarkers(store, round, options)) addMarker(tally, marked);
  return tally;
}

function indexKey({ id, generation }: Round): string {
  return openingKey(id, generation, 'index.lines');
}

/** One line for each batch, so that a reader parses them one by one, and never holds a second copy of them all. */
export async function writeIndex(store: Store, round: Round, lines: string[]): Promise<void> {
  await store.put(indexKey(round), encodeCheckedLines(lines));
}

/** A round that is open (its `generation` is 0) has no stored index, so its markers are read instead. */
export async function readIndex(store: Store, round: Round): Promise<IndexEntry[]> {
  if (round.generation > 0) {
    const key = indexKey(round);
    return (await readCheckedLines(store, key)).map((line) => decode(store, key, line, indexEntrySchema));
  }
  const entries: IndexEntry[] = [];
  for await (const one of scanMarkers(store, round)) if (one.marker.generation > 0) entries.push(indexEntry(one));
  return entries;
}

/** The index from a batch on. An open round's markers are read only as far as the caller goes. */
export async function* indexFrom(store: Store, round: Round, from: number): AsyncGenerator<IndexEntry> {
  if (round.generation > 0) yield* (await readIndex(store, round)).filter(({ batch }) => batch >= from);
  else for await (const marked of markersFrom(store, round.id, from)) yield indexEntry(marked);
}

/** In order of position, from the one at `from` on. */
export async function* readFailures(store: Store, round: Round, from = 0): AsyncGenerator<DatedFailure> {
  if (round.generation > 0) {
    yield* streamRecords(store, failuresKey(round, round.generation), datedFailureSchema, round.tally.failed, from);
    return;
  }
  let seen = 0;
  for await (const { marker } of scanMarkers(store, round)) yield* marker.failures.filter(() => seen++ >= from);
}

export async function readProfile(store: Store, round: Round | undefined): Promise<Profile> {
  const profile = new Profile();
  if (round && round.generation > 0) {
    const key = openingKey(round.id, round.generation, 'profile.json');
    profile.add(await readChecked(store, key, z.unknown() as z.ZodType<PlainValue>));
  }
  return profile;
}
