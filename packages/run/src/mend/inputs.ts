/** The copies that rows are made from: of the seed, a review, a table to dedup against, and a run to reuse. */
import { getOwn, mapOrdered, range } from '#base';
import { filedFiles, matchedFiles } from '#reuse';
import { type Job, stagesOf } from '#schema';
import type { Closer, RunContext } from '../context/context.ts';
import { againstIn } from '../job/against.ts';
import { overrideFor } from '../job/overrides.ts';
import { readCheckedLines } from '../records/checked.ts';
import { unlessDamaged } from '../records/io.ts';
import { type Matches, readManifest } from '../records/reuse.ts';
import type { Segment, State } from '../records/state.ts';
import { matchPositions } from '../reuse/match.ts';
import type { StageView } from '../rounds/kind.ts';
import { READ_AHEAD } from '../rounds/output.ts';
import { dueRound } from '../rounds/stage-view.ts';
import { chunkCount, chunkKey } from '../rows/snapshot.ts';

/** Throws if a stage's own rows are damaged. */
export async function checkInput(context: Closer, { index, stored: { input, reshape } }: StageView): Promise<void> {
  if (!input) return;
  const segments = [...input.segments, ...Object.values(input.shuffled), ...(reshape?.rows.segments ?? [])];
  return checkFiles(context, `input-${index}`, segments.flatMap(chunksOf));
}

/** Throws if a copy is damaged that a stage will need only once those before it have been paid for. */
export async function checkInputsToCome(context: Closer, job: Job, state: State): Promise<void> {
  for (const [index, { name }] of stagesOf(job).entries()) {
    if (state.stages[index]?.rounds.length) continue;
    const against = againstIn(job).flatMap((one) => (one.stage === index && state.against?.[one.name]) || []);
    const tables = [...against, overrideFor(job, state.overrides, index)];
    const earlier = state.reuse && getOwn((await readManifest(context.store, state.reuse)).stages, name);
    await checkFiles(context, `to-come-${index}`, [
      ...tables.flatMap((table) => table?.segments ?? []).flatMap(chunksOf),
      ...(earlier ? filedFiles(earlier.filed) : []),
    ]);
  }
}

/** A stage's matches with the run that it reuses, made again from the copy of that run if they are damaged. */
export async function mendMatches(context: RunContext, view: StageView): Promise<Matches | undefined> {
  const { state, index, stored } = view;
  const { matches } = stored;
  if (!matches) return undefined;
  const isIntact = await unlessDamaged(checkFiles(context, `matches-${index}`, matchedFiles(matches)).then(() => true));
  if (isIntact) return matches;
  const matching = matchPositions(context, state, index, matches.rows);
  // A stage that has no work left does without them.
  return (await (dueRound(view) ? matching : unlessDamaged(matching))) ?? matches;
}

function chunksOf(segment: Segment): string[] {
  return Array.from(range(0, chunkCount(segment)), (chunk) => chunkKey(segment, chunk));
}

async function checkFiles({ store, closing }: Closer, name: string, keys: string[]): Promise<void> {
  if (keys.length === 0) return;
  await closing.run<number, null>(`mend/${name}`, async ({ saved = 0, checkpoint }) => {
    const checked = mapOrdered(range(saved, keys.length), READ_AHEAD, async (at) => {
      await readCheckedLines(store, keys[at] as string);
      return at;
    });
    for await (const at of checked) await checkpoint(() => at + 1);
    return null;
  });
}
