import { collect, type Row } from '#base';
import type { Validation } from '#run';
import {
  type Estimate,
  folderName,
  InvalidJobError,
  type Job,
  mapOverridePaths,
  parseWith,
  positiveInt,
} from '#schema';
import type { Backend, CallOptions, EndedRun } from '../backend.ts';
import { checkFolder, locate } from '../load/file.ts';
import { loadJob } from '../load/job.ts';
import { pointAtModel } from '../load/one-model.ts';
import {
  checkOptions,
  CREATE_KEYS,
  type CreateOptions,
  JOB_KEYS,
  type JobOptions,
  type JobSource,
  OVERRIDE_KEYS,
  RESUME_KEYS,
  type ResumeOptions,
} from '../options.ts';
import { project, type Projection } from '../projection.ts';

export interface Previewed extends EndedRun {
  records: Row[];
  projection: Projection | null;
}

/** What the SDK and the CLI share: it loads a job and hands it to a backend. A run returns whatever its status. */
export class Client {
  readonly #backend: Backend;
  readonly #onLoad: ((job: Job) => void) | undefined;

  constructor(backend: Backend, onLoad?: (job: Job) => void) {
    this.#backend = backend;
    this.#onLoad = onLoad;
  }

  async validate(source: JobSource, options: JobOptions): Promise<Validation> {
    checkOptions(options, JOB_KEYS);
    return this.#withJob(source, options, (job, call) => this.#backend.validate(job, call));
  }

  async checkModels(source: JobSource, options: JobOptions): Promise<string[]> {
    checkOptions(options, JOB_KEYS);
    return this.#withJob(source, options, (job, call) => this.#backend.checkModels(job, call));
  }

  async estimate(source: JobSource, options: JobOptions): Promise<Estimate> {
    checkOptions(options, JOB_KEYS);
    return this.#withJob(source, options, (job, call) => this.#backend.estimate(job, call));
  }

  async create(source: JobSource, options: CreateOptions): Promise<EndedRun> {
    checkOptions(options, CREATE_KEYS);
    const { out, artifact_path, dataset_name, retry_failed, onBegin } = options;
    parseWith(folderName.optional(), dataset_name, 'dataset_name');
    if (out === '') throw new InvalidJobError({ path: 'out', message: 'must not be empty' });
    if (out !== undefined && artifact_path !== undefined) {
      throw new InvalidJobError({
        path: 'out',
        message: 'is the run folder itself; give it or an artifact path, not both',
      });
    }
    checkFolder(out ?? artifact_path ?? '.');
    const request = { out, artifact_path, dataset_name, retry_failed, onBegin };
    return this.#withJob(source, options, (job, call) => this.#backend.create(job, { ...call, ...request }));
  }

  /** Here `num_records` is the size of the preview, and the job's own is what the projection is for. */
  async preview(source: JobSource, { num_records, ...options }: JobOptions): Promise<Previewed> {
    checkOptions(options, JOB_KEYS);
    const asked = parseWith(positiveInt.optional(), num_records, 'num_records');
    return this.#withJob(source, { ...options, resume: 'never' }, async (job, call) => {
      const { result, handle, projected_rows } = await this.#backend.preview(job, { ...call, rows: asked });
      const records = result.counts.produced > 0 ? (await collect(handle.rows())).flat() : [];
      return { result, handle, records, projection: project(job, result, projected_rows) };
    });
  }

  async resume(run: string, options: ResumeOptions): Promise<EndedRun> {
    checkOptions(options, RESUME_KEYS);
    const { retry_failed, onBegin, num_records, budget, wait_for_provider, wait } = options;
    const { targets, rerun_from } = options;
    const stage_output_overrides = mapOverridePaths(options.stage_output_overrides, (path) => locate(path, []));
    return this.#backend.resume(
      run,
      { ...callOptions(options), retry_failed, onBegin },
      { num_records, budget, wait_for_provider, wait, targets, rerun_from, stage_output_overrides },
    );
  }

  async #withJob<T>(
    source: JobSource,
    options: JobOptions,
    use: (job: Job, call: CallOptions) => Promise<T>,
  ): Promise<T> {
    const loaded = await loadJob(source, Object.fromEntries(OVERRIDE_KEYS.map((key) => [key, options[key]])));
    const { model } = options;
    if (model !== undefined) pointAtModel(loaded.job, model, (await this.#backend.defaultModels?.()) ?? []);
    this.#onLoad?.(loaded.job);
    for (const note of loaded.notes) options.onNotice?.(note);
    try {
      return await use(loaded.job, { ...callOptions(options), jobNotes: loaded.notes });
    } catch (error) {
      throw loaded.explain(error);
    }
  }
}

function callOptions({ simulate, signal, onProgress, onNotice }: JobOptions): CallOptions {
  return {
    simulate,
    signal,
    onEvent(event) {
      if (event.type === 'progress') onProgress?.(event);
      else if (event.type === 'notice') onNotice?.(event.message);
    },
  };
}
