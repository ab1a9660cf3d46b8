import type { Clock, Field, PlainValue, Row } from '#base';
import type { Plugins } from '#columns';
import type { SharedLimits, StreamTransport, Transport } from '#models';
import type {
  AccountEntry,
  ExplainQuery,
  Explanation,
  FailureKind,
  FilteredRow,
  Job,
  Operator,
  Result,
  RunErrorInfo,
  Score,
  ScoreRequest,
  TerminalFailure,
  UnresolvedSlot,
  Usage,
  Warning,
} from '#schema';
import type { Store } from '#store';

/** Everything that a step takes from the place where it runs. */
export interface Runtime {
  operator: Operator;
  plugins: Plugins;
  /** Where keys are looked up. */
  env: Readonly<Record<string, string | undefined>>;
  clock: Clock;
  /** Opens a folder or `s3://` prefix that a seed or the operator names. */
  openStore(location: string): Store;
  /** Reads an image that a seed's cell names and that is not beside the seed. Leave it out where jobs are not trusted. */
  readLocalImage?(path: string): Promise<Uint8Array | null>;
  /** Makes a short name that no other process makes. Random by default. */
  uniqueName?: () => string;
  /** A module that calls `serveBatches`. With it, a local run may use worker threads, which open its store by location. */
  threadEntry?: URL | undefined;
  /** Where other runs draw on the same providers. */
  sharedLimits?: SharedLimits;
  /** Stands in for the network, below retries and admission. */
  transport?: Transport;
  /** The same for the routes of batch APIs. */
  batchTransport?: StreamTransport;
  /** Where a preview keeps what it reads of an earlier run, which may not fit in memory. */
  scratch?: Store;
  /** When this process will be cut off, in the clock's time. A step that can't finish by then asks to be called again. */
  deadline?: number;
  /** What the loader of the job had to guess, for the result's warnings. */
  jobNotes?: string[] | undefined;
  onEvent?(event: RunEvent): void;
}

/** Events hold counts and names from the config, never cells or keys. */
export type RunEvent =
  | { type: 'notice'; message: string }
  | ProgressEvent
  | {
      type: 'batch';
      round: string;
      batch: number;
      /** False when it ran out of time and will go on in another call. */
      committed: boolean;
      /** What this call did, so that events add up. */
      rows_finished: number;
      failures: Partial<Record<FailureKind, number>>;
      usage: Usage;
    };

/** From the local driver, a few times a second. */
export interface ProgressEvent {
  type: 'progress';
  /** Null for a plain job. */
  stage: string | null;
  /** From 1, under `retry_until` or `record_selection`; else null. */
  attempt: number | null;
  /** Rows of this stage or attempt: in all, ended so far, and failed among those. */
  total: number;
  done: number;
  failed: number;
  /** Of the whole run so far. */
  usage: Usage;
}

/** A check that has not ended by `pauseAt` throws `checking_seed`, and goes on when it is asked for under the same name. */
export interface SeedCheck {
  name: string;
  pauseAt: number;
}

export interface BeginOptions {
  /** For a new run. By default one is made up. */
  runId?: string;
  /** `metadata.json`'s `dataset_name`. */
  datasetName?: string;
  simulate?: boolean;
  /** Implies a resume. */
  retryFailed?: boolean;
  /** On a resume, use the seed's stored snapshot and don't read its source again. */
  keepSeed?: boolean;
  /** On a resume, refuse a changed seed here, and not first in the plan. */
  checkSeed?: SeedCheck;
  /** Batches run in separate processes, at most this many at once, and each gets a share of the limits. */
  maxLanes?: number;
  /** Ceilings on what only the plan can know. A stage over `maxRows` fails the run as `invalid_job`. */
  maxRows?: number;
  /** Beginning again with the latest invocation's token returns that invocation, so a repeated request is harmless. */
  token?: string;
  /** The driver's own note, such as the name of an execution. */
  driver?: PlainValue;
}

/** One go at a run: the first, a resume or a retry of failed rows. Generations count from 1. */
export interface Invocation {
  run_id: string;
  generation: number;
  started_at: string;
  token: string;
  simulate: boolean;
  driver: PlainValue;
  job: Job;
}

/** One batch of a round, as the round's item list gives it. */
export interface BatchItem {
  /** Its place in the list. */
  ordinal: number;
}

export type PlanOutcome =
  | { next: 'plan' | 'done' }
  /** A provider is at work on batch jobs. The plan is to be called again after this long. */
  | { next: 'wait'; seconds: number }
  | {
      next: 'map';
      round: string;
      /** The key, in the run's store, of a JSON array of `BatchItem`. It may be empty. */
      items: string;
      batches: number;
      /** How many batches to run at once; at least 1. */
      lanes: number;
    };

/**
 * The steps of one generation. Each is idempotent, and may be repeated or overlap with itself after any crash.
 * `next` names the step to call next; a step that names itself ran out of time and will go on from where it was.
 * Faults of the job or run end in a result, and `done`. A step throws only what is worth another try, such as a
 * `StoreError`. A batch that throws on every try is simply left out: reduce finds it.
 */
export interface Steps {
  plan(): Promise<PlanOutcome>;
  batch(round: string, item: BatchItem): Promise<{ next: 'batch' | 'done' }>;
  reduce(round: string): Promise<{ next: 'plan' | 'reduce' | 'done' }>;
  /** Ends the generation when its driver can't: closes the open round and writes a result. Does nothing if it has ended. */
  abandon(error: RunErrorInfo): Promise<void>;
  close(): Promise<void>;
}

export interface ColumnOutline {
  name: string;
  column_type: string;
  /** Its own name, then its side effects. */
  outputs: string[];
  /** The columns that it waits for, seed columns included. */
  inputs: string[];
  drop: boolean;
}

export interface StageOutline {
  name: string;
  seed_columns: string[];
  columns: ColumnOutline[];
  /** The schema of its selected output. */
  fields: Field[];
  model_aliases: string[];
  /** Null when it depends on what an earlier stage produces, or when the seed was not read. */
  num_records: number | null;
}

export interface Validation {
  stages: StageOutline[];
  warnings: Warning[];
}

export interface RunFile {
  /** In the run's store. */
  key: string;
  size: number;
}

/** A run as its folder tells it, finished or not. Nothing here calls a model. */
export interface RunFolder {
  readonly store: Store;
  /** The latest invocation, which may not have been checked by the plan yet. */
  invocation(): Promise<Invocation>;
  /**
   * The latest invocation's result, with `terminal_failures` null. Until it ends, the status is `running` with the
   * counts so far; if its process is known to be dead, `stopped` as `interrupted`.
   */
  result(): Promise<Result>;
  /** Empty until the plan has checked the job. */
  outline(): Promise<StageOutline[]>;
  /** The schema of `rows`. */
  fields(stage?: string, processor?: string): Promise<Field[]>;
  /** The run's data set, one stage's output or a `schema_transform`'s table, in order and in pages. Only committed rows appear. */
  rows(stage?: string, processor?: string): AsyncIterable<Row[]>;
  /** The Parquet files of `rows`, in order, for download links. A file's `next`, as `from`, gives those after it. */
  parts(stage?: string, from?: number, processor?: string): AsyncIterable<RunFile & { next: number }>;
  seedFields(): Promise<Field[]>;
  /** The seed's records, and then the fate of each row of each stage up to this one. */
  account(stage?: string, from?: AccountEntry['place']): AsyncIterable<AccountEntry>;
  /** The failures of the whole run in order, or only those of the latest invocation. */
  failures(scope?: 'run' | 'invocation'): AsyncIterable<TerminalFailure>;
  unresolved(): AsyncIterable<UnresolvedSlot>;
  /** The rows that were removed on purpose, in order of stage. */
  filtered(): AsyncIterable<FilteredRow>;
  /** What became of one record. Throws an `InvalidJobError` if the run has no such record or row. */
  explain(query: ExplainQuery): Promise<Explanation>;
  /** Holds the rows against labels. A run that has ended keeps the score for its report, until it is resumed. */
  score(request: ScoreRequest): Promise<Score>;
  savedScore(): Promise<Score | null>;
  /** What `metadata.json` holds, the profile included. Null until it has been written. */
  metadata(stage?: string): Promise<Record<string, PlainValue> | null>;
  /** Everything outside `_work/`, in key order. */
  files(after?: string): AsyncIterable<RunFile>;
  /** Asks the latest invocation to stop, and to cancel its batch jobs. False if it has already ended. */
  cancel(options?: { leaveJobs?: boolean }): Promise<boolean>;
  /** For a run that has ended: has its next resume cancel the batch jobs that it left. False if it left none. */
  cancelJobsOnResume(): Promise<boolean>;
}

export interface LocalOptions extends Omit<BeginOptions, 'maxLanes'> {
  /** Stops the run cleanly, as `cancelled`. */
  signal?: AbortSignal;
  /** The HTTP API reads this run. */
  isServed?: boolean;
  /** Called once the run has its folder and id, before any model call. */
  onBegin?(begun: { run_id: string; store: Store }): void;
}

export interface LocalRun {
  /** `terminal_failures` is filled in when capture is on. */
  result: Result;
  /** In a sibling of the given store when `if_possible` met a mismatch; in memory for a preview. */
  folder: RunFolder;
}
