/** The rows that a stage lost, with as many of their cells as are known, so that a later group can tell what it lacks. */
import { inGroups, type Row } from '#base';
import type { Entry, Source } from '#reshape';
import type { Job } from '#schema';
import type { Store } from '#store';
import { sequenceOf } from '../job/target.ts';
import type { Round, State } from '../records/state.ts';
import { readFailures } from '../records/tally.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import type { StageView } from './kind.ts';

const PAGE_ROWS = 100;

/** Those that failed in its columns, with their input, and those that `retry_until` rejected, with their last attempt. */
export function lostInStage(store: Store, job: Job, state: State, { index, stage, stored, policy }: StageView): Source {
  const entryOf = (row: WorkRow): Entry => ({ row: row.values, origin: originOf(row) });
  async function* failed(round: Round): AsyncGenerator<Entry[]> {
    const sequence = sequenceOf(store, job, state, index);
    for await (const failures of inGroups(readFailures(store, round), PAGE_ROWS)) {
      yield (await sequence.at(failures.map(({ seed_row_index }) => seed_row_index))).map(entryOf);
    }
  }
  async function* rejected(): AsyncGenerator<Entry[]> {
    for await (const { row } of policy.gate?.unresolved(store, stored, sequenceOf(store, job, state, index), false) ??
      []) {
      if (!row.failed) yield [entryOf(row)];
    }
  }
  const rounds = policy.finalRounds(stored).filter((round) => round !== stored.reshape?.lost && round.tally.failed > 0);
  return [...rounds.map((round) => () => failed(round)), ...(stage.retry_until ? [rejected] : [])];
}

/** Keeps the cells that the stage would have passed on as they are. A processor's table has only the id in common. */
export function passedOn(job: Job, state: State, { index, stage }: StageView, lost: Source): Source {
  const names = (state.outline[index]?.fields ?? []).map(({ name }) => name);
  const kept = stage.output === 'final' ? names : names.filter((name) => name === job.seed_id_column);
  const narrow = (row: Row): Row => Object.fromEntries(Object.entries(row).filter(([name]) => kept.includes(name)));
  return lost.map(
    (read) =>
      async function* () {
        for await (const entries of read()) yield entries.map(({ row, origin }) => ({ row: narrow(row), origin }));
      },
  );
}
