/** What a result says of the jobs that are with a provider's batch API. */
import { counted, sum } from '#base';
import type { RunErrorInfo, Warning } from '#schema';
import { type State, wavesOut } from '../records/state.ts';

export const WAITING: RunErrorInfo = {
  code: 'waiting',
  message:
    'The run is waiting for batch jobs, which go on at the provider. A resume collects them; `fanmill cancel` ends them.',
};

/** A run that was interrupted while its batch jobs go on is reported as waiting, and not as cancelled. */
export function haltAsSeen(halt: RunErrorInfo | null, state: State | undefined): RunErrorInfo | null {
  const leavesJobs = state && wavesOut(state).some(({ jobs }) => jobs.length > 0);
  return halt?.code === 'cancelled' && leavesJobs ? WAITING : halt;
}

export function waveWarnings(state: State): Warning[] {
  return wavesOut(state).flatMap(({ jobs, queue, sent }) => {
    const finished = sum(jobs, ({ phase, lines }) =>
      phase.is === 'running' ? phase.finished : phase.is === 'sending' ? 0 : lines,
    );
    const lines = sum(jobs, (job) => job.lines);
    const parts = [
      jobs.length > 0 &&
        `Waiting for ${counted(jobs.length, 'batch job')}: ${finished.toLocaleString('en')} of ${counted(lines, 'request')} done.`,
      jobs.some(({ phase }) => phase.is === 'sending') && 'One is not yet confirmed, and is being looked for.',
      jobs.some(({ phase }) => phase.is === 'running' && phase.is_cancelled) && 'Cancelling can take ten minutes.',
      sent > 0 && queue.length > 0 && "Other requests are waiting for room in the provider's queue.",
    ].filter(Boolean);
    return parts.length > 0 ? [{ code: 'batch_jobs', column: null, message: parts.join(' '), count: 1 }] : [];
  });
}
