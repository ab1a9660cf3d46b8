/** What became of one input record, in every stage. */
import { asText, counted, range, type Row, toPlain } from '#base';
import {
  type ExplainedRow,
  type ExplainQuery,
  type Explanation,
  InvalidJobError,
  type RowState,
  type Stage,
  stagesOf,
} from '#schema';
import type { Store } from '#store';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import { DETAIL_SIZE, findDetail, fitted, type RowDetail } from '../records/details.ts';
import { readMarker } from '../records/marker.ts';
import { readIndex } from '../records/tally.ts';
import { type Origin, plainOrigin } from '../records/work-row.ts';
import { FROM_NOWHERE } from '../rounds/reviewed.ts';
import { type Descendants, descendantsOf } from './descendants.ts';
import { type Fate, fatesOf } from './fates.ts';
import { StageLineage } from './lineage.ts';

const ROWS_SHOWN = 20;
const SHOWN_FIRST: Fate['state'][] = ['failed', 'rejected', 'filtered', 'cancelled', 'produced'];
const NO_ORIGIN: Origin = { source_row_index: null, seed_record_id: null };

/** A record, and the positions of its rows in each stage before the first that reshapes. */
interface Trail {
  origin: Origin;
  positions: number[][];
  /** What to follow from there on, or from the stage `first` for a group of several records. */
  kin: Origin[];
  first?: number;
}

/** `stage` is the index of the stage in which the query's row is counted. */
export async function explain(
  store: Store,
  run: RunView,
  query: ExplainQuery,
  { stage, hasEnded }: { stage: number; hasEnded: boolean },
): Promise<Explanation> {
  const { length } = run.state.stages;
  const reshaping = run.state.stages.findIndex(({ reshape }) => reshape);
  const plain = reshaping < 0 ? length : reshaping;
  // These end with the input of the first reshape.
  const lineages = Array.from(
    range(0, Math.min(length, plain + 1)),
    (index) => new StageLineage(store, run, index, { beforeReshape: true }),
  );
  const trail = await ('id' in query
    ? trailOfId(run, lineages, query.id)
    : stage < plain || stage >= length
      ? trailOfRow(lineages, stage < plain ? stage : lineages.length, query.row)
      : trailOfReshapedRow(lineages, new StageLineage(store, run, stage), stage, query.row));
  const { origin, kin, first = plain } = trail;
  const descendants: Descendants[] = [
    ...trail.positions.slice(0, plain).map((positions, index) => ({ index, positions, removed: 0, filtered: [] })),
    ...(await descendantsOf(store, run, kin, first, ROWS_SHOWN)),
  ];
  const stateOf = ({ state }: Fate): RowState => (state === 'cancelled' && !hasEnded ? 'pending' : state);

  const stages: Explanation['stages'] = [];
  for (const { index, positions, removed, filtered } of descendants) {
    const asked = index === stage && 'row' in query ? query.row : null;
    const rank = ({ row, state }: Fate): number => (row.position === asked ? -1 : SHOWN_FIRST.indexOf(state));
    const counts: Partial<Record<RowState, number>> = removed > 0 ? { filtered: removed } : {};
    let shown: Fate[] = [];
    for await (const fate of fatesOf(store, run, index, positions)) {
      counts[stateOf(fate)] = (counts[stateOf(fate)] ?? 0) + 1;
      shown = [...shown, fate].sort((a, b) => rank(a) - rank(b)).slice(0, ROWS_SHOWN);
    }
    const rows = await Promise.all(shown.map((fate) => explainedRow(store, fate, stateOf(fate))));
    stages.push({
      ...stageKey(run.job, stagesOf(run.job)[index] as Stage),
      counts,
      rows,
      ...(removed > 0 && { filtered }),
    });
  }
  return { seed_record_id: toPlain(origin.seed_record_id), source_row_index: origin.source_row_index, stages };
}

async function trailOfId({ job }: RunView, lineages: StageLineage[], id: string): Promise<Trail> {
  if (job.seed_id_column === null) {
    throw new InvalidJobError({
      path: 'id',
      message: "the run has no seed_id_column, so give the row's number, with --row",
    });
  }
  const found = await Promise.all(
    lineages.map((lineage) =>
      lineage.find(({ seed_record_id }) => seed_record_id !== null && asText(seed_record_id) === id),
    ),
  );
  // A review may have added the record.
  const origin = found.flatMap(({ heads }) => heads.slice(0, 1))[0];
  if (origin) return { origin, positions: found.map(({ positions }) => positions), kin: [origin] };
  throw new InvalidJobError({
    path: 'id',
    message: `no record has "${id}" as its ${job.seed_id_column}. Letter case and leading zeros count.`,
  });
}

async function trailOfRow(lineages: StageLineage[], stage: number, row: number): Promise<Trail> {
  const origin = await originAt(lineages[stage], row);
  if (origin.source_row_index === null || !lineages[0]?.isOneToOne) {
    const positions = await relativesOf(lineages, stage, row);
    const ancestors = (positions.at(-1) ?? []).map((position) => ({
      ...origin,
      ancestor: lineages.at(-1)?.rowAt(position),
    }));
    return { origin, positions, kin: ancestors };
  }
  const found = lineages.map((lineage) => lineage.find((head) => head.source_row_index === origin.source_row_index));
  return { origin, positions: (await Promise.all(found)).map(({ positions }) => positions), kin: [origin] };
}

/** A row after a reshape stands for its whole record. A group of several has no past, and is followed from where it is. */
async function trailOfReshapedRow(
  lineages: StageLineage[],
  own: StageLineage,
  stage: number,
  row: number,
): Promise<Trail> {
  const origin = await originAt(own, row);
  const { source_row_index, ancestor } = origin;
  if (source_row_index === null && ancestor === undefined)
    return { origin, positions: [], kin: [origin], first: stage };
  const input = lineages.at(-1) as StageLineage;
  const { positions } = await input.find((head, at) =>
    ancestor === undefined ? head.source_row_index === source_row_index : at === ancestor,
  );
  return trailOfRow(lineages, lineages.length - 1, positions[0] as number);
}

async function originAt(lineage: StageLineage | undefined, row: number): Promise<Origin> {
  const requested = lineage?.requested ?? 0;
  if (row < requested) return (await lineage?.headAt(row)) ?? NO_ORIGIN;
  throw new InvalidJobError({
    path: 'row',
    message: `there are only ${counted(requested, 'row')}, and they count from 0`,
  });
}

/** The rows that led to one, and those that came of it. It is for rows that have no record, or share theirs. */
async function relativesOf(lineages: StageLineage[], stage: number, row: number): Promise<number[][]> {
  const positions = [[row]];
  for (let later = stage, position = row; later > 0; later--) {
    if (position !== FROM_NOWHERE) position = (await lineages[later]?.headAt(position))?.from as number;
    positions.unshift(position === FROM_NOWHERE ? [] : [position]);
  }
  for (const lineage of lineages.slice(stage + 1)) {
    const parents = new Set(positions.at(-1));
    positions.push((await lineage.find(({ from }) => parents.has(from))).positions);
  }
  return positions;
}

async function explainedRow(store: Store, fate: Fate, state: RowState): Promise<ExplainedRow> {
  const { row, output, failure, tried } = fate;
  const stored = failure ? await detailOf(store, failure) : null;
  const { cells: made, ...detail } = stored ?? { cells: tried?.row.values };
  const cells: Row = output ?? { ...row.values, ...made };
  const record = failure?.record;
  return {
    seed_row_index: row.position,
    ...plainOrigin(row),
    state,
    ...(tried && { attempts: tried.attempts }),
    cells: toPlain(fitted({ cells }, DETAIL_SIZE).cells),
    failure: record ? { column: record.column, failure_kind: record.failure_kind, reason: record.reason } : null,
    detail: stored && detail,
  };
}

/** A round's batches take its rows in order, though not always in even shares, so the right one is searched for. */
async function detailOf(store: Store, { round, record }: NonNullable<Fate['failure']>): Promise<RowDetail | null> {
  const position = record.seed_row_index;
  const batches = await readIndex(store, round);
  for (let [low, high] = [0, batches.length]; low < high; ) {
    const middle = (low + high) >> 1;
    const { batch, generation } = batches[middle] as (typeof batches)[number];
    const marker = await readMarker(store, round.id, batch, generation);
    if (marker.failures.some((failure) => failure.seed_row_index === position)) {
      return findDetail(store, marker, position, record.generation);
    }
    const member = marker.settled[0]?.[0] ?? marker.failures[0]?.seed_row_index;
    if (member === undefined) {
      batches.splice(middle, 1);
      high--;
    } else [low, high] = member < position ? [middle + 1, high] : [low, middle];
  }
  return null;
}
