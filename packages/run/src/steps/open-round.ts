import { Halt, sumUsage, type Usage } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { budgetLeft, fillPool, hasBudget } from '../execute/budget.ts';
import type { CompiledStage } from '../job/compile.ts';
import { chooseLanes } from '../job/sizing.ts';
import { runUsage } from '../ledger/counts.ts';
import { scanMarkers } from '../records/marker.ts';
import { beginRunningTally } from '../records/running-tally.ts';
import { type OpenRound, type Round, saveState, withRound } from '../records/state.ts';
import { type WorkItem, WorkList } from '../records/work-list.ts';
import { matchStage } from '../reuse/match.ts';
import type { StageView } from '../rounds/kind.ts';
import { createRoundContext } from '../rounds/round-context.ts';
import { isUntried } from '../rounds/round.ts';
import { shuffleInput } from '../rounds/shuffle.ts';
import { kindOf } from '../rounds/stage-view.ts';
import { runPilot } from './batch.ts';
import { checkHealth } from './health.ts';

/** Does the next thing that a round needs before its map: a shuffle, a match, the health check, or its list. */
export async function openRound(context: RunContext, view: StageView, round: Round, tag: string): Promise<void> {
  const { store, generation, driver, compiler } = context;
  const { state, index, stored } = view;
  const { filling, preparesInput } = kindOf(view, round);
  if (round.generation === generation) {
    const what = filling || preparesInput ? 'run' : 'gather the accepted rows';
    const message = `Some batches failed to ${what} on every try. Nothing that was paid for is lost: resume the run.`;
    throw new Halt('step_failed', message);
  }
  if (filling?.readsInput(round)) {
    // The rows that a reshape made are read in their own order.
    const shuffled = stored.reshape ? null : await shuffleInput(context, view, [round.start, round.start + round.size]);
    const prepared = shuffled ?? (await matchStage(context, state, view, round));
    if (prepared) {
      await saveState(store, prepared, tag);
      return;
    }
  }

  const compiled = filling && (await compiler.stage(state, index));
  const writing = writeWork(context, view, round, compiled);
  writing.catch(() => {}); // It is awaited below, whatever the health check finds.
  // A round with a wave out needs no health check: polling its jobs tries the key, and a cancel must make no call.
  const checking = filling && !round.wave ? checkHealth(context, state, index) : Promise.resolve(state);
  const healthy = await checking.finally(() => writing);
  const open = await writing;
  const opened = { ...withRound(healthy, index, round), open };
  const isOurs = await saveState(store, opened, tag);
  if (isOurs && driver.separateProcesses && open.lanes > 1 && compiled?.config.models.length && isUntried(round)) {
    await runPilot(createRoundContext(context, opened, open));
  }
}

/** Writes the round's list of batches and its budget. Nothing reads them until the state says that it is open. */
async function writeWork(
  context: RunContext,
  view: StageView,
  round: Round,
  compiled: CompiledStage | null,
): Promise<OpenRound> {
  const { store, generation, job, driver } = context;
  const { state, index, stored } = view;
  const { items, usage } = await listWork(store, generation, view, round);
  // A reshape's tasks only compute, so in one process a second lane would add nothing but memory.
  const isSerial = kindOf(view, round).preparesInput && !driver.separateProcesses;
  const input = stored.reshape?.rows ?? stored.input;
  const lanes = isSerial ? 1 : chooseLanes(context, compiled, items.length, round.batch_size, input);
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
async function listWork(store: Store, generation: number, view: StageView, round: Round) {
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
