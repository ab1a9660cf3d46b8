import { suggest } from '#base';
import type { Plugins } from '#columns';
import type { ProgressEvent } from '#run';
import { InvalidJobError, type OperatorInput, type ResumeMode, REVIEW_FIELDS, type ReviewInput } from '#schema';
import type { JobDefinition } from './define.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A job, a bare config, or the path or URL of either. Any object is checked when it runs; `defineJob` checks sooner. */
export type JobSource = JobDefinition | object | string | URL;

/** A list of providers, all of the operator's settings, or the path of a file that holds either. */
export type ProvidersSource = OperatorInput['providers'] | OperatorInput | string;

/** Plugins, or the paths of modules that export them. */
export type PluginsSource = Plugins | string | readonly (Plugins | string)[];

export interface FanmillOptions {
  /** By default those of Data Designer's home folder, or else its default providers. */
  providers?: ProvidersSource;
  plugins?: PluginsSource;
  /** Where keys are looked up. By default `process.env`. */
  env?: Environment;
}

/** Fields that replace the job's own. `seed` and `num_records` go to the first stage. */
export interface JobOverrides extends ReviewInput {
  /** A file, a glob, an `s3://` URL, or the rows themselves. */
  seed?: string | readonly object[];
  num_records?: number;
  seed_id_column?: string;
  capture_terminal_failures?: boolean;
  random_seed?: number;
  resume?: ResumeMode;
  /** Laid over the job's, field by field. */
  run_config?: JobDefinition['run_config'];
  budget?: JobDefinition['budget'];
  /** Short for that field of `run_config`: seconds, or text such as `10m`. */
  wait_for_provider?: number | string;
  /** An earlier run whose cells are taken wherever they still hold: a folder, an `s3://` prefix, or remotely its id or URL. */
  reuse_from?: string;
  /** With `reuse_from`, the columns to run again all the same. */
  refresh?: string[];
  /** Sends model calls through the providers' batch APIs. */
  batch_api?: boolean;
  /** False returns as `waiting`, and leaves batch jobs running for a resume to collect. */
  wait?: boolean;
}

export interface RunControls {
  /** Stops the run cleanly, so that it can be resumed. */
  signal?: AbortSignal;
  onProgress?: (progress: ProgressEvent) => void;
  /** Things worth telling the user, such as what was detected in a seed. */
  onNotice?: (message: string) => void;
}

export interface JobOptions extends JobOverrides, RunControls {
  /** Answer model calls from the built-in provider, which needs no key. */
  simulate?: boolean;
  /** `PROVIDER/MODEL`, such as `ollama/qwen3:8b`. Every chat alias of the job is pointed at it. */
  model?: string;
}

export interface ResumeOptions
  extends RunControls,
    ReviewInput,
    Pick<JobOverrides, 'num_records' | 'budget' | 'wait_for_provider' | 'wait'> {
  /** Run the failed rows again too. */
  retry_failed?: boolean;
  /** Called once the run has its id and place, before any model call. */
  onBegin?: (begun: { run_id: string; location: string }) => void;
}

export interface CreateOptions extends JobOptions, ResumeOptions {
  /** The run folder: a path or an `s3://` prefix. By default `<artifact_path>/<dataset_name>`. */
  out?: string;
  /** By default `artifacts`. */
  artifact_path?: string;
  /** By default `dataset`. */
  dataset_name?: string;
}

export interface DiffOptions {
  /** A JSON Lines, CSV or Parquet file to write every changed cell to, on disk or under `s3://`. */
  out?: string;
}

// biome-ignore format: a list of names
export const OVERRIDE_KEYS = [
  'seed', 'num_records', 'seed_id_column', 'capture_terminal_failures', 'random_seed', 'resume', 'run_config', 'budget',
  'wait_for_provider', 'batch_api', 'wait',
  'reuse_from', 'refresh',
  ...REVIEW_FIELDS,
] as const satisfies (keyof JobOverrides)[];
const CONTROL_KEYS = ['signal', 'onProgress', 'onNotice'];
export const JOB_KEYS = [...OVERRIDE_KEYS, ...CONTROL_KEYS, 'simulate', 'model'];
export const RESUME_KEYS = [
  ...CONTROL_KEYS,
  ...REVIEW_FIELDS,
  'num_records',
  'budget',
  'wait_for_provider',
  'wait',
  'retry_failed',
  'onBegin',
];
export const CREATE_KEYS = [...new Set([...JOB_KEYS, ...RESUME_KEYS, 'out', 'artifact_path', 'dataset_name'])];

/** A misspelt option would otherwise be a silent default, such as a paid run in place of a simulated one. */
export function checkOptions(options: object, known: readonly string[]): void {
  const problems = Object.keys(options)
    .filter((key) => !known.includes(key))
    .map((key) => ({ path: `options.${key}`, message: `is not a known option.${suggest(key, known)}` }));
  if (problems.length > 0) throw new InvalidJobError(problems);
}
