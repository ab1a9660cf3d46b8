/** What every kind of round needs. */
import { collect, mapOrdered } from '#base';
import { batchKey } from '../records/layout.ts';
import { fromRanges } from '../records/ranges.ts';
import { batchSize, emptyTally, type Round } from '../records/state.ts';
import { readWorkRows, type WorkRow } from '../records/work-row.ts';
import type { BatchTry, StageView } from './kind.ts';

export function newRound(
  { index, stored }: StageView,
  name: string,
  round: Pick<Round, 'kind' | 'size'> & Partial<Round>,
): Round {
  const { batch_size } = stored;
  return {
    id: `${index}/${stored.rerun_in ? `rerun-${stored.rerun_in}-` : ''}${name}`,
    attempt: 0,
    start: 0,
    batch_size,
    revision: null,
    generation: 0,
    tally: emptyTally(),
    ...round,
  };
}

/** Whether no attempt came before it, so that its config has yet to show that it works. */
export function isUntried({ attempt }: Round): boolean {
  return attempt === 0;
}

/** As users count it, from 1. Null in a stage without a gate. */
export function attemptNumber({ policy }: StageView, { attempt }: Round): number | null {
  return policy.gate ? attempt + 1 : null;
}

export function isWhole({ size, tally }: Round): boolean {
  return tally.settled + tally.failed === size;
}

export function hasOldFailures({ tally }: Round, retryBefore: number): boolean {
  return tally.oldest_failure !== null && tally.oldest_failure < retryBefore;
}

/** The positions that a batch covers, if its round takes an unbroken range of them. */
export function spanOf({ round, item }: BatchTry): [start: number, end: number] {
  const start = round.start + item.batch * round.batch_size;
  return [start, start + batchSize(round, item.batch)];
}

/** A batch's rows, from its sources or else from the stage's input. `keeps` picks among the sources' rows. */
export async function readBatch(batch: BatchTry, keeps: (row: WorkRow) => boolean = () => true): Promise<WorkRow[]> {
  const { context, item, sequence } = batch;
  if (!item.sources) return sequence.between(...spanOf(batch));
  const pieces = mapOrdered(item.sources, 8, async (source) =>
    (await readWorkRows(context.store, source)).filter(keeps),
  );
  return (await collect(pieces)).flat().sort((a, b) => a.position - b.position);
}

/** The rows that no earlier generation has ended, with those that failed before marked as such. */
export function pendingRows({ view, prior }: BatchTry, rows: WorkRow[]): WorkRow[] {
  if (prior.generation === 0) return rows;
  const settled = new Set(fromRanges(prior.settled));
  const failedIn = new Map(prior.failures.map(({ seed_row_index, generation }) => [seed_row_index, generation]));
  return rows
    .filter(({ position }) => !settled.has(position) && (failedIn.get(position) ?? -1) < view.retryBefore)
    .map((row) => (failedIn.has(row.position) ? { ...row, failed: true } : row));
}

/** Begins the key of everything that a try writes. */
export function partPrefix({ open, item, name }: BatchTry): string {
  return batchKey(open.round, 'parts', item.batch, open.generation) + name;
}
