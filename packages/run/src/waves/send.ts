/**
 * Starting a job is not idempotent, and pays for every line. So a job is written into the state before it is started,
 * only the process that wrote it may start it, and it is sent anew only once it is sure not to exist.
 */
import { counted, onAbort } from '#base';
import { type BatchApi, BatchApiError, type Cargo } from '#models';
import type { RunErrorInfo } from '#schema';
import { uniqueName } from '../records/names.ts';
import type { Backlog, JobIn, ProviderJob, Wave } from '../records/wave.ts';
import { lineId, readAsks } from './asks.ts';
import { type Cut, cutJob } from './cut.ts';
import type { WaveMove } from './wave-move.ts';

/** How long after a request has ended its job may take to show in the provider's list. */
const SETTLING_MS = 30_000;
/** Where another process may be watching, a request to start a job gets this long, and a second for each megabyte. */
const SENDING_MS = 120_000;
const REFUSAL_WAITS = { firstMs: 2_000, longestMs: 600_000 };
/** About a day of them. */
const MOST_REFUSALS = 150;

const HOPELESS: RunErrorInfo = {
  code: 'early_shutdown',
  message:
    'Nearly every row has had two replies that could not be used, so no third was paid for. Find the cause with ' +
    '`fanmill preview`, or set run_config.disable_early_shutdown to go on regardless.',
};

export async function sendJob(move: WaveMove, backlog: Backlog): Promise<void> {
  const { context, wave } = move;
  const cut = await cutJob(move, backlog);
  if (cut.isHopeless && !context.job.run_config.disable_early_shutdown) return move.save({}, HOPELESS);
  const queue = wave.queue.flatMap((other) => (other !== backlog ? other : cut.isOverBudget ? [] : (cut.rest ?? [])));
  if (cut.job.lines === 0) {
    const isStuck = queue.length === 0 && wave.jobs.length === 0 && wave.collected === 0;
    return move.save({ queue }, isStuck ? overBudget(move) : undefined);
  }

  const cargo = cargoOf(move, cut);
  let file: string | null;
  try {
    file = await cut.api.upload(cargo, move.abort);
  } catch (error) {
    if (!(error instanceof BatchApiError) || (error.isPassing && !move.hasFailedTooLong)) throw error;
    return move.save({}, await move.haltFor(cut.api, error.fault));
  }
  const sent_at = move.now;
  const mayTakeMs = context.driver.separateProcesses ? SENDING_MS + (file === null ? cut.bytes / 1000 : 0) : null;
  const sure_at = mayTakeMs && sent_at + mayTakeMs + SETTLING_MS;
  const sender = uniqueName(context.runtime);
  const job: ProviderJob = { ...cut.job, sent_at, file, phase: { is: 'sending', sender, sure_at } };
  const room = wave.room && {
    tokens: wave.room.tokens - job.reserved.tokens,
    cost: wave.room.cost - job.reserved.cost,
  };
  await move.save({ queue, jobs: [...wave.jobs, job], sent: wave.sent + 1, room, failing_since: wave.failing_since });

  // The reply to that write may have been lost, so the state itself says who won.
  const claimed = await move.next();
  if (!claimed?.wave.jobs.some(({ phase }) => phase.is === 'sending' && phase.sender === sender)) {
    return discardUpload(move, cut.api, file);
  }
  const halt = await context.control.sync();
  const leftMs = mayTakeMs === null ? Infinity : sent_at + mayTakeMs - move.now;
  if (halt || leftMs <= 0) return giveBack(claimed, cut.api, job);
  if (cut.isOverBudget) {
    move.notify(
      `The budget has room for ${counted(job.lines, 'request')} at their greatest cost. The rest will follow.`,
    );
  }
  await start(claimed, cut.api, job, (abort) => cut.api.create(cargo, file, abort), leftMs);
}

async function start(
  move: WaveMove,
  api: BatchApi,
  job: ProviderJob,
  create: (abort: AbortSignal) => Promise<string>,
  leftMs: number,
): Promise<void> {
  const givingUp = new AbortController();
  const cancels = [onAbort(move.abort, () => givingUp.abort())];
  if (leftMs < Infinity) cancels.push(move.context.runtime.clock.after(leftMs, () => givingUp.abort()));
  try {
    const id = await create(givingUp.signal);
    await move.save({ jobs: move.jobsWith(job, { is: 'running', id, finished: 0, is_cancelled: false }) });
  } catch (error) {
    if (!(error instanceof BatchApiError)) throw error;
    if (!error.isRefusal) {
      const phase = { is: 'sending', sender: '', sure_at: move.now + SETTLING_MS } as const;
      const change = { jobs: move.jobsWith(job, phase), failing_since: move.wave.failing_since ?? move.now };
      return await move.save(change, move.hasFailedTooLong ? await move.haltFor(api, error.fault) : undefined);
    }
    const isTooMuch = error.fault.kind === 'throttled' || (error.status === 413 && job.lines > 1);
    await discardUpload(move, api, job.file);
    if (isTooMuch) await move.save(...afterFullQueue(move, api, job));
    else await move.save({ jobs: move.jobsWithout(job) }, await move.haltFor(api, error.fault));
  } finally {
    for (const cancel of cancels) cancel();
  }
}

/** Looks for a job that nobody has heard back about. False if it is too early to tell. */
export async function recoverJob(move: WaveMove, job: JobIn<'sending'>): Promise<boolean> {
  const api = await move.gateway.apiOf(job.alias);
  const known = move.wave.jobs.flatMap(({ phase }) => ('id' in phase ? phase.id : []));
  const lookedAt = move.now;
  const found = await api.find({ key: job.key, count: job.lines, sentAt: job.sent_at, known }, move.abort);
  const { sure_at } = job.phase;
  if (typeof found === 'object') {
    await move.save({ jobs: move.jobsWith(job, { is: 'running', id: found.id, finished: 0, is_cancelled: false }) });
  } else if (sure_at === null) {
    // Its sender was the only process of an earlier generation, which has ended.
    await move.save({ jobs: move.jobsWith(job, { ...job.phase, sure_at: lookedAt + SETTLING_MS }) });
  } else if (found === 'absent' && lookedAt >= sure_at) await giveBack(move, api, job);
  else return false;
  return true;
}

/** Puts the lines of a job that was never started back in the queue. */
async function giveBack(move: WaveMove, api: BatchApi, job: ProviderJob): Promise<void> {
  await discardUpload(move, api, job.file);
  const { failing_since } = move.wave;
  await move.save({ ...requeued(move, job, job.backlog), jobs: move.jobsWithout(job), failing_since });
}

/**
 * A job that found no room waits for another of ours to end. If there is none, either it is larger than the whole
 * queue or somebody else has filled that, so it is both halved and put off.
 */
export function afterFullQueue(move: WaveMove, api: BatchApi, job: ProviderJob): Parameters<WaveMove['save']> {
  const jobs = move.jobsWithout(job);
  const { backlog, lines } = job;
  if (jobs.some((other) => other.backlog.group === backlog.group)) {
    return [{ ...requeued(move, job, { ...backlog, not_before: null }), jobs }];
  }
  if (backlog.refusals >= MOST_REFUSALS) return [{ jobs }, api.haltFor({ kind: 'throttled', detail: 'queue full' }, 1)];
  const waitMs = Math.min(REFUSAL_WAITS.longestMs, REFUSAL_WAITS.firstMs * 2 ** backlog.refusals);
  const later = { most_lines: Math.ceil(lines / 2), refusals: backlog.refusals + 1, not_before: move.now + waitMs };
  return [{ ...requeued(move, job, { ...backlog, ...later }), jobs }];
}

function requeued({ wave: { queue, room } }: WaveMove, { reserved }: ProviderJob, backlog: Backlog): Partial<Wave> {
  return {
    queue: [backlog, ...queue],
    room: room && { tokens: room.tokens + reserved.tokens, cost: room.cost + reserved.cost },
  };
}

function cargoOf(move: WaveMove, { job, bytes }: Cut): Cargo {
  return {
    key: job.key,
    route: job.route,
    count: job.lines,
    bytes,
    async *lines() {
      for await (const ask of readAsks(move.place, job.backlog)) yield { id: lineId(job.key, ask), body: ask.body };
    },
  };
}

/** A file that stays behind costs nothing, and the provider removes it in time. */
async function discardUpload({ abort }: WaveMove, api: BatchApi, file: string | null): Promise<void> {
  await api.remove({ id: null, file }, abort).catch((error: unknown) => {
    if (!(error instanceof BatchApiError)) throw error;
  });
}

function overBudget({ context: { job } }: WaveMove): RunErrorInfo {
  const field = job.budget?.max_cost_usd == null ? 'max_total_tokens' : 'max_cost_usd';
  return {
    code: 'budget_exceeded',
    message: `The budget has no room for the greatest cost of one more request. Raise budget.${field} and resume to go on.`,
  };
}
