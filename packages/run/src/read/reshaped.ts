/** What a stage's reshape left on record. */
import { collect, toPlain } from '#base';
import type { Filtered, Merged, Page, StepRecord } from '#reshape';
import { type FilteredRow, type Stage, stagesOf } from '#schema';
import type { Store } from '#store';
import { stageKey } from '../job/paths.ts';
import { inputSequenceOf, sequenceOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import { readStepRecords, type StageState } from '../records/state.ts';
import { originOf, plainOrigin, type WorkRow } from '../records/work-row.ts';

/**
 * Finds the rows of a stage's ledger by rising positions. After the stage's own come those that its reshape lost, and
 * then the input rows that the reshape has yet to read.
 */
export function ledgerRows(
  store: Store,
  { job, state }: RunView,
  index: number,
): (positions: number[]) => Promise<WorkRow[]> {
  const { target, reshape } = state.stages[index] as StageState;
  const sequence = sequenceOf(store, { job, state, index });
  if (!reshape) return (positions) => sequence.at(positions);
  const firstUnread = target + (reshape.lost?.tally.failed ?? 0);
  const input = inputSequenceOf(store, { job, state, index });

  async function lostAt(positions: number[]): Promise<WorkRow[]> {
    const [first] = positions;
    if (first === undefined) return [];
    const { readRange } = await import('#reshape');
    const pages = (await readStepRecords(store, reshape)).flatMap(({ lost }) => lost);
    const lost = (
      await collect(readRange(store, pages, first - target, (positions.at(-1) as number) - target + 1))
    ).flat();
    return positions.map((position) => {
      const { origin, row } = lost[position - first] as (typeof lost)[number];
      return { position, ...originOf(origin), values: row };
    });
  }

  return async (positions) => {
    const shift = firstUnread - reshape.taken;
    const unread = await input.at(positions.filter((one) => one >= firstUnread).map((one) => one - shift));
    return [
      ...(await sequence.at(positions.filter((one) => one < target))),
      ...(await lostAt(positions.filter((one) => one >= target && one < firstUnread))),
      ...unread.map((row) => ({ ...row, position: row.position + shift })),
    ];
  };
}

/** In order of step. */
export function filteredByReshape(
  store: Store,
  run: RunView,
  index: number,
): AsyncIterable<Filtered & { step: number }> {
  return notesOf(store, run, index, ({ filtered }) => filtered);
}

/** The groups of several records, in order of step. */
export function mergedByReshape(store: Store, run: RunView, index: number): AsyncIterable<Merged> {
  return notesOf(store, run, index, ({ merged }) => merged);
}

export function shownFiltered({ job }: RunView, index: number, note: Filtered & { step: number }): FilteredRow {
  const { origin, cause, step, match, similarity } = note;
  const duplicate = match && { duplicate_of: toPlain(match.seed_record_id), kept: plainOrigin(match) };
  return {
    ...stageKey(job, stagesOf(job)[index] as Stage),
    ...plainOrigin(origin),
    cause,
    step,
    ...(cause === 'against' ? { against_row_index: match?.source_row_index as number } : duplicate),
    ...(similarity !== undefined && { similarity }),
  };
}

async function* notesOf<Note>(
  store: Store,
  { state }: RunView,
  index: number,
  pagesOf: (record: StepRecord) => Page<Note>[],
): AsyncGenerator<Note & { step: number }> {
  for (const [step, record] of (await readStepRecords(store, state.stages[index]?.reshape)).entries()) {
    const { readPages } = await import('#reshape');
    for await (const notes of readPages(store, pagesOf(record))) for (const note of notes) yield { ...note, step };
  }
}
