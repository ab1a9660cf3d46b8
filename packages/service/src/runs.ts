import {
  amendJob,
  type BeginOptions,
  beginRun,
  type Invocation,
  openEarlier,
  openRun,
  RunExistsError,
  type RunFolder,
  validateJob,
} from '#run';
import { InvalidJobError, type Job, RunNotFoundError, stagesOf } from '#schema';
import type { Store } from '#store';
import { Refusal } from './errors.ts';
import type { Host } from './host.ts';
import type { Accepted, ResumeBody, RunState } from './messages.ts';
import { isRunId, newRunId, runPrefix } from './names.ts';
import { RunQueue } from './queue.ts';
import { addEntry, claim, digest, type Entry } from './registry.ts';
import { parseRequestedJob, trusted } from './trust.ts';

const ACCEPTED = 'accepted';
const REFUSED = 'refused';

/** Starts, watches and stops runs. Every method may be repeated, or race with itself. */
export class Runs {
  readonly host: Host;
  readonly queue: RunQueue;

  constructor(host: Host) {
    this.host = host;
    this.queue = new RunQueue(host);
  }

  /** Every check that is quick, so a seed is read only if it is in the job. Returns the job as it will run. */
  async check(job: Job, simulate: boolean): Promise<Job> {
    const checked = trusted(job, this.host);
    const source = stagesOf(job)[0]?.config.seed_config?.source;
    const readSeed = source?.seed_type === 'df' && source.df.length > 0;
    await validateJob(checked, this.host.runtime, { simulate, readSeed });
    return checked;
  }

  /** A resume needs no earlier run, since its own has copied what it reuses. */
  async checkNew(job: Job, simulate: boolean): Promise<Job> {
    const checked = await this.check(job, simulate);
    await openEarlier(checked, this.host.runtime, simulate);
    return checked;
  }

  async create(job: Job, simulate: boolean, idempotencyKey?: string): Promise<Accepted> {
    if (job.resume === 'always') {
      const message = 'each request starts a new run; to go on with one, use POST /runs/{id}/resume';
      throw new InvalidJobError({ path: 'resume', message });
    }
    const checked = await this.checkNew(job, simulate);
    const fresh = newRunId(this.host.runtime.clock);
    const run_id = idempotencyKey ? await claim(this.host.store, [idempotencyKey], { job, simulate }, fresh) : fresh;
    await this.accept({ run_id, source: null }, checked, simulate);
    return { run_id, generation: 1 };
  }

  /** Makes the run, unless it is there already, and puts it in line. */
  async accept(entry: Entry, job: Job, simulate = false): Promise<void> {
    await this.#settleFirst(await this.#beginFirst(entry, job, { token: ACCEPTED, simulate }));
  }

  /** Leaves a failed run, for a request whose sender can't be answered. */
  async refuse(entry: Entry, message: string): Promise<void> {
    const empty = parseRequestedJob({ config: { columns: [] } });
    await this.#settleFirst(await this.#beginFirst(entry, empty, { token: REFUSED, driver: message }));
  }

  async open(runId: string): Promise<RunFolder> {
    try {
      if (isRunId(runId)) return await openRun(this.#storeOf(runId));
    } catch (error) {
      if (!(error instanceof RunNotFoundError)) throw error;
    }
    throw new Refusal('run_not_found', 'There is no run with this id.');
  }

  /** Asking is also what mends a run whose execution died unnoticed. */
  async state(runId: string): Promise<RunState> {
    const folder = await this.open(runId);
    let invocation = await folder.invocation();
    let result = await folder.result();
    if (result.status !== 'running') {
      await this.queue.leave(invocation);
    } else if (await this.queue.attend(invocation)) {
      invocation = await folder.invocation();
      result = await folder.result();
    }
    const queued = result.status === 'running' && !(await this.queue.isSeated(invocation));
    const { generation, job } = invocation;
    return { ...result, generation, capture_terminal_failures: job.capture_terminal_failures, queued };
  }

  async cancel(runId: string, leaveJobs = false): Promise<boolean> {
    const folder = await this.open(runId);
    const invocation = await folder.invocation();
    const cancelled = await folder.cancel({ leaveJobs });
    if (!cancelled && !leaveJobs && (await folder.cancelJobsOnResume())) {
      await this.resume(runId, { retry_failed: false });
      return true;
    }
    if (cancelled && !(await this.queue.isSeated(invocation))) {
      await this.queue.withdraw(invocation, { code: 'cancelled', message: 'The run was cancelled before its turn.' });
    }
    return cancelled;
  }

  async resume(runId: string, body: ResumeBody, idempotencyKey?: string): Promise<Accepted> {
    const pauseAt = this.host.runtime.clock.now() + this.host.timeLimitMs / 2;
    const folder = await this.open(runId);
    const previous = await folder.invocation();
    if (previous.token === REFUSED) {
      throw new Refusal(
        'invalid_job',
        'This run never had a job. Mend what its error names, and upload the file again.',
      );
    }
    const request = digest(body);
    if (idempotencyKey) {
      const from = Number(await claim(this.host.store, [runId, idempotencyKey], body, String(previous.generation)));
      if (previous.generation > from) return { run_id: runId, generation: from + 1 };
    }
    if ((await this.state(runId)).status === 'running') {
      const latest = await folder.invocation();
      if (latest.token === resumeToken(latest.generation, request))
        return { run_id: runId, generation: latest.generation };
      throw new Refusal('run_in_progress', 'The run has not ended. Wait for it, or cancel it, and then resume.');
    }
    const base = body.job === undefined ? previous.job : parseRequestedJob(body.job);
    const job = await this.check(parseRequestedJob(amendJob(base, body)), previous.simulate);
    const invocation = await this.#begin(
      runId,
      { ...job, resume: 'always' },
      {
        token: resumeToken(previous.generation + 1, request),
        simulate: previous.simulate,
        retryFailed: body.retry_failed,
        keepSeed: body.job === undefined,
        checkSeed: { name: digest([request, idempotencyKey ?? null]), pauseAt },
      },
    );
    await this.queue.join(invocation);
    return { run_id: runId, generation: invocation.generation };
  }

  async #beginFirst(entry: Entry, job: Job, options: BeginOptions): Promise<Invocation> {
    const invocation = await this.#begin(entry.run_id, { ...job, resume: 'never' }, options).catch(async (error) => {
      if (error instanceof RunExistsError) return (await this.open(entry.run_id)).invocation();
      throw error;
    });
    await addEntry(this.host.store, entry);
    return invocation;
  }

  /** Racing deliveries may disagree about a file, so each acts on the invocation that won. */
  async #settleFirst(invocation: Invocation): Promise<void> {
    if (invocation.token !== REFUSED) return this.queue.join(invocation);
    await this.queue.withdraw(invocation, { code: 'invalid_job', message: invocation.driver as string });
  }

  #begin(runId: string, job: Job, options: BeginOptions): Promise<Invocation> {
    const { runtime, ceilings } = this.host;
    const limits = { maxRows: ceilings.max_rows, maxLanes: ceilings.max_lanes };
    return beginRun(this.#storeOf(runId), job, runtime, { runId, datasetName: runId, ...limits, ...options });
  }

  #storeOf(runId: string): Store {
    return this.host.store.child(runPrefix(runId));
  }
}

/** The same for racing copies of one request, so that they begin one generation. */
function resumeToken(generation: number, request: string): string {
  return `resume-${generation}-${request}`;
}
