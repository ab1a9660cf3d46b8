/** The rows that a stage lost, with as many of their cells as are known, so that a later group can tell what it lacks. */
import { namesOf, type Row } from '#base';
import type { Entry, Source } from '#reshape';
import type { Store } from '#store';
import type { ColumnOutline } from '../contract.ts';
import { sequenceOf } from '../job/target.ts';
import { wholeCellsOf } from '../records/details.ts';
import { scanMarkers } from '../records/marker.ts';
import type { Round } from '../records/state.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import type { StageView } from './kind.ts';

/** Those that failed in its columns, and those that `retry_until` rejected, each with its input and what it had made. */
export function lostInStage(store: Store, view: StageView): Source {
  const { state, index, stage, stored, policy } = view;
  const entryOf = (row: WorkRow): Entry => ({ row: row.values, origin: originOf(row) });
  async function* failed(round: Round): AsyncGenerator<Entry[]> {
    const sequence = sequenceOf(store, view);
    for await (const { marker } of scanMarkers(store, round, { upTo: round.generation })) {
      if (marker.failures.length === 0) continue;
      const made = await wholeCellsOf(store, marker);
      for (const { seed_row_index: position, column } of marker.failures) {
        const [row] = (await sequence.at([position])) as [WorkRow];
        const cells = only(made.get(position) ?? {}, madeBefore(state.outline[index]?.columns ?? [], column));
        yield [entryOf({ ...row, values: { ...row.values, ...cells } })];
      }
    }
  }
  async function* rejected(): AsyncGenerator<Entry[]> {
    for await (const { row } of policy.gate?.unresolved(store, stored, sequenceOf(store, view), false) ?? []) {
      if (!row.failed) yield [entryOf(row)];
    }
  }
  const rounds = policy.finalRounds(stored).filter((round) => round !== stored.reshape?.lost && round.tally.failed > 0);
  return [...rounds.map((round) => () => failed(round)), ...(stage.retry_until ? [rejected] : [])];
}

/** Keeps the cells that the stage would have passed on as they are. A processor's table has only the id in common. */
export function passedOn({ job, state, index, stage }: StageView, lost: Source): Source {
  const names = namesOf(state.outline[index]?.fields ?? []);
  const kept = stage.output === 'final' ? names : names.filter((name) => name === job.seed_id_column);
  async function* narrowed(read: Source[number]): AsyncGenerator<Entry[]> {
    for await (const entries of read()) yield entries.map(({ row, origin }) => ({ row: only(row, kept), origin }));
  }
  return lost.map((read) => () => narrowed(read));
}

/** The samplers, and all that the failed column waited for. Whether any other cell was made is a matter of timing. */
function madeBefore(columns: ColumnOutline[], failed: string | null): string[] {
  const samplers = columns.filter(({ column_type }) => column_type === 'sampler').flatMap(({ outputs }) => outputs);
  const names = new Set([...samplers, ...(columns.find(({ name }) => name === failed)?.inputs ?? [])]);
  for (const name of names) {
    for (const input of columns.find(({ outputs }) => outputs.includes(name))?.inputs ?? []) names.add(input);
  }
  return [...names];
}

function only(row: Row, names: string[]): Row {
  return Object.fromEntries(Object.entries(row).filter(([name]) => names.includes(name)));
}
