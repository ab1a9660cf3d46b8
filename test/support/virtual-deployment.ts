import { forEachParallel, randomAt, range, sleep } from '#base';
import type { Transport } from '#models';
import { openSteps, type Runtime, type Steps } from '#run';
import { type OperatorInput, operatorSchema } from '#schema';
import { type Execution, executionName, type ExecutionState, fitToQuota, Service, sharesOf } from '#service';
import { MemoryStore, type Store } from '#store';
import { INPUT_TOKENS, Provider, shareOf } from '../../bench/fan-out/provider.ts';
import { STEP_TIMEOUT_SECONDS, stateMachine } from '../../infra/state-machine.ts';
import { VirtualClock } from './virtual-clock.ts';

const THROTTLED = 'Lambda.TooManyRequestsException';
const START_MS = 200;
const ENDED = { code: 'step_failed', message: 'The execution ended without a result.' } as const;
const { States } = JSON.parse(
  JSON.stringify(stateMachine({ partition: '', bucket: '', plan: '', batch: '', reduce: '' })),
);

class Throttled extends Error {}

interface Options {
  operator: OperatorInput;
  transport: Transport;
  plugins?: Runtime['plugins'];
  /** The functions that the account may run at once. */
  quota?: number;
  /** What the service is told of that. It is more when others in the account have taken some. */
  toldQuota?: number;
  max_lanes?: number;
  clock?: VirtualClock;
}

/** The real service and steps over one store in memory, on a virtual clock, in an account with a quota of functions. */
export class VirtualDeployment {
  readonly clock: VirtualClock;
  readonly store = new MemoryStore('bucket');
  readonly seen = { throttles: 0, gaveUpTries: 0, peakFunctions: 0, reads: 0 };
  /** Awaited before each call of a step. */
  beforeStep: (step: string, ordinal?: number) => Promise<void> | void = () => {};
  readonly #options: Options;
  readonly #executions = new Map<string, ExecutionState>();
  readonly #running: Promise<unknown>[] = [];
  readonly #random = randomAt([1, 1], 0);
  #functions = 0;
  #names = 0;

  constructor(options: Options) {
    this.#options = options;
    this.clock = options.clock ?? new VirtualClock();
  }

  /** As the gateway does, answers 503 when no function is free. `seen.reads` counts the store's reads for it. */
  async request(
    method: string,
    path: string,
    body?: unknown,
  ): Promise<{ status: number; body: ReturnType<typeof JSON.parse> }> {
    try {
      const init = { method, body: body && JSON.stringify(body) };
      const reply = await this.#inFunction(async () =>
        this.#service(this.#counted(this.store)).app.request(path, init),
      );
      return { status: reply.status, body: await reply.json() };
    } catch (error) {
      if (error instanceof Throttled) return { status: 503, body: null };
      throw error;
    }
  }

  /** Resolves when no execution is running. */
  async settled(): Promise<void> {
    while (this.#running.length > 0) await Promise.all(this.#running.splice(0));
  }

  #service(store: Store): Service {
    const { quota = 1_000, toldQuota = quota, max_lanes = 20 } = this.#options;
    return new Service({
      store,
      runtime: this.#runtime(),
      driver: {
        start: async (execution) => {
          if (this.#executions.has(executionName(execution))) return;
          this.#executions.set(executionName(execution), 'running');
          this.#running.push(this.#execute(execution));
        },
        state: async (execution) => this.#executions.get(executionName(execution)) ?? 'absent',
      },
      links: { download: async (key) => key, upload: async (key) => key },
      ceilings: fitToQuota({ max_rows: 1_000_000, max_runs: 5, max_lanes }, toldQuota),
      seedPrefixes: ['seeds'],
      timeLimitMs: 27_000,
      report(error) {
        throw error;
      },
    });
  }

  /** The path of the state machine. What a throttle leads to is read from its definition. */
  async #execute(execution: Execution): Promise<void> {
    const { Batch } = States.Batches.ItemProcessor.States;
    const call = <T>(name: string, state, work: (steps: Steps) => Promise<T>, ordinal?: number) =>
      this.#retrying(state, async () => {
        await this.beforeStep(name, ordinal);
        return this.#step(execution, work);
      });
    for (let next = 'plan'; next !== 'done'; ) {
      const planned = await call('plan', States.Plan, (steps) => steps.plan());
      next = planned?.next ?? 'done';
      if (planned?.next !== 'map') continue;
      await forEachParallel(range(0, planned.batches), planned.lanes, async (ordinal) => {
        while (
          (await call('batch', Batch, (steps) => steps.batch(planned.round, { ordinal }), ordinal))?.next === 'batch'
        );
      });
      while ((await call('reduce', States.Reduce, (steps) => steps.reduce(planned.round)))?.next === 'reduce');
    }
    this.#executions.set(executionName(execution), { ended: ENDED });
    await this.#service(this.store).executionEnded(execution, ENDED);
  }

  /** Null if the state gives up. */
  async #retrying<T>({ Retry, Catch }, work: () => Promise<T>): Promise<T | null> {
    const isForThrottles = ({ ErrorEquals }) => ErrorEquals.includes(THROTTLED);
    const { MaxAttempts, IntervalSeconds, BackoffRate, MaxDelaySeconds } = Retry.find(isForThrottles);
    do {
      for (let attempt = 0; attempt <= MaxAttempts; attempt++) {
        try {
          return await work();
        } catch (error) {
          if (!(error instanceof Throttled)) throw error;
          await sleep(
            this.clock,
            this.#random() * 1000 * Math.min(MaxDelaySeconds, IntervalSeconds * BackoffRate ** attempt),
          );
        }
      }
      this.seen.gaveUpTries++;
    } while (Catch.some(isForThrottles));
    return null;
  }

  #step<T>({ run_id, generation }: Execution, work: (steps: Steps) => Promise<T>): Promise<T> {
    return this.#inFunction(async () => {
      await sleep(this.clock, START_MS);
      const deadline = this.clock.now() + STEP_TIMEOUT_SECONDS * 1000;
      const runtime = { ...this.#runtime(), deadline, sharedLimits: sharesOf(this.store, this.clock, run_id) };
      const steps = openSteps(this.store.child(`runs/${run_id}`), runtime, generation);
      return work(steps).finally(() => steps.close());
    });
  }

  async #inFunction<T>(work: () => Promise<T>): Promise<T> {
    if (this.#functions >= (this.#options.quota ?? 1_000)) {
      this.seen.throttles++;
      throw new Throttled();
    }
    this.seen.peakFunctions = Math.max(this.seen.peakFunctions, ++this.#functions);
    return work().finally(() => this.#functions--);
  }

  #runtime(): Runtime {
    const { operator, transport, plugins = {} } = this.#options;
    return {
      operator: operatorSchema.parse(operator),
      plugins,
      env: {},
      clock: this.clock,
      openStore: (location) => this.store.child(location.slice(location.indexOf('seeds'))),
      uniqueName: () => String(this.#names++).padStart(10, '0'),
      transport,
    };
  }

  /** A listing is one read for each 1,000 keys, as on S3. */
  #counted(store: Store): Store {
    const { seen } = this;
    async function* list(...args: Parameters<Store['list']>) {
      let keys = 0;
      seen.reads++;
      for await (const object of store.list(...args)) {
        if (++keys % 1_000 === 0) seen.reads++;
        yield object;
      }
    }
    return new Proxy(store, {
      get: (target, name: 'get') => {
        if (name === 'list') return list;
        if (name === 'child') return (prefix: string) => this.#counted(target.child(prefix));
        if (typeof target[name] !== 'function') return target[name];
        return (...args: [string]) => {
          if (['get', 'stat', 'stream'].includes(name)) seen.reads++;
          return target[name](...args);
        };
      },
    });
  }
}

export const operatorWith = (limits = {}) => ({
  providers: [{ name: 'p', endpoint: 'http://127.0.0.1:9', ...limits }],
});

export interface Writing {
  rows: number;
  parallel: number;
  /** When it is started. */
  minute?: number;
  prompt?: string;
  run_config?: object;
}

/** A job of one model call for each row, with no `max_tokens`. */
export function writing({ rows, parallel, prompt = 'Write.', run_config = {} }: Writing) {
  const model_configs = [
    { alias: 'a', model: 'm', provider: 'p', inference_parameters: { max_parallel_requests: parallel } },
  ];
  const columns = [{ name: 'text', column_type: 'llm-text', model_alias: 'a', prompt }];
  return { config: { model_configs, columns }, num_records: rows, random_seed: 1, run_config };
}

/**
 * Runs jobs on one provider, which refuses what passes its limits. Gives the minute at which each ended, and as shares
 * of the limit the most that was asked in any minute and the mean from the first start to the last end.
 */
export async function runTogether(
  limits: { requests_per_minute?: number; tokens_per_minute?: number },
  jobs: Writing[],
) {
  const clock = new VirtualClock();
  const capacity = {
    slots: Infinity,
    requests: limits.requests_per_minute ?? Infinity,
    tokens: limits.tokens_per_minute ?? Infinity,
  };
  const provider = new Provider(clock, capacity);
  const deployment = new VirtualDeployment({ clock, operator: operatorWith(limits), transport: provider.transport });
  const began = clock.now();
  const prompt = 'word'.repeat(limits.tokens_per_minute ? INPUT_TOKENS : 1);
  const endOf = async (job: Writing) => {
    await sleep(clock, (job.minute ?? 0) * 60_000);
    const { run_id } = (await deployment.request('POST', '/runs', writing({ prompt, ...job }))).body;
    return async () => {
      const { status, ended_at } = (await deployment.request('GET', `/runs/${run_id}`)).body;
      if (status !== 'succeeded') throw new Error(`A run ended as ${status}.`);
      return (Date.parse(ended_at) - began) / 60_000;
    };
  };
  const readers = await clock.run(Promise.all(jobs.map(endOf)));
  await clock.run(deployment.settled());
  const ends = await clock.run(Promise.all(readers.map((read) => read())));
  return { peak: shareOf(provider.peak, capacity), used: shareOf(provider.total, capacity) / Math.max(...ends), ends };
}
