import type { Runtime } from '#run';
import type { Budget, RunErrorInfo } from '#schema';
import type { Store } from '#store';

/** One generation of a run, as a driver knows it. */
export interface Execution {
  run_id: string;
  generation: number;
}

/** `absent` was never started. One that has ended gives the reason to record if it left no result. */
export type ExecutionState = 'absent' | 'running' | { ended: RunErrorInfo };

/** What calls a run's steps in order: a state machine, or this process. */
export interface Driver {
  /** Starting an execution a second time does nothing. */
  start(execution: Execution): Promise<void>;
  state(execution: Execution): Promise<ExecutionState>;
}

/** What S3 writes or copies in one request. */
export const MOST_UPLOAD_BYTES = 5 * 2 ** 30;

/** Makes URLs that need no credentials, for keys of the host's store. */
export interface Links {
  download(key: string, seconds: number): Promise<string>;
  upload(key: string, seconds: number): Promise<string>;
}

export interface Ceilings {
  /** Rows in one stage of a run. */
  max_rows: number;
  /** Runs at once. Later ones wait their turn. */
  max_runs: number;
  /** Model requests in flight for one run, over all of its models. */
  max_parallel_requests?: number;
  /** Batches at once for one run, where each has a process of its own. */
  max_lanes?: number;
  /** The most that one run may spend, and the budget of a job that sets none. */
  budget?: Partial<Budget> | null;
}

/** All that the service takes from the place where it runs. */
export interface Host {
  /** Holds `runs/`, `uploads/`, `inbox/` and the service's own records under `control/`. */
  store: Store;
  runtime: Runtime;
  /** Renews the runtime's plugins, where they can die. */
  revivePlugins?(): Promise<void>;
  driver: Driver;
  links: Links;
  ceilings: Ceilings;
  /** The folders or `s3://` prefixes that jobs may read seeds from, besides `uploads/`. */
  seedPrefixes: readonly string[];
  /** How long a request may work before it must answer. */
  timeLimitMs: number;
  /** Hears of faults that no caller is told the details of. */
  report(error: unknown): void;
}
