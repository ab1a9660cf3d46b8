import { toPlain } from '#base';
import type { Plugins } from '#columns';
import type { Validation } from '#run';
import {
  type Diff,
  EarlyShutdownError,
  type Estimate,
  InvalidJobError,
  NoRecordsError,
  RetryExhaustedError,
  RunError,
  RunStoppedError,
} from '#schema';
import type { Backend, EndedRun } from '../backend.ts';
import { Client } from './client.ts';
import { localBackend } from '../local/backend.ts';
import {
  checkOptions,
  type CreateOptions,
  type DiffOptions,
  type Environment,
  type FanmillOptions,
  type JobOptions,
  type JobSource,
  type ResumeOptions,
} from '../options.ts';
import type { RemoteOptions } from '../remote/index.ts';
import { type Preview, type Run, runOf } from './run.ts';
import { Workflow, type WorkflowSettings } from './workflow.ts';

/** Runs jobs in this process or, from `Fanmill.remote`, on a deployment. */
export class Fanmill {
  readonly #options: FanmillOptions;
  #remote: { url: string; options: RemoteOptions } | null = null;

  constructor(options: FanmillOptions = {}) {
    checkOptions(options, ['providers', 'plugins', 'env']);
    this.#options = options;
  }

  /** The same interface on a deployment or `fanmill serve`, which brings its own providers and plugins. */
  static remote(url: string, options: RemoteOptions = {}): Fanmill {
    const fanmill = new Fanmill();
    fanmill.#remote = { url, options };
    return fanmill;
  }

  /** Runs a job to its end. It throws an `InvalidJobError` before anything is spent, or a `RunError` with the result. */
  async create(job: JobSource, options: CreateOptions = {}): Promise<Run> {
    return settle(await (await this.#client()).create(job, options), this.#options.env);
  }

  /** Runs a few rows in memory: `num_records` of them, 10 by default. It throws as `create` does. */
  async preview(job: JobSource, options: JobOptions = {}): Promise<Preview> {
    const previewed = await (await this.#client()).preview(job, options);
    const records = previewed.records.map((row) => toPlain(row));
    return { ...settle(previewed), records, projection: previewed.projection };
  }

  /** Checks a job and its seed without calling a model. It throws an `InvalidJobError` that lists every problem. */
  async validate(job: JobSource, options: JobOptions = {}): Promise<Validation> {
    return (await this.#client()).validate(job, options);
  }

  /** Counts the cells that `create` would run, says why, and prices them. It calls no model, and needs no key. */
  async estimate(job: JobSource, options: JobOptions = {}): Promise<Estimate> {
    return (await this.#client()).estimate(job, options);
  }

  /** What changed from one run to another, and why. It takes them as `open` does. */
  async diff(a: string, b: string, options: DiffOptions = {}): Promise<Diff> {
    checkOptions(options, ['out']);
    return (await this.#backend()).diff(a, b, options);
  }

  /** Sends one small request to each model that the job uses, and returns their aliases. */
  async checkModels(job: JobSource, options: JobOptions = {}): Promise<string[]> {
    return (await this.#client()).checkModels(job, options);
  }

  /** Opens a run of any status, by its folder or, remotely, its id or URL. */
  async open(run: string): Promise<Run> {
    const handle = await (await this.#backend()).open(run);
    return runOf({ handle, result: await handle.result() }, this.#options.env);
  }

  /** Goes on with a run, by the job and seed that it stored. It throws as `create` does. */
  async resume(run: string, options: ResumeOptions = {}): Promise<Run> {
    return settle(await (await this.#client()).resume(run, options), this.#options.env);
  }

  workflow(settings: WorkflowSettings = {}): Workflow {
    return new Workflow(settings, (plugins) => this.#withPlugins(plugins));
  }

  #withPlugins(plugins: Plugins): Fanmill {
    if (this.#remote) {
      const message = "can't be code on a remote run; register it among the deployment's plugins and give its name";
      if (plugins.callbacks) throw new InvalidJobError({ path: 'on_success', message });
      return this;
    }
    return new Fanmill({ ...this.#options, plugins: [this.#options.plugins ?? [], plugins].flat() });
  }

  async #backend(): Promise<Backend> {
    if (!this.#remote) return localBackend(this.#options);
    const { remoteBackend } = await import('../remote/index.ts');
    return remoteBackend(this.#remote.url, this.#remote.options);
  }

  async #client(): Promise<Client> {
    return new Client(await this.#backend());
  }
}

const ERRORS: Record<string, typeof RunError> = {
  no_records: NoRecordsError,
  retry_exhausted: RetryExhaustedError,
  early_shutdown: EarlyShutdownError,
};

/** Returns a run that has something to give, and throws for any other. */
export function settle(ended: EndedRun, env?: Environment): Run {
  const run = runOf(ended, env);
  const { status, counts, error } = run.result;
  if (status !== 'failed' && (status !== 'stopped' || counts.produced > 0 || error?.code === 'waiting')) return run;
  // A deployment reads the seed after it has accepted the run.
  if (error?.code === 'invalid_job') throw new InvalidJobError({ path: '', message: error.message });
  const Failure = ERRORS[error?.code ?? ''] ?? (status === 'stopped' ? RunStoppedError : RunError);
  throw new Failure(run.result, run.location, () => run.unresolved(), run.explain);
}
