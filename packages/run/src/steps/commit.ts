/** Where a batch commits: its parts first, then its marker, and only then any public file. */
import { sumUsage } from '#schema';
import { detailsOf, lostWithBatch } from '../execute/failure.ts';
import type { Filled } from '../execute/fill.ts';
import { type BatchAddress, Journal, uncommittedUsage } from '../execute/journal.ts';
import { stageFolder } from '../job/paths.ts';
import { publishCopy } from '../publish/files.ts';
import { removeAll } from '../records/io.ts';
import { writeDetails } from '../records/details.ts';
import { sumCellCounts } from '../records/cell-counts.ts';
import { publishedKey } from '../records/layout.ts';
import { commitMarker, type Marker } from '../records/marker.ts';
import { fromRanges, toRanges } from '../records/ranges.ts';
import { batchCount, withOpenTally } from '../records/state.ts';
import { addWarnings, withRowsOf } from '../records/tally.ts';
import type { WorkRow } from '../records/work-row.ts';
import type { BatchTry } from '../rounds/kind.ts';
import { partPrefix, pendingRows } from '../rounds/round.ts';

const NOTHING_FILLED: Filled = { done: [], failures: [], warnings: [] };

/** Commits what a try has filled, and takes over the batch's journals. False if another try, or reduce, was first. */
export async function commitFilled(
  batch: BatchTry,
  journal: Journal,
  pending: WorkRow[],
  filled: Filled,
): Promise<boolean> {
  const { store, generation } = batch.context;
  const marker = await writeEnded(batch, pending, filled);
  const details = await keepDetails(batch, journal, filled);
  const handed = await journal.handOver();
  const carry = handed.carry ? `${partPrefix(batch)}.carry.jsonl` : null;
  if (carry && handed.carry) await store.put(carry, handed.carry);
  const usage = sumUsage(batch.prior.usage, handed.usage);
  const cells = sumCellCounts(marker.cells, handed.cells);
  return commit(batch, { ...marker, details, carry, usage, cells, journals_through: generation, journal_usage: {} });
}

/** Writes the detail of this try's failures, and gives the marker's list of such files. */
async function keepDetails(batch: BatchTry, journal: Journal, { failures }: Filled): Promise<string[]> {
  const details = detailsOf(journal, failures);
  if (details.length === 0) return batch.prior.details;
  const key = `${partPrefix(batch)}.details.jsonl`;
  await writeDetails(batch.context.store, key, details);
  return [...batch.prior.details, key];
}

/** Commits a batch of a round that fills no columns. */
export async function commitAsGiven(batch: BatchTry, rows: WorkRow[]): Promise<void> {
  const written = await batch.kind.write(batch, { done: rows, failed: [] });
  await commit(batch, { ...withOutcomes(batch, NOTHING_FILLED), ...written });
}

/**
 * Commits a batch on behalf of tries that did not, so that no late one can. Its open rows fail if it is `lost`, and
 * else stay to be done. Its journals are kept, and their usage counted. Returns the marker that stands.
 */
export async function seal(batch: BatchTry, lost: boolean, hasJournals: boolean): Promise<Marker> {
  const { context, round, item, prior } = batch;
  const marker = lost ? await writeLost(batch, hasJournals) : withOutcomes(batch, NOTHING_FILLED);
  const journal_usage = hasJournals ? await uncommittedUsage(addressOf(batch), prior) : {};
  return commitMarker(context.store, round.id, item.batch, { ...marker, journal_usage });
}

/** Gives the marker that fails all the batch's open rows. */
async function writeLost(batch: BatchTry, hasJournals: boolean): Promise<Marker> {
  const { open, item, kind, view } = batch;
  const pending = pendingRows(batch, await kind.rows(batch));
  const journal = journalOf(batch);
  if (hasJournals) await journal.replay(view.retryBefore);
  journal.close();
  // Reduce seals many batches at once, and needs only their failures.
  for (const { position } of pending) journal.forget(position);
  const filled = { ...NOTHING_FILLED, failures: lostWithBatch(journal, pending, item.batch, open.generation) };
  return { ...(await writeEnded(batch, pending, filled)), details: await keepDetails(batch, journal, filled) };
}

export function journalOf(batch: BatchTry): Journal {
  return new Journal(addressOf(batch), batch.prior, batch.name, batch.context.runtime.clock);
}

function addressOf({ context: { store }, open: { round, generation }, item }: BatchTry): BatchAddress {
  return { store, round, batch: item.batch, generation };
}

/** Writes the parts of the rows that have ended, and gives the marker that would commit them. */
async function writeEnded(batch: BatchTry, pending: WorkRow[], filled: Filled): Promise<Marker> {
  const lost = new Set(filled.failures.map(({ seed_row_index }) => seed_row_index));
  const failed = pending.filter(({ position }) => lost.has(position)).map((row) => ({ ...row, failed: true }));
  return { ...withOutcomes(batch, filled), ...(await batch.kind.write(batch, { done: filled.done, failed })) };
}

/** The prior marker with this try's rows added. A failed row that was not run again stays failed. */
function withOutcomes({ open: { generation }, name, prior }: BatchTry, filled: Filled): Marker {
  const { done, failures, warnings, cells } = filled;
  const added = done.map(({ position }) => position);
  const failed = new Map([...prior.failures, ...failures].map((failure) => [failure.seed_row_index, failure]));
  const recovered = failed.size === 0 ? [] : added.filter((position) => failed.delete(position));
  return {
    ...prior,
    generation,
    delivery: name,
    settled: toRanges(
      prior.settled.length === 0 ? added : [...fromRanges(prior.settled), ...added].sort((a, b) => a - b),
    ),
    failures: [...failed.values()].sort((a, b) => a.seed_row_index - b.seed_row_index),
    recovered:
      recovered.length === 0 ? prior.recovered : [...prior.recovered, { generation, rows: toRanges(recovered) }],
    warnings: addWarnings(addWarnings([], prior.warnings), warnings),
    ...(cells && { cells: sumCellCounts(prior.cells, cells) }),
  };
}

/** The marker goes before any public file, so that the parts of a try that lost the race are never seen. */
async function commit(batch: BatchTry, marker: Marker): Promise<boolean> {
  const { context, round, view, item, name, prior } = batch;
  const { store, job, progress, generation } = context;
  const isOwn = (key: string | null | undefined): key is string => key?.startsWith(partPrefix(batch)) ?? false;
  if ((await commitMarker(store, round.id, item.batch, marker)).delivery !== name) {
    await removeAll(store, partPrefix(batch));
    return false;
  }
  progress.state &&= withOpenTally(progress.state, (tally) => withRowsOf(tally, item.batch, prior, marker));
  if (!batch.kind.publishes) return true;
  for (const [table, { folder }] of view.stored.tables.entries()) {
    const source = marker.parts[table]?.key;
    const target = publishedKey(stageFolder(job, view.index) + folder, item.batch, batchCount(round));
    if (isOwn(source)) await publishCopy(context, source, target, { first: generation === 1 });
  }
  return true;
}
