import { createHash } from 'node:crypto';
import { collect, forEachParallel, range, sleep, toPlain } from '#base';
import type { Plugins } from '#columns';
import type { Transport } from '#models';
import { beginRun, diffRuns, estimateJob, type LocalOptions, openRun, openSteps, previewJob, runLocally } from '#run';
import { operatorSchema, parseJob } from '#schema';
import { MemoryStore, type Store } from '#store';
import { PNG } from '../support/model-server.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { PRICES, REJECTED } from '../support/virtual-run.ts';

/** The reply's text, or null to have the request rejected. */
export type Model = (prompt: string, model: string) => string | null;

/** Runs in memory that can reuse one another. By default each reply names its run, so a reused one can be told. */
export class Shelf {
  readonly stores = new Map<string, Store>();
  readonly clock = new VirtualClock();
  /** The prompts of the latest run, and its health checks. */
  asked: string[] = [];
  probes = 0;
  plugins: Plugins = {};
  operator: object = {};
  images: Record<string, Uint8Array> = {};
  model: Model = (prompt) => `${this.#running}(${prompt})`;
  #running = '';

  store(name: string) {
    if (!this.stores.has(name)) this.stores.set(name, new MemoryStore(name));
    return this.stores.get(name)!;
  }

  async run(name: string, job: object, options?: LocalOptions) {
    this.#begin(name);
    const { result } = await this.clock.run(runLocally(this.store(name), parseJob(job), this.#runtime(), options));
    return { ...result, rows: await this.rows(name), asked: this.asked.toSorted() };
  }

  /** Runs as the state machine does, with no time to spare, so that long work pauses wherever it can. */
  async spread(name: string, job: object) {
    this.#begin(name);
    const store = this.store(name);
    await beginRun(store, parseJob(job), this.#runtime(), { maxLanes: 4 });
    const stepsFor = (ms: number) => openSteps(store, { ...this.#runtime(), deadline: this.clock.now() + ms }, 1);
    const call = <T>(ms: number, work: (steps: ReturnType<typeof openSteps>) => Promise<T>) => {
      const steps = stepsFor(ms);
      return work(steps).finally(() => steps.close());
    };
    const execute = async () => {
      for (let plan; (plan = await call(0, (steps) => steps.plan())).next !== 'done'; ) {
        if (plan.next !== 'map') continue;
        const { round, batches, lanes } = plan;
        await forEachParallel(range(0, batches), lanes, (ordinal) =>
          call(9e6, (steps) => steps.batch(round, { ordinal })),
        );
        await call(9e6, (steps) => steps.reduce(round));
      }
    };
    await this.clock.run(execute());
    return { ...(await (await openRun(store)).result()), rows: await this.rows(name), asked: this.asked.toSorted() };
  }

  async preview(job: object, rows?: number) {
    this.#begin('preview');
    // It reads real files, which a virtual clock would not wait for.
    const { result, folder } = await previewJob(
      parseJob(job),
      this.#runtime({ now: Date.now, after: () => () => {} }),
      { rows },
    );
    return { ...result, rows: (await collect(folder.rows())).flat(), asked: this.asked.toSorted() };
  }

  estimate(job: object) {
    return estimateJob(parseJob(job), this.#runtime());
  }

  async diff(a: string, b: string) {
    return diffRuns(await openRun(this.store(a)), await openRun(this.store(b)));
  }

  async rows(name: string, stage?: string) {
    return (await collect((await openRun(this.store(name))).rows(stage))).flat().map((row) => toPlain(row));
  }

  /** Every key of a run, with a digest of its content. */
  async contents(name: string) {
    const store = this.store(name);
    const digestOf = async (key: string) =>
      createHash('sha1')
        .update((await store.get(key))!.body)
        .digest('hex');
    return Promise.all((await collect(store.list(''))).map(async ({ key }) => `${key} ${await digestOf(key)}`));
  }

  #begin(name: string) {
    [this.#running, this.asked, this.probes] = [name, [], 0];
  }

  #runtime(clock: Parameters<typeof sleep>[0] = this.clock) {
    const providers = [{ name: 'local', endpoint: 'http://127.0.0.1:9', models: PRICES }];
    return {
      operator: operatorSchema.parse({ providers, ...this.operator }),
      plugins: this.plugins,
      env: {},
      clock,
      openStore: (name: string) => this.store(name),
      readLocalImage: async (path: string) => this.images[path] ?? null,
      transport: this.#transport,
    };
  }

  readonly #transport: Transport = async ({ model }, request) => {
    const part = request.kind === 'chat' ? request.messages.find(({ role }) => role === 'user')?.content.at(-1) : null;
    const prompt = request.kind === 'image' ? request.prompt : part?.type === 'text' ? part.text : '';
    const isProbe = /^Hello!|^A plain blue/.test(prompt);
    if (isProbe) this.probes++;
    else this.asked.push(prompt);
    const text = isProbe ? 'Hello' : this.model(prompt, model);
    if (text === null) return { ok: false, fault: REJECTED };
    const reply =
      request.kind === 'image'
        ? { images: [PNG] }
        : { text, finish: text.endsWith('…') ? ('length' as const) : ('stop' as const) };
    return { ok: true, reply, tokens: { input: 4 * prompt.length, output: 60 } };
  };
}

export const text = (name: string, prompt: string, more = {}) => ({
  name,
  column_type: 'llm-text',
  model_alias: 'a',
  prompt,
  ...more,
});

export const expression = (name: string, expr: string, more = {}) => ({
  name,
  column_type: 'expression',
  expr,
  ...more,
});

export const sampler = (name: string, sampler_type: string, params = {}) => ({
  name,
  column_type: 'sampler',
  sampler_type,
  params,
});

export const MODEL = { alias: 'a', model: 'm', provider: 'local' };

export const records = (...ids: string[]) => ids.map((id) => ({ id, note: `on ${id}` }));

export function configOf(seed: object[] | null, columns: object[], more: object = {}) {
  return {
    ...(seed && { seed_config: { source: { seed_type: 'df', df: seed } } }),
    model_configs: [MODEL],
    columns,
    ...more,
  };
}
