import { collect, forEachParallel, range, sleep, toPlain } from '#base';
import type { Plugins } from '#columns';
import type { Fault, Transport } from '#models';
import {
  type BeginOptions,
  beginRun,
  type LocalOptions,
  openRun,
  openSteps,
  runLocally,
  type Runtime,
  type Steps,
} from '#run';
import { operatorSchema, parseJob } from '#schema';
import { MemoryStore, type Store } from '#store';
import { VirtualClock } from './virtual-clock.ts';

export const REJECTED: Fault = { kind: 'rejected', detail: 'HTTP 400' };

export interface Call {
  prompt: string;
  /** The number after `#` in the prompt. Null for a health check or probe. */
  row: number | null;
  /** How many earlier requests had the same prompt. */
  repeat: number;
  sentAt: number;
  /** How long it had been open when the run gave up on it. */
  abandonedAfterMs?: number;
}

/** Nothing means an echo of the prompt, of 100 tokens, after 50 ms. */
export type Script = (call: Call) => { fault?: Fault; delayMs?: number; noUsage?: boolean } | false | undefined | void;

const LIFETIME_MS = 900_000;
export const PRICES = { m: { input_usd_per_million_tokens: 100, output_usd_per_million_tokens: 100 } };
const OPERATOR = operatorSchema.parse({
  providers: [{ name: 'local', endpoint: 'http://127.0.0.1:9', models: PRICES }],
});

export function seedRows(count: number) {
  return Array.from(range(0, count), (n) => ({ id: `r${n}`, n }));
}

export function textColumn(name: string, prompt = `${name} #{{ n }}`) {
  return { name, column_type: 'llm-text', model_alias: 'a', prompt };
}

export interface JobShape {
  rows: number;
  columns?: object[];
  parallel?: number;
  parameters?: object;
  /** More fields of `seed_config`. */
  sampling?: object;
  [field: string]: unknown;
}

/** A job over `seedRows`, by default with the one model column `text`. */
export function jobOf({ rows, columns = [textColumn('text')], parallel = 4, parameters, sampling, ...rest }: JobShape) {
  const inference_parameters = { max_parallel_requests: parallel, ...parameters };
  return {
    seed_id_column: 'id',
    random_seed: 1,
    config: {
      seed_config: { source: { seed_type: 'df', df: seedRows(rows) }, ...sampling },
      model_configs: [{ alias: 'a', model: 'm', provider: 'local', inference_parameters }],
      columns,
    },
    ...rest,
  };
}

/** One run folder in memory, with a scripted model, on a virtual clock. */
export class VirtualRun {
  readonly clock = new VirtualClock();
  readonly requests: Call[] = [];
  store: Store = new MemoryStore('run');
  plugins: Plugins = {};
  script: Script;
  /** In `spread`, a batch that throws is left for reduce to find, as after the state machine's last try. */
  losesBatches = false;
  /** Laid over the usual. */
  runtime: Partial<Runtime> = {};
  readonly #repeats = new Map<string, number>();

  constructor(script: Script = () => {}) {
    this.script = script;
  }

  /** The requests that belong to rows. */
  get calls() {
    return this.requests.filter(({ row }) => row !== null);
  }

  /** Runs the job as the local driver does. */
  async local(job: object, options?: LocalOptions) {
    return (await this.clock.run(runLocally(this.store, parseJob(job), this.#runtime(), options))).result;
  }

  /** Runs the job as the state machine does, each call of a step with nothing but the store to go by. */
  async spread(
    job: object,
    { planLifetimeMs = LIFETIME_MS, ...options }: BeginOptions & { planLifetimeMs?: number } = {},
  ) {
    const generation = await this.#begin(job, options);
    const outcomes: { step: string; outcome: object }[] = [];
    const call = async <T extends object>(step: string, work: (steps: Steps) => Promise<T>) => {
      const outcome = await this.#invoke(generation, step === 'batch' ? LIFETIME_MS : planLifetimeMs, work);
      outcomes.push({ step, outcome });
      return outcome;
    };
    const execute = async () => {
      for (;;) {
        const planned = await call('plan', (steps) => steps.plan());
        if (planned.next === 'done') return;
        if (planned.next === 'wait') await sleep(this.clock, planned.seconds * 1000);
        if (planned.next !== 'map') continue;
        await forEachParallel(range(0, planned.batches), planned.lanes, async (ordinal) => {
          try {
            while ((await call('batch', (steps) => steps.batch(planned.round, { ordinal }))).next !== 'done');
          } catch (error) {
            if (!this.losesBatches) throw error;
          }
        });
        while ((await call('reduce', (steps) => steps.reduce(planned.round))).next === 'reduce');
      }
    };
    await this.clock.run(execute());
    return { ...(await (await openRun(this.store)).result()), outcomes };
  }

  /** What the plan hands to the first map. */
  async firstMap(job: object) {
    return this.#invoke(await this.#begin(job), LIFETIME_MS, (steps) => steps.plan());
  }

  async rows() {
    return (await collect((await openRun(this.store)).rows())).flat().map((row) => toPlain(row));
  }

  async failures() {
    return collect((await openRun(this.store)).failures());
  }

  async #begin(job: object, options?: BeginOptions) {
    return (await beginRun(this.store, parseJob(job), this.#runtime(), { maxLanes: 100, ...options })).generation;
  }

  #invoke<T>(generation: number, lifetimeMs: number, work: (steps: Steps) => Promise<T>) {
    const steps = openSteps(this.store, { ...this.#runtime(), deadline: this.clock.now() + lifetimeMs }, generation);
    return work(steps).finally(() => steps.close());
  }

  #runtime(): Runtime {
    const { clock, plugins } = this;
    return {
      operator: OPERATOR,
      plugins,
      env: {},
      clock,
      openStore: () => this.store,
      transport: this.#transport,
      ...this.runtime,
    };
  }

  readonly #transport: Transport = async (_model, request, { abort }) => {
    const part = request.kind === 'chat' ? request.messages.at(-1)?.content[0] : undefined;
    const prompt = part?.type === 'text' ? part.text : '';
    const row = /#(\d+)/.exec(prompt)?.[1];
    const sentAt = this.clock.now();
    const call: Call = { prompt, row: row ? Number(row) : null, repeat: this.#repeats.get(prompt) ?? 0, sentAt };
    this.#repeats.set(prompt, call.repeat + 1);
    this.requests.push(call);
    const { fault, delayMs = 50, noUsage } = this.script(call) || {};
    await sleep(this.clock, delayMs, abort);
    if (abort.aborted) {
      call.abandonedAfterMs = this.clock.now() - sentAt;
      return { ok: false, fault: { kind: 'timeout', detail: 'aborted' } };
    }
    if (fault) return { ok: false, fault };
    return {
      ok: true,
      reply: { text: `<${prompt}>`, finish: 'stop' },
      tokens: noUsage ? null : { input: 40, output: 60 },
    };
  };
}
