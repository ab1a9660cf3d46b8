import { sleep, systemClock } from '#base';
import type { ProgressEvent } from '#run';
import { FanmillError } from '#schema';
import type { RunState } from '#service';
import type { CallOptions, EndedRun } from '../backend.ts';
import type { RemoteRun } from './handles.ts';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 3_000;

/** Polls until the run ends. The signal cancels the run, and the wait goes on until it has stopped. */
export async function watch(run: RemoteRun, { signal, onEvent }: CallOptions): Promise<EndedRun> {
  let [pause, cancelled, wasQueued] = [FIRST_PAUSE_MS, false, false];
  let waitingFor: string | undefined;
  try {
    for (; ; pause = Math.min(pause * 1.25, LONGEST_PAUSE_MS)) {
      if (signal?.aborted && !cancelled) {
        // As on this machine, an interruption leaves batch jobs running.
        await (waitingFor ? run.interrupt() : run.cancel());
        [pause, cancelled] = [FIRST_PAUSE_MS, true];
      }
      // A poll may be waiting for the gateway, and the cancel must not wait behind it.
      const state = await run.state(cancelled ? undefined : signal).catch((error: unknown) => {
        if (cancelled || !signal?.aborted) throw error;
      });
      if (!state) continue;
      if (state.queued && !wasQueued) onEvent?.({ type: 'notice', message: 'The run is waiting for its turn.' });
      wasQueued ||= state.queued;
      const jobs = state.warnings.find(({ code }) => code === 'batch_jobs')?.message;
      if (jobs && jobs !== waitingFor && state.status === 'running') onEvent?.({ type: 'notice', message: jobs });
      waitingFor = jobs;
      if (state.counts.requested > 0) onEvent?.(progressOf(state));
      if (state.status !== 'running') return { result: await run.resultOf(state), handle: run };
      await sleep(systemClock, pause, cancelled ? undefined : signal);
    }
  } catch (error) {
    if (!(error instanceof FanmillError) || error.code === 'run_not_found') throw error;
    throw new FanmillError(error.code, `${error.message} The run may still be going, at ${run.location}`, {
      cause: error,
    });
  }
}

function progressOf(state: RunState): ProgressEvent {
  const stage = state.stages.find(({ status }) => status === 'running') ?? state.stages.at(-1);
  const { counts, retry } = stage ?? state;
  return {
    type: 'progress',
    stage: stage?.name ?? null,
    attempt: retry && Math.max(1, retry.attempts.length),
    total: counts.requested,
    done: counts.produced + counts.failed + counts.rejected + counts.filtered,
    failed: counts.failed,
    usage: state.usage,
  };
}
