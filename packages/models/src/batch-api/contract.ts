import type { Random } from '#base';
import type { CellError, Halt, ModelUsage } from '#schema';
import type { Fault, ModelReply, ModelRequest } from '../contract.ts';

/** One request, ready to go into a provider job. */
export interface Line {
  /** Lines of one group may share a job. It is safe as part of a key. */
  group: string;
  route: string;
  /** JSON, on one line. */
  body: string;
  /** Its texts to embed, which a job has its own limit on. */
  inputs: number;
  hasNativeSchema: boolean;
  /** The most that it can use. */
  most: { tokens: number; cost: number };
}

/** The lines of a provider job. They are read from the store as they are sent, and may be read again. */
export interface Cargo {
  /** Unique to this sending. Every line's id begins with it. */
  key: string;
  route: string;
  count: number;
  /** The sum of `BatchApi.bytesOf` over its lines. */
  bytes: number;
  lines(): AsyncIterable<{ id: string; body: string }>;
}

export interface JobStatus {
  hasEnded: boolean;
  /** Lines that it has finished so far, where the provider says. */
  finished: number;
  /** Why the job ran no line at all. */
  refusal?: Refusal;
}

export interface Refusal {
  /** `full` is a queue with no room for it at present. */
  fault: Fault | 'full';
  /** The lines that the provider blames, from 0. */
  lines: number[];
}

/** What became of one line. With neither `reply` nor `fault` it was never run: it expired, or was cancelled. */
export interface LineResult {
  id: string;
  reply?: ModelReply;
  fault?: Fault;
  usage?: Partial<ModelUsage>;
}

/** One model's way through its provider's batch API. A request that fails throws a `BatchApiError`. */
export interface BatchApi {
  /** Of one job. */
  readonly limits: { lines: number; bytes: number; inputs: number };
  bytesOf(id: string, route: string, body: string): number;
  /** What can be sent ahead without starting anything. Gives the id of the file that it leaves, if any. */
  upload(cargo: Cargo, abort: AbortSignal): Promise<string | null>;
  /** Starts the job, and gives its id. It is not idempotent. */
  create(cargo: Cargo, file: string | null, abort: AbortSignal): Promise<string>;
  /** Looks for a job whose creation was never confirmed. `unsure` means that one is running which may be it. */
  find(sought: Sought, abort: AbortSignal): Promise<{ id: string } | 'absent' | 'unsure'>;
  status(id: string, abort: AbortSignal): Promise<JobStatus>;
  /** In any order. A line may be missing, or come twice. */
  results(id: string, route: string, abort: AbortSignal): AsyncIterable<LineResult>;
  cancel(id: string, abort: AbortSignal): Promise<void>;
  /** Deletes what a job, or an upload alone, has left at the provider. */
  remove(left: { id: string | null; file: string | null }, abort: AbortSignal): Promise<void>;
  /** Why the run stops, if this fault is not going to pass. */
  haltFor(fault: Fault, requests: number): Halt;
}

export interface Sought {
  key: string;
  count: number;
  /** It was not sent before this time. */
  sentAt: number;
  /** Jobs that are known to be others. */
  known: readonly string[];
}

/** The batch APIs of one stage's models. */
export interface BatchGateway {
  /** Null for a call that is to be made directly. */
  lineFor(alias: string, request: ModelRequest, random: Random): Promise<Line | null>;
  /** The error that loses a row whose line has failed with these faults. Null while it should be sent again. */
  errorAfter(faults: readonly Fault[]): CellError | null;
  apiOf(alias: string): Promise<BatchApi>;
  close(): Promise<void>;
}
