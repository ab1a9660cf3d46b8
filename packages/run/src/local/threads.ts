/** Spreads batches that only compute over worker threads. A thread calls the same step as a Lambda does. */
import { availableParallelism } from 'node:os';
import { type MessagePort, Worker } from 'node:worker_threads';
import { messageOf, once } from '#base';
import { type RunErrorInfo, StoreError } from '#schema';
import type { Store } from '#store';
import { loadContext, type RunContext } from '../context/context.ts';
import type { Runtime } from '../contract.ts';
import type { RoundContext } from '../rounds/kind.ts';
import { stepsOf } from '../steps/steps.ts';

/** A thread has to load and warm up the engine again, which fewer rows don't repay. */
const ROWS_PER_THREAD = 100_000;
const DEFAULT_THREADS = 4;
/** One batch computes while another waits for the store. */
export const LANES_PER_THREAD = 2;

export interface ThreadData {
  location: string;
  generation: number;
  round: string;
  personas: string | null;
}

interface Reply {
  ordinal: number;
  done: number;
  failed: number;
  halt: RunErrorInfo | null;
  error?: { message: string; isStoreError: boolean };
}

/** Starts the threads that are worth having beside this one: none where a model, a server or a plugin takes part. */
export function startThreads({ context, open, round, view: { stage } }: RoundContext): BatchThread[] {
  const { runtime, job, store, generation } = context;
  if (!runtime.threadEntry) return [];
  const { columns, processors, profilers } = stage.config;
  const onlyComputes =
    columns.every(({ column_type }) => ['sampler', 'expression', 'seed-dataset'].includes(column_type)) &&
    [...processors, ...stage.output_processors].every(({ processor_type }) => processor_type !== 'custom') &&
    profilers.length === 0 &&
    stage.on_success === null;
  const { non_inference_max_parallel_workers: asked, max_concurrent_row_groups: lanes = Infinity } = job.run_config;
  const worthwhile = Math.floor((open.batches * round.batch_size) / ROWS_PER_THREAD);
  const most = Math.min(asked ?? DEFAULT_THREADS, availableParallelism(), Math.floor(lanes / LANES_PER_THREAD));
  const threads = Math.min(most, worthwhile);
  const data = { location: store.location, generation, round: open.round, personas: runtime.operator.personas };
  const entry = runtime.threadEntry;
  return Array.from({ length: onlyComputes ? threads - 1 : 0 }, () => new BatchThread(context, entry, data));
}

export class BatchThread {
  readonly #worker: Worker;
  readonly #waiting = new Map<number, { resolve: () => void; reject: (error: Error) => void }>();
  #broken: Error | undefined;

  constructor({ progress, control }: Pick<RunContext, 'progress' | 'control'>, entry: URL, data: ThreadData) {
    this.#worker = new Worker(entry, { workerData: data });
    this.#worker.on('message', ({ ordinal, done, failed, halt, error }: Reply) => {
      progress.done += done;
      progress.failed += failed;
      if (halt) control.raise(halt);
      const waiting = this.#waiting.get(ordinal);
      this.#waiting.delete(ordinal);
      if (error) waiting?.reject(new (error.isStoreError ? StoreError : Error)(error.message));
      else waiting?.resolve();
    });
    const breakDown = (error: Error): void => {
      this.#broken ??= error;
      for (const { reject } of this.#waiting.values()) reject(this.#broken);
    };
    this.#worker.on('error', breakDown).on('exit', () => breakDown(new Error('A worker thread ended.')));
  }

  batch(ordinal: number): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#broken) return reject(this.#broken);
      this.#waiting.set(ordinal, { resolve, reject });
      this.#worker.postMessage(ordinal);
    });
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}

/** The other end, for the module that `Runtime.threadEntry` names. */
export function serveBatches(port: MessagePort, data: ThreadData, store: Store, runtime: Runtime): void {
  const { generation, round } = data;
  let context: RunContext | undefined;
  const steps = stepsOf(once(async () => (context = await loadContext(store, runtime, generation))));
  const answer = (ordinal: number, error?: Reply['error']): void => {
    const { done, failed } = context?.progress ?? { done: 0, failed: 0 };
    context?.progress.reset();
    port.postMessage({ ordinal, done, failed, halt: context?.control.halt ?? null, error } satisfies Reply);
  };
  port.on('message', (ordinal: number) => {
    steps.batch(round, { ordinal }).then(
      () => answer(ordinal),
      (error: unknown) => answer(ordinal, { message: messageOf(error), isStoreError: error instanceof StoreError }),
    );
  });
}
