import { forEachParallel, messageOf, range, sleep } from '#base';
import { type Job, type Result, sumUsage } from '#schema';
import type { RunContext } from '../context/context.ts';
import type { Progress } from '../context/progress.ts';
import type { PlanOutcome } from '../contract.ts';
import { buildResult } from '../ledger/result.ts';
import { type RunView, viewRun } from '../ledger/run-view.ts';
import { waveWarnings } from '../ledger/waves.ts';
import { causeOf } from '../records/halt.ts';
import { findEnding } from '../records/invocation.ts';
import { type OpenRound, type State, withOpenTally } from '../records/state.ts';
import { cancelJobsKey, mapOf } from '../records/wave.ts';
import type { RoundContext } from '../rounds/kind.ts';
import { createRoundContext } from '../rounds/round-context.ts';
import { mayRun } from '../rounds/stage-view.ts';
import type { OpenSteps } from '../steps/steps.ts';
import { watchProgress } from './progress.ts';
import { LANES_PER_THREAD, startThreads } from './threads.ts';

/** A process that is running anyway may as well look more often than the state machine does. */
const LONGEST_WAIT_MS = 60_000;
const CANCEL_POLL_MS = 2_000;
const REMINDER_MS = 600_000;

/** The local counterpart of the state machine: calls the steps in order, and always comes back with a result. */
export async function drive(context: RunContext, steps: OpenSteps): Promise<Result> {
  const { store, generation } = context;
  const wait = waiterFor(context);
  try {
    for (let planned = await steps.plan(); planned.next !== 'done'; planned = await steps.plan()) {
      if (planned.next === 'wait') await wait(planned.seconds);
      if (planned.next !== 'map') continue;
      await map(context, steps, planned);
      await steps.reduce(planned.round);
    }
    return (await findEnding(store, generation)) as Result;
  } catch (error) {
    return giveUp(context, steps, error);
  }
}

async function map(context: RunContext, steps: OpenSteps, planned: PlanOutcome & { next: 'map' }): Promise<void> {
  const { round, batches, lanes } = planned;
  const { control, progress } = context;
  const state = progress.state as State;
  const opened = createRoundContext(context, state, state.open as OpenRound);
  const stopWatching = watchProgress(await withEarlierMaps(opened));
  const threads = startThreads(opened);
  const here = { batch: (ordinal: number) => steps.batch(round, { ordinal }) };
  const free = [here, ...threads].flatMap((runner) =>
    Array.from({ length: threads.length > 0 ? LANES_PER_THREAD : lanes }, () => runner),
  );
  try {
    await forEachParallel(range(0, batches), free.length, async (ordinal) => {
      if (!mayRun(opened.kind, control.halt)) return;
      const runner = free.pop() ?? here;
      try {
        await runner.batch(ordinal);
        free.push(runner);
      } catch (error) {
        control.raise(causeOf(error)); // Here no batch is ever lost: the run stops, and the others save what they can.
        throw error;
      }
    });
  } finally {
    await Promise.all(threads.map((thread) => thread.close()));
    stopWatching();
  }
}

/** For progress reports: a round's stored tally lacks what has been done since it was opened. */
async function withEarlierMaps(opened: RoundContext): Promise<RoundContext> {
  const { context, open } = opened;
  const run = mapOf(open).number > 0 && context.runtime.onEvent && (await viewRun(context.store, { journals: true }));
  return run ? createRoundContext(context, run.state, open) : opened;
}

/** The local counterpart of the state machine's Wait state. It says what it waits for, and wakes for a cancel. */
function waiterFor(context: RunContext): (seconds: number) => Promise<void> {
  const { store, runtime, control, progress, generation } = context;
  const { clock } = runtime;
  let told = { message: '', at: 0 };
  let isCancelled = false;
  return async (seconds) => {
    const message = progress.state && waveWarnings(progress.state)[0]?.message;
    if (message && (message !== told.message || clock.now() - told.at >= REMINDER_MS)) {
      told = { message, at: clock.now() };
      runtime.onEvent?.({ type: 'notice', message });
    }
    // After a stop, the only wait is for cancelled jobs to end.
    const stop = control.stop.aborted ? undefined : control.stop;
    const until = clock.now() + Math.min(seconds * 1000, LONGEST_WAIT_MS);
    while (clock.now() < until && !stop?.aborted) {
      await sleep(clock, Math.min(CANCEL_POLL_MS, until - clock.now()), stop);
      if (!isCancelled && (isCancelled = (await store.stat(cancelJobsKey(generation))) !== null)) return;
    }
  };
}

/** Ends the run in the store if that still works, and otherwise gives the best result that there is. */
export async function giveUp(context: RunContext, steps: OpenSteps, error: unknown): Promise<Result> {
  const { store, runtime, invocation, generation, control } = context;
  const halt = causeOf(error);
  if (halt.code === 'step_failed')
    runtime.onEvent?.({ type: 'notice', message: (error as Error | null)?.stack ?? messageOf(error) });
  const stored = await steps
    .abandon(halt)
    .then(() => findEnding(store, generation))
    .catch(() => null);
  if (stored) return stored;
  const view = control.hasLostFolder
    ? null
    : await viewRun(store).catch(() => rememberedView(context.job, context.progress));
  return buildResult(invocation, view, { halt, overrides: true, at: runtime.clock.now() });
}

/** The run as this process remembers it, for when the store can't even be read. */
function rememberedView(job: Job, progress: Progress): RunView | null {
  const known = progress.state;
  const state = known && withOpenTally(known, (tally) => ({ ...tally, usage: sumUsage(tally.usage, progress.usage) }));
  return state && { job, state };
}
