/** How the rows of some records ended, on the way to one stage's output. */
import { asText, type Row } from '#base';
import { type LostRow, type Result, stagesOf } from '#schema';
import type { Store } from '#store';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { Origin } from '../records/work-row.ts';
import { fatesOf } from './fates.ts';
import { StageLineage } from './lineage.ts';
import { filteredByReshape } from './reshaped.ts';

type Loss = Omit<LostRow, 'id' | 'truth'>;

/** `record` is the place of its id among those that were asked for. */
export type Outcome = { record: number } & ({ row: Row } | { lost: Loss });

/**
 * Each row of these records that the stage `last` passed on, and then each that was lost before. A row that was left
 * out on purpose is a loss only if its record has no other outcome.
 */
export async function* outcomesOf(
  store: Store,
  run: RunView,
  ids: string[],
  last: number,
  status: Result['status'],
): AsyncGenerator<Outcome> {
  const unfinished = status === 'running' ? 'pending' : 'cancelled';
  const isComplete = status === 'succeeded' || status === 'partial';
  const records = new Map(ids.map((id, record) => [id.trim(), record]));
  const recordOf = ({ seed_record_id: id }: Origin): number | undefined =>
    id === null ? undefined : records.get(asText(id).trim());
  const losses = new Map<number, Loss[]>();
  const lose = (record: number, loss: Loss): void => void losses.set(record, [...(losses.get(record) ?? []), loss]);
  let passedOn = new Set<number>();

  for (const [index, stage] of stagesOf(run.job).entries()) {
    if (index > last) break;
    const place = stageKey(run.job, stage);
    const due = passedOn;
    passedOn = new Set();
    if (index < run.state.stages.length) {
      const { positions } = await new StageLineage(store, run, index).find((head) => recordOf(head) !== undefined);
      // A group answers for the members that it lacks: it is lost itself, or was kept without them.
      const groups = stage.reshape?.some(({ type }) => type === 'group');
      const seen = new Set<number>();
      for await (const { row, state, output, failure } of fatesOf(store, run, index, positions)) {
        const record = recordOf(row) as number;
        if (groups && !seen.has(record)) losses.delete(record);
        seen.add(record);
        due.delete(record);
        const cause = failure && { column: failure.record.column, failure_kind: failure.record.failure_kind };
        if (state !== 'produced')
          lose(record, { state: state === 'cancelled' ? unfinished : state, ...place, ...cause });
        else passedOn.add(record);
        if (output && index === last) yield { record, row: output };
      }
      for await (const { origin } of filteredByReshape(store, run, index)) {
        const record = recordOf(origin);
        if (record !== undefined) lose(record, { state: 'filtered', ...place });
      }
    }
    // What is still due was not asked of this stage, or else the run stopped first.
    if (!isComplete) for (const record of due) lose(record, { state: unfinished, ...place });
  }

  for (const [record, all] of losses) {
    const faults = all.filter(({ state }) => state !== 'filtered');
    for (const lost of faults.length > 0 || passedOn.has(record) ? faults : all.slice(-1)) yield { record, lost };
  }
}
