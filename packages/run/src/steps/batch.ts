/** The batch step: takes the batch's rows, fills them, and commits. */
import { type FailureKind, Halt, type Job } from '#schema';
import { fromJournal } from '../execute/answers.ts';
import type { CallQueue } from '../execute/cell.ts';
import { type Filled, fillRows } from '../execute/fill.ts';
import type { Journal } from '../execute/journal.ts';
import { growShare } from '../execute/lanes.ts';
import { longestCallMs } from '../job/footprint.ts';
import { haltFor } from '../records/halt.ts';
import { markerKey } from '../records/layout.ts';
import { newestMarker } from '../records/marker.ts';
import { uniqueName } from '../records/names.ts';
import { keepRunningTally } from '../records/running-tally.ts';
import type { WorkRow } from '../records/work-row.ts';
import { openBatchReuse } from '../reuse/source.ts';
import type { BatchTry, Filling, RoundContext } from '../rounds/kind.ts';
import { pendingRows } from '../rounds/round.ts';
import { mayRun } from '../rounds/stage-view.ts';
import { openOutbox } from '../waves/outbox.ts';
import { usesBatchApis } from '../waves/maps.ts';
import { commitAsGiven, commitFilled, journalOf } from './commit.ts';

const MOST_IDLE_TRIES = 6;
/** The least time that a Lambda call waits before it winds down. */
const IDLE_TRY_SECONDS = 580;
/** Enough rows to trip the early shutdown if every one fails. */
const PILOT_ROWS = 48;

/** A batch that is `out_of_time` has saved its journal, and is to be called again. */
export type BatchEnd = 'done' | 'out_of_time';

export async function runBatch(opened: RoundContext, ordinal: number): Promise<BatchEnd> {
  const { context, kind } = opened;
  const { control, driver, store } = context;
  let end: BatchEnd = 'done';
  try {
    if (driver.isServed) await keepRunningTally(store, opened.open, ordinal);
    const batch = await beginTry(opened, ordinal);
    if (batch && kind.filling) end = await withJournal(batch, (journal) => fillAndCommit(batch, journal, ordinal));
    else if (batch && mayRun(kind, control.halt)) await commitAsGiven(batch, await kind.rows(batch));
  } catch (error) {
    const halt = haltFor(error);
    if (!halt) throw error;
    control.raise(halt);
  }
  // Reduce takes a batch without a marker for lost, unless a halt is stored.
  if (control.halt) await control.sync();
  return end;
}

/** Tries the first rows before the map widens, so that a broken config costs few calls. The batch replays them. */
export async function runPilot(opened: RoundContext): Promise<void> {
  const { columns } = (await opened.compiled()).config;
  // A pilot would call at the full price, and no batch may run while a wave is out.
  if (usesBatchApis(opened.context) || opened.round.wave) return;
  // A whole-batch column must see its whole batch.
  if (columns.some((column) => column.mode === 'group' && column.size === Infinity)) return;
  const batch = await beginTry(opened, 0);
  if (!batch) return;
  await withJournal(batch, async (journal) => {
    const { gateway, release } = await batch.equipment();
    gateway.setLanes(1);
    await fill(batch, journal, pendingRows(batch, await batch.kind.rows(batch)).slice(0, PILOT_ROWS), null);
    await journal.flush();
    await release();
    report(batch, journal, null);
  });
  await opened.context.control.sync();
}

/** Null if the batch has been committed already. */
async function beginTry(opened: RoundContext, ordinal: number): Promise<BatchTry | null> {
  const { store, control, runtime, generation, driver } = opened.context;
  const item = await opened.work.at(ordinal);
  const [prior] = await Promise.all([
    newestMarker(store, opened.round.id, item.batch, generation),
    driver.separateProcesses && control.sync(),
  ]);
  return prior.generation >= generation ? null : { ...opened, item, prior, name: uniqueName(runtime) };
}

async function withJournal<T>(batch: BatchTry, work: (journal: Journal) => Promise<T>): Promise<T> {
  const { runtime, control } = batch.context;
  const journal = journalOf(batch);
  try {
    await journal.replay(batch.view.retryBefore);
    if (runtime.deadline !== undefined) {
      control.windDownBefore(runtime.deadline, longestCallMs((await batch.compiled()).config.models));
    }
    return await work(journal);
  } catch (error) {
    if (!control.hasLostFolder) await journal.flush().catch(() => {}); // The first error is the one to report.
    throw error;
  } finally {
    journal.close();
  }
}

async function fillAndCommit(batch: BatchTry, journal: Journal, ordinal: number): Promise<BatchEnd> {
  const { context, open, item, kind } = batch;
  const { control } = context;
  if (control.halt && journal.isBlank) return 'done';
  // Another try may have committed, and removed the journals, while this one read them. It would then pay for all again.
  const marker = markerKey(open.round, item.batch, open.generation);
  if (context.driver.separateProcesses && (await context.store.stat(marker))) return 'done';
  if (!control.halt && journal.idleTries >= mostIdleTries(context.job)) {
    throw new Halt(
      'throttled',
      `Batch ${item.batch} finished nothing in ${journal.idleTries} whole Lambda calls. Check the provider's status and limits, and how long plugins take.`,
    );
  }
  const pending = pendingRows(batch, await kind.rows(batch));
  const { gateway, release } = await batch.equipment();
  const over = new AbortController();
  const growing = growShare(context, open, gateway, ordinal, over.signal);
  const outbox = await openOutbox(batch, journal);
  const filled = await fill(batch, journal, pending, outbox).finally(() => over.abort());
  await growing;
  await control.checkFolder();
  const isShort = filled.done.length + filled.failures.length < pending.length;
  const outOfTime = !control.halt && isShort && !outbox?.explainsOpenRows;
  // A try whose rows wait for a wave commits only if the run is stopping: see `Outbox.close`.
  const mayCommit = !outOfTime && (!isShort || !outbox || (await outbox.close()));
  if (outOfTime) await journal.pause();
  else if (mayCommit && control.halt?.code !== 'superseded' && (await commitFilled(batch, journal, pending, filled)))
    await journal.discard();
  else await journal.flush();
  await release();
  report(batch, journal, mayCommit ? filled : null);
  return outOfTime ? 'out_of_time' : 'done';
}

/** A wait for the provider that outlasts one Lambda call goes on in the next. */
function mostIdleTries({ run_config }: Job): number {
  return Math.max(MOST_IDLE_TRIES, Math.ceil((run_config.wait_for_provider ?? 0) / IDLE_TRY_SECONDS));
}

async function fill(batch: BatchTry, journal: Journal, rows: WorkRow[], queue: CallQueue | null): Promise<Filled> {
  const equipment = await batch.equipment();
  const { round } = batch;
  const filling = batch.kind.filling as Filling;
  const reuse = await openBatchReuse(batch, rows);
  const filled = await fillRows(batch.context, rows, {
    equipment,
    journal,
    queue,
    startingCells: (row) => filling.startingCells(row, round, equipment.compiled),
    sources: [fromJournal, reuse?.source, filling.source?.(rows)].filter((source) => source !== undefined),
    drawOf: reuse?.drawOf,
  });
  return reuse ? reuse.counted(filled) : filled;
}

function report({ context, round, item }: BatchTry, journal: Journal, committed: Filled | null): void {
  const failures: Partial<Record<FailureKind, number>> = {};
  for (const { failure_kind } of committed?.failures ?? []) failures[failure_kind] = (failures[failure_kind] ?? 0) + 1;
  context.runtime.onEvent?.({
    type: 'batch',
    round: round.id,
    batch: item.batch,
    committed: committed !== null,
    rows_finished: committed?.done.length ?? 0,
    failures,
    usage: journal.usage,
  });
}
