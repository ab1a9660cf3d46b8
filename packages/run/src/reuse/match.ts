/** The plan's move that finds, for each row of a round, its row in the earlier run. */
import { getOwn } from '#base';
import { type KeyedPages, type Matching, matchRows } from '#reuse';
import { orderOf, sequenceOf } from '../job/target.ts';
import { type Matches, readManifest } from '../records/reuse.ts';
import { type Round, type StageState, type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { inputRows } from '../rows/order.ts';
import { bytesPerRow } from '../rows/sequence.ts';
import type { SourceRun } from './earlier.ts';
import { keysOf } from './keys.ts';
import { siteOf, type Taker } from './take.ts';
import { reuseKey, workplaceAt } from './workplace.ts';

const PAGE = { rows: 1000, bytes: 4 * 2 ** 20 };

/** Null if the round's rows are matched already, or have nothing to be matched with. */
export async function matchStage(context: Taker, state: State, view: StageView, round: Round): Promise<State | null> {
  const { index, stored } = view;
  const end = round.start + round.size;
  if (!state.reuse || end <= (stored.matches?.rows ?? 0)) return null;
  const matches = await matchPositions(context, state, index, rowsToMatch(context, state, view, end));
  return matches && withStage(state, index, { matches });
}

/** A match reads the whole earlier stage, so one that draws candidates round by round looks ahead, within its pass. */
function rowsToMatch({ job }: Taker, state: State, { index, stored, policy }: StageView, end: number): number {
  const bound = policy.gate?.mostDrawn ?? end;
  const order = stored.input && orderOf(job, index, inputRows(stored.input), state.random_seed);
  const shuffledTo = order?.shuffle ? (order.passAt(end - 1) + 1) * order.size : Infinity;
  return Math.min(4 * end, bound, shuffledTo);
}

/** Matches the stage's first rows. To match more later changes nothing for these. */
export async function matchPositions(
  context: Taker,
  state: State,
  index: number,
  rows: number,
): Promise<Matches | null> {
  const { store, job, generation } = context;
  const manifest = state.reuse && (await readManifest(store, state.reuse));
  const earlier = getOwn(manifest?.stages ?? {}, (state.stages[index] as StageState).name);
  if (!manifest?.matching || !earlier) return null;
  const matched = await matchRows(workplaceAt(siteOf(context)), {
    prefix: reuseKey(generation, 'matched', `${index}-${rows}`),
    scratch: reuseKey(generation, 'joining', `${index}-${rows}`),
    earlier: earlier.filed,
    later: keyPages({ store, job, state }, index, manifest.matching, rows),
    rows,
  });
  // A new row must not repeat an earlier row's random values, so its draw is offset past theirs, by as little as will do.
  return { ...matched, draw_offset: Math.max(0, (earlier.draws ?? 0) - (matched.first_new ?? Infinity)) };
}

/** How many of a stage's rows to read at once. */
export function rowsInPage({ input, reshape }: StageState): number {
  const table = reshape?.rows ?? input;
  return table && inputRows(table) > 0 ? Math.min(PAGE.rows, Math.ceil(PAGE.bytes / bytesPerRow(table))) : PAGE.rows;
}

export function keyPages(run: SourceRun, index: number, matching: Matching, rows: number): KeyedPages {
  const sequence = sequenceOf(run.store, { ...run, index });
  const keys = keysOf(run, index, matching);
  const pageRows = rowsInPage(run.state.stages[index] as StageState);
  return {
    count: Math.ceil(rows / pageRows),
    async read(page) {
      const start = page * pageRows;
      const given = await sequence.between(start, Math.min(rows, start + pageRows));
      return (await keys(given)).map((key, at) => [key, String(start + at)]);
    },
  };
}
