/** The plan's side of a wave: it sends the jobs, looks after them and collects them, one move at a time. */
import { BatchApiError } from '#models';
import { Halt, type ModelConfig } from '#schema';
import type { RunContext } from '../context/context.ts';
import type { PlanOutcome } from '../contract.ts';
import { WAITING } from '../ledger/waves.ts';
import { CANCELLED } from '../records/halt.ts';
import type { LoadedState, OpenRound, Round, State } from '../records/state.ts';
import { type Backlog, cancelJobsKey, type JobIn, type ProviderJob } from '../records/wave.ts';
import { fetchResults, journalResults, noteRefusal } from './collect.ts';
import { afterFullQueue, recoverJob, sendJob } from './send.ts';
import { endWave } from './maps.ts';
import { WaveMove } from './wave-move.ts';

/** The wait between two looks is this share of the wave's age. */
const POLL = { share: 0.2, leastSeconds: 1, mostSeconds: 300 };

/** Null means that the state is to be read again, and `close` that the generation stops and leaves the wave out. */
export async function moveWave(context: RunContext, loaded: LoadedState): Promise<PlanOutcome | 'close' | null> {
  const { store, control, compiler, generation, job } = context;
  const open = loaded.state.open as OpenRound;
  const halt = await control.sync();
  const isCancelled = (await store.stat(cancelJobsKey(generation))) !== null;
  if (halt && !(isCancelled && halt.code === CANCELLED.code)) return 'close';
  const compiled = await compiler.stage(loaded.state, open.stage);
  const abort = isCancelled ? new AbortController().signal : control.abort;
  const move = new WaveMove(context, loaded, await compiler.batchGateway(compiled), abort);
  try {
    if (await advance(move, compiled.config.models, isCancelled)) return null;
  } catch (error) {
    // A duplicate of this step may have collected a job, and deleted what this one was about to read.
    if (await move.isOvertaken()) return null;
    throw error;
  }
  // A job that was never confirmed as ours is not cancelled, since it may be somebody else's. So no cancel waits for it.
  const isUnprovable = ({ phase }: ProviderJob): boolean =>
    phase.is === 'sending' && (phase.sure_at ?? Infinity) < move.now;
  const waits = isCancelled ? !move.wave.jobs.every(isUnprovable) : job.wait !== false;
  if (waits) return { next: 'wait', seconds: pollSeconds(move) };
  control.raise(WAITING);
  return 'close';
}

/** A cancel also reaches the wave of a round that this generation has not come to, as in a later stage. */
export async function roundToCancel(
  { store, control, generation }: Pick<RunContext, 'store' | 'control' | 'generation'>,
  { stages }: State,
): Promise<{ stage: number; round: Round } | null> {
  if (control.halt?.code !== CANCELLED.code || control.isAbandoned) return null;
  for (const [stage, { rounds }] of stages.entries()) {
    const round = rounds.find((one) => one.wave && one.generation < generation);
    if (round) return (await store.stat(cancelJobsKey(generation))) && { stage, round };
  }
  return null;
}

/** False if there is nothing to do but wait. */
async function advance(move: WaveMove, models: ModelConfig[], isCancelled: boolean): Promise<boolean> {
  const { context, wave } = move;
  const [fetched] = jobsIn(move, 'fetched');
  // A later generation may have another job, so its own map asks again for what was not sent.
  const sendsNoMore = move.halt !== null || wave.generation < context.generation;
  if (isCancelled && !move.halt) await move.save({}, CANCELLED);
  else if (sendsNoMore && wave.queue.length > 0) await move.save({ queue: [] });
  else if (wave.queue.length === 0 && wave.jobs.length === 0) await endWave(context, move.loaded, move.open);
  else if (fetched) await journalResults(move, fetched, models);
  else return withProvider(move, isCancelled);
  return true;
}

/** Does the first thing that there is to do with a provider. False if that is only to wait. */
async function withProvider(move: WaveMove, isCancelled: boolean): Promise<boolean> {
  const { wave } = move;
  const backlog = dueBacklog(move);
  const [spent] = jobsIn(move, 'spent');
  let current: ProviderJob | undefined;
  try {
    if (spent) return await removeJob(move, (current = spent));
    if (backlog) {
      await sendJob(move, backlog);
      return true;
    }
    for (const job of jobsIn(move, 'sending')) if (await recoverJob(move, (current = job))) return true;
    for (const job of jobsIn(move, 'running')) if (await pollJob(move, (current = job), isCancelled)) return true;
    if (wave.failing_since !== null && jobsIn(move, 'sending').length === 0) await move.save({});
    return false;
  } catch (error) {
    if (!(error instanceof BatchApiError)) throw error;
    return move.abort.aborted || afterFailure(move, error, current, isCancelled);
  }
}

/** Nothing is sent past lines of its group that found no room, or while it is unknown whether the last job arrived. */
function dueBacklog(move: WaveMove): Backlog | undefined {
  const { queue, jobs } = move.wave;
  if (jobsIn(move, 'sending').some(({ phase }) => (phase.sure_at ?? Infinity) > move.now)) return undefined;
  const isDue = ({ group, not_before }: Backlog): boolean =>
    not_before === null ? !jobs.some(({ backlog }) => backlog.group === group) : not_before <= move.now;
  return queue.find((backlog) => isDue(backlog) && queue.find(({ group }) => group === backlog.group) === backlog);
}

async function pollJob(move: WaveMove, job: JobIn<'running'>, isCancelled: boolean): Promise<boolean> {
  const api = await move.gateway.apiOf(job.alias);
  const { phase } = job;
  const { hasEnded, finished, refusal } = await api.status(phase.id, move.abort);
  if (refusal?.fault === 'full') {
    await api.remove({ id: phase.id, file: job.file }, move.abort);
    await move.save(...afterFullQueue(move, api, job));
  } else if (refusal) await noteRefusal(move, api, job, { ...refusal, fault: refusal.fault });
  else if (hasEnded) await fetchResults(move, api, job);
  else if (isCancelled && !phase.is_cancelled) {
    await api.cancel(phase.id, move.abort).catch((error: unknown) => {
      // It has ended since the look, or is already being cancelled.
      if (!(error instanceof BatchApiError && (error.status === 400 || error.status === 409))) throw error;
    });
    await move.save({ jobs: move.jobsWith(job, { ...phase, is_cancelled: true }) });
  } else {
    if (finished === phase.finished) return false;
    await move.save({ jobs: move.jobsWith(job, { ...phase, finished }) });
  }
  return true;
}

/** Deletes a collected job's files, and lets lines that were waiting for its room have another try. */
async function removeJob(move: WaveMove, job: JobIn<'spent'>): Promise<true> {
  const api = await move.gateway.apiOf(job.alias);
  await api.remove({ id: job.phase.id, file: job.file }, move.abort).catch((error: unknown) => {
    if (!(error instanceof BatchApiError) || error.isPassing) throw error;
    move.notify(`The files of batch job ${job.phase.id} could not be deleted at the provider: ${error.fault.detail}.`);
  });
  const { queue, collected } = move.wave;
  const held = queue.find(({ group, not_before }) => group === job.backlog.group && not_before === null);
  await move.save({
    jobs: move.jobsWithout(job),
    queue: queue.map((backlog) => (backlog === held ? { ...backlog, not_before: 0 } : backlog)),
    collected: collected + 1,
  });
  return true;
}

/** `job` is the one that the request was about, and is absent for an upload. */
async function afterFailure(
  move: WaveMove,
  error: BatchApiError,
  job: ProviderJob | undefined,
  isCancelled: boolean,
): Promise<boolean> {
  if (!job || (error.isPassing && !move.hasFailedTooLong)) {
    if (move.wave.failing_since !== null) return false;
    move.notify(`A request to the batch API failed (${error.fault.detail}). It will be tried again.`);
    await move.save({ failing_since: move.now });
    return false;
  }
  if (error.status !== 404) throw (await move.gateway.apiOf(job.alias)).haltFor(error.fault, 1);
  if (!isCancelled) {
    throw new Halt(
      'auth',
      `The provider does not know a batch job of alias "${job.alias}". Resume with the key and endpoint that sent it. ` +
        'If its results have lapsed, `fanmill cancel` gives it up, and a resume then sends its requests again.',
    );
  }
  await move.save({ jobs: move.jobsWithout(job) });
  return true;
}

function jobsIn<Is extends ProviderJob['phase']['is']>({ wave }: WaveMove, is: Is): JobIn<Is>[] {
  return wave.jobs.filter((job): job is JobIn<Is> => job.phase.is === is);
}

function pollSeconds({ wave, now }: WaveMove): number {
  const seconds = ((now - wave.began_at) / 1000) * POLL.share;
  const isCancelling = wave.jobs.some(({ phase }) => phase.is === 'running' && phase.is_cancelled);
  return Math.ceil(Math.min(isCancelling ? 15 : POLL.mostSeconds, Math.max(POLL.leastSeconds, seconds)));
}
