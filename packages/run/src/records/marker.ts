import * as z from 'zod';
import { inGroups, mapOrdered, type PlainValue, range } from '#base';
import { DamagedRunError, terminalFailureSchema, usageSchema, warningSchema } from '#schema';
import type { Store } from '#store';
import { cellCountsSchema, spendingAlone } from './cell-counts.ts';
import { encodeChecked, findChecked, fingerprintSchema, readChecked } from './checked.ts';
import { IF_ABSENT } from './io.ts';
import { batchKey, markerKey, parseBatchKey } from './layout.ts';
import { countRanges, rangesSchema } from './ranges.ts';
import { batchCount, batchSize, type Round } from './state.ts';

/** How many small reads or writes a step has under way at once. */
export const STORE_WIDTH = 64;

const count = z.int().min(0);

export const datedFailureSchema = terminalFailureSchema.extend({ generation: count });
export type DatedFailure = z.output<typeof datedFailureSchema>;

export const partSchema = fingerprintSchema.extend({
  key: z.string(),
  rows: count,
  /** An older part may have been published under the same name. */
  replaces: z.boolean(),
  /** The positions of its first and last rows. */
  span: z.tuple([count, count]),
});
export type Part = z.output<typeof partSchema>;

export const recoverySchema = z.object({ generation: count, rows: rangesSchema });

/**
 * The commit of one batch in one generation. It holds the batch's whole history, earlier generations included,
 * so only the newest marker is ever needed.
 */
const markerSchema = z.object({
  generation: count,
  /** The name of the try that wrote it, by which a writer knows its own marker if the store's reply was lost. */
  delivery: z.string(),
  /** The rows that went through every column. Those neither here nor in `failures` are still to do. */
  settled: rangesSchema,
  failures: z.array(datedFailureSchema),
  /** The files that hold what `explain` shows of its failures, oldest first. */
  details: z.array(z.string()).default([]),
  /** One for each table, or for an attempt its accepted and its unresolved rows. Null where there are no rows. */
  parts: z.array(partSchema.extend({ positions: rangesSchema }).nullable()),
  accepted: count,
  rejected: count,
  undecided: count,
  revision: z.string().nullable(),
  /** Failed rows that a later generation finished. */
  recovered: z.array(recoverySchema),
  /** The replies that were paid for in rows that are not settled. */
  carry: z.string().nullable(),
  /** Journals up to this generation are included in `usage` and `carry`. */
  journals_through: count,
  usage: usageSchema,
  /** What later journals held when reduce sealed the batch. */
  journal_usage: usageSchema,
  warnings: z.array(warningSchema),
  sketch: z.unknown() as z.ZodType<PlainValue>,
  cells: cellCountsSchema.optional(),
  /** By column, the rows whose cells a plugin processor changed. Absent where that was not recorded. */
  altered: z.record(z.string(), rangesSchema).optional(),
});
export type Marker = z.output<typeof markerSchema>;
export type MarkedPart = NonNullable<Marker['parts'][number]>;

/** Stands for a batch that has never been committed. */
export const NO_MARKER: Marker = {
  generation: 0,
  delivery: '',
  settled: [],
  failures: [],
  details: [],
  parts: [],
  accepted: 0,
  rejected: 0,
  undecided: 0,
  revision: null,
  recovered: [],
  carry: null,
  journals_through: 0,
  usage: {},
  journal_usage: {},
  warnings: [],
  sketch: null,
};

export function readMarker(store: Store, round: string, batch: number, generation: number): Promise<Marker> {
  return readChecked(store, markerKey(round, batch, generation), markerSchema);
}

/** `NO_MARKER` if that generation has not committed the batch. */
export async function findMarker(store: Store, round: string, batch: number, generation: number): Promise<Marker> {
  return (await findChecked(store, markerKey(round, batch, generation), markerSchema))?.record ?? NO_MARKER;
}

/** By batch, the newest generation that has a key under the prefix. */
export async function newestGenerations(store: Store, prefix: string, upTo = Infinity): Promise<Map<number, number>> {
  const newest = new Map<number, number>();
  for await (const { key } of store.list(prefix)) {
    const named = parseBatchKey(key);
    if (!named || named.generation > upTo) continue;
    newest.set(named.batch, Math.max(named.generation, newest.get(named.batch) ?? 0));
  }
  return newest;
}

export async function newestMarker(store: Store, round: string, batch: number, generation: number): Promise<Marker> {
  // A read costs a tenth of a listing, and a first generation has no older markers to find.
  return generation === 1 ? findMarker(store, round, batch, 1) : markerUpTo(store, round, batch, Infinity);
}

export async function markerUpTo(store: Store, round: string, batch: number, generation: number): Promise<Marker> {
  if (generation < 1) return NO_MARKER;
  const newest = (await newestGenerations(store, batchKey(round, 'markers', batch), generation)).get(batch);
  return newest ? readMarker(store, round, batch, newest) : NO_MARKER;
}

export interface MarkedBatch {
  batch: number;
  marker: Marker;
}

export interface ScanOptions {
  /** The batch to begin with. */
  from?: number;
  /** Leaves out the markers of later generations. */
  upTo?: number;
  /** Gives the marker to take for one that is damaged. Without it, or if it throws, the scan fails. */
  replaceDamaged?(batch: number, generation: number, error: DamagedRunError): Promise<Marker>;
  /** May put another marker in a batch's place. */
  settle?(batch: number, marker: Marker): Promise<Marker>;
}

/** Every batch of a round in order, with its newest marker, in flat memory. */
export async function* scanMarkers(store: Store, round: Round, options: ScanOptions = {}): AsyncGenerator<MarkedBatch> {
  const newest = await newestGenerations(store, batchKey(round.id, 'markers'), options.upTo);
  yield* mapOrdered(range(options.from ?? 0, batchCount(round)), STORE_WIDTH, async (batch) => {
    const generation = newest.get(batch);
    const marker = !generation
      ? NO_MARKER
      : await readMarker(store, round.id, batch, generation).catch((error: unknown) => {
          if (!(error instanceof DamagedRunError && options.replaceDamaged)) throw error;
          return options.replaceDamaged(batch, generation, error);
        });
    return { batch, marker: (await options.settle?.(batch, marker)) ?? marker };
  });
}

/** The newest markers of the batches that have one, from a batch on. It lists no further than it is read. */
export async function* markersFrom(store: Store, round: string, from: number): AsyncGenerator<MarkedBatch> {
  async function* newest(): AsyncGenerator<{ batch: number; generation: number }> {
    let last: ReturnType<typeof parseBatchKey> = null;
    for await (const { key } of store.list(batchKey(round, 'markers'), batchKey(round, 'markers', from))) {
      const named = parseBatchKey(key);
      if (last && named && named.batch !== last.batch) yield last;
      last = named ?? last;
    }
    if (last) yield last;
  }
  for await (const group of inGroups(newest(), STORE_WIDTH / 4)) {
    yield* await Promise.all(
      group.map(async ({ batch, generation }) => ({
        batch,
        marker: await readMarker(store, round, batch, generation),
      })),
    );
  }
}

/** Tries to commit a marker, and returns the one that stands for its batch and generation. */
export async function commitMarker(store: Store, round: string, batch: number, marker: Marker): Promise<Marker> {
  const won = await store.put(markerKey(round, batch, marker.generation), encodeChecked(marker), IF_ABSENT);
  return won ? marker : readMarker(store, round, batch, marker.generation);
}

/** Whether a batch has rows still to fill, counting those that failed before the generation `retryBefore`. */
export function hasRowsToFill(round: Round, batch: number, marker: Marker, retryBefore: number): boolean {
  const stillFailed = marker.failures.filter(({ generation }) => generation >= retryBefore);
  return countRanges(marker.settled) + stillFailed.length < batchSize(round, batch);
}

/** Takes a batch's finished rows out of its marker, so that they are due again. No marker is otherwise ever changed. */
export async function voidMarker(store: Store, round: string, batch: number, marker: Marker): Promise<Marker> {
  const { settled, parts, revision, recovered, warnings, sketch } = NO_MARKER;
  const cells = marker.cells && spendingAlone(marker.cells);
  const voided = { ...marker, settled, parts, revision, recovered, warnings, sketch, cells };
  await store.put(markerKey(round, batch, marker.generation), encodeChecked(voided));
  return voided;
}
