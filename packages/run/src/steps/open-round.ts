import { Halt, sumUsage, type Usage } from '#schema';
import type { RunContext } from '../context/context.ts';
import { budgetLeft, fillPool, hasBudget } from '../execute/budget.ts';
import type { CompiledStage } from '../job/compile.ts';
import { chooseLanes } from '../job/sizing.ts';
import { runUsage } from '../ledger/counts.ts';
import { scanMarkers } from '../records/marker.ts';
import { beginRunningTally } from '../records/running-tally.ts';
import { type LoadedState, type OpenRound, type Round, saveState, type State, withRound } from '../records/state.ts';
import { type WorkItem, WorkList } from '../records/work-list.ts';
import { matchStage } from '../reuse/match.ts';
import type { StageView } from '../rounds/kind.ts';
import { createRoundContext } from '../rounds/round-context.ts';
import { kindOf } from '../rounds/stage-view.ts';
import { runPilot } from './batch.ts';
import { checkHealth } from './health.ts';
import { shuffleFor } from './shuffle.ts';

/** Does the next thing that a round needs before its map: a shuffle, a match, the health check, or its list. */
export async function openRound(
  context: RunContext,
  { state, tag }: LoadedState,
  view: StageView,
  round: Round,
): Promise<void> {
  const { store, generation, driver, compiler } = context;
  const { index } = view;
  const { filling, preparesInput } = kindOf(view, round);
  if (round.generation === generation) {
    const what = filling || preparesInput ? 'run' : 'gather the accepted rows';
    throw new Halt(
      'step_failed',
      `Some batches failed to ${what} on every try. Nothing that was paid for is lost: resume the run.`,
    );
  }
  let prepared: State | null = null;
  if (filling?.readsInput(round)) {
    prepared = (await shuffleFor(context, state, view, round)) ?? (await matchStage(context, state, view, round));
  }
  if (prepared) {
    await saveState(store, prepared, tag);
    return;
  }

  const compiled = filling && (await compiler.stage(state, index));
  const writing = writeWork(context, state, view, round, compiled);
  writing.catch(() => {}); // It is awaited below, whatever the health check finds.
  // A look at a wave's jobs tells as much as a health check, and a cancel should pay for nothing.
  const checking = filling && !round.wave ? checkHealth(context, state, index) : Promise.resolve(state);
  const healthy = await checking.finally(() => writing);
  const open = await writing;
  const opened = { ...withRound(healthy, index, round), open };
  const isOurs = await saveState(store, opened, tag);
  if (isOurs && driver.separateProcesses && open.lanes > 1 && compiled?.config.models.length && round.attempt === 0) {
    await runPilot(createRoundContext(context, opened, open));
  }
}

/** Writes the round's list of batches and its budget. Nothing reads them until the state says that it is open. */
async function writeWork(
  context: RunContext,
  state: State,
  view: StageView,
  round: Round,
  compiled: CompiledStage | null,
): Promise<OpenRound> {
  const { store, generation, job, driver } = context;
  const { index, stored } = view;
  const { items, usage } = await listWork(context, view, round);
  // A reshape's tasks only compute, so in one process a second lane would add nothing but memory.
  const isSerial = kindOf(view, round).preparesInput && !driver.separateProcesses;
  const lanes = isSerial
    ? 1
    : chooseLanes(context, compiled, items.length, round.batch_size, stored.reshape?.rows ?? stored.input);
  const open = { stage: index, round: round.id, generation, batches: items.length, lanes };
  await new WorkList(store, open).write(items);
  if (driver.isServed) await beginRunningTally(store, open, round);
  if (hasBudget(job.budget)) {
    const spent = runUsage(withRound(state, index, { ...round, tally: { ...round.tally, usage } }));
    await fillPool(store, open, budgetLeft(job.budget, spent, state));
  }
  return open;
}

/**
 * The batches that have rows to do, and what the round has spent so far. Only earlier generations count, so that a
 * duplicate of this step that comes late writes the same list over the one that is in use.
 */
async function listWork(
  { store, generation }: RunContext,
  view: StageView,
  round: Round,
): Promise<{ items: WorkItem[]; usage: Usage }> {
  const kind = kindOf(view, round);
  const sources = await kind.sources?.(store, view, round);
  const items: WorkItem[] = [];
  let usage: Usage = {};
  for await (const { batch, marker } of scanMarkers(store, round, { upTo: generation - 1 })) {
    if (kind.hasWork(round, batch, marker, view.retryBefore))
      items.push({ batch, sources: sources && (sources[batch] ?? []) });
    usage = sumUsage(usage, marker.usage, marker.journal_usage);
  }
  return { items, usage };
}
