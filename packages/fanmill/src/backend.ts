import type { Amendments, RunEvent, RunFolder, Validation } from '#run';
import type { Diff, Estimate, Job, ModelConfig, Result } from '#schema';
import { type DiffOptions, type ResumeOptions } from './options.ts';

type Listed = 'rows' | 'failures' | 'unresolved' | 'filtered';
type Described = 'result' | 'outline' | 'fields' | 'metadata' | 'explain';

/** A run wherever it lies, finished or not. A local one also gives its `store`. */
export interface RunHandle extends Pick<RunFolder, Listed | Described | 'score' | 'savedScore' | 'cancel'> {
  /** What `Backend.open` takes: a folder, an `s3://` prefix or the run's URL. Null for a preview. */
  readonly location: string | null;
  readonly store?: RunFolder['store'];
  /** The job's `seed_id_column`. */
  idColumn(): Promise<string | null>;
  /** What only the run itself can tell, and no copy of its output. */
  readonly details?: Pick<RunFolder, 'fields' | 'rows' | 'seedFields' | 'account'>;
  /** Everything outside `_work/`. */
  files(): AsyncIterable<RunFile>;
}

export interface RunFile {
  /** Inside the run folder. */
  path: string;
  size: number;
  read(): Promise<Uint8Array>;
}

export interface CallOptions {
  /** Answer model calls from the built-in provider, which needs no key. */
  simulate?: boolean;
  /** Stops a run cleanly: the call still returns, with status `stopped`. */
  signal?: AbortSignal;
  onEvent?: (event: RunEvent) => void;
  /** What the loader of the job had to guess. */
  jobNotes?: string[];
}

export interface ResumeRequest extends CallOptions, Pick<ResumeOptions, 'retry_failed' | 'onBegin'> {}

export interface CreateRequest extends ResumeRequest {
  /** The run folder, a path or `s3://` prefix. A remote run is downloaded there; without it, nothing is. */
  out?: string;
  /** Without `out`, a local run's folder is `<artifact_path>/<dataset_name>`. */
  artifact_path?: string;
  dataset_name?: string;
}

export interface PreviewRequest extends CallOptions {
  /** By default 10, or the whole run if that is smaller. */
  rows: number | undefined;
}

export interface EndedRun {
  /** Of any status but `running`, with `terminal_failures` filled in when capture is on. */
  result: Result;
  handle: RunHandle;
}

export interface EndedPreview extends EndedRun {
  /** The rows that `create` would request in the first stage, if that is known. */
  projected_rows: number | null;
}

/**
 * Where runs happen: in this process, or on a deployment. Jobs arrive checked, with their configs inline and
 * their local paths absolute. A bad job, or an option that can't be honoured there, is an `InvalidJobError`; a run
 * that began returns whatever its status.
 */
export interface Backend {
  validate(job: Job, options: CallOptions): Promise<Validation>;
  /** The aliases of a config that has none of its own. A deployment does not tell its own. */
  defaultModels?(): Promise<ModelConfig[]>;
  /** Returns the aliases that were checked. */
  checkModels(job: Job, options: CallOptions): Promise<string[]>;
  estimate(job: Job, options: CallOptions): Promise<Estimate>;
  create(job: Job, request: CreateRequest): Promise<EndedRun>;
  preview(job: Job, request: PreviewRequest): Promise<EndedPreview>;
  /** Goes on with a run, by the job that it stored. */
  resume(run: string, request: ResumeRequest, amendments: Amendments): Promise<EndedRun>;
  /** Takes a location, or remotely also a run's id. Throws `RunNotFoundError`. */
  open(run: string): Promise<RunHandle>;
  /** Takes two runs as `open` does. */
  diff(a: string, b: string, options: DiffOptions): Promise<Diff>;
}
