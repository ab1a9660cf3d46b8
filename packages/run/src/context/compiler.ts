import type { Field } from '#base';
import { type BatchGateway, type Findings, type Gateway, loadBatchGateway } from '#models';
import type { Store } from '#store';
import type { Invocation, Runtime } from '../contract.ts';
import { type CompiledStage, compileStage } from '../job/compile.ts';
import { overrideFor } from '../job/overrides.ts';
import { gatewayFor } from '../job/providers.ts';
import { generationKey } from '../records/layout.ts';
import type { StageState, State } from '../records/state.ts';

/** Compiles each stage, and connects to its models, once in a process. */
export class Compiler {
  readonly #runtime: Runtime;
  readonly #invocation: Invocation;
  readonly #findings: Findings;
  readonly #compiled = new Map<number, Promise<CompiledStage>>();
  readonly #batchGateways = new Map<number, Promise<BatchGateway>>();
  readonly #gateways = new Map<number, Gateway>();

  constructor(runtime: Runtime, invocation: Invocation, store: Store) {
    this.#findings = findingsIn(store, invocation.generation);
    this.#runtime = runtime;
    this.#invocation = invocation;
  }

  compile(index: number, today: string, seedFields: readonly Field[] | null): Promise<CompiledStage> {
    return cached(this.#compiled, index, () => {
      const { job, simulate } = this.#invocation;
      const compiled = compileStage(job, index, seedFields, { ...this.#runtime, today, simulate });
      compiled.catch(() => this.#compiled.delete(index));
      return compiled;
    });
  }

  /** A stage of a job that the plan has admitted, begun or not. */
  stage(state: State, index: number): Promise<CompiledStage> {
    const before = overrideFor(this.#invocation.job, state.overrides, index) ?? state.outline[index - 1];
    const seedFields = index === 0 ? (state.stages[0] as StageState).input?.fields : before?.fields;
    return this.compile(index, state.today, seedFields ?? null);
  }

  gateway({ index, config }: CompiledStage): Gateway {
    const { job, simulate } = this.#invocation;
    const site = { ...this.#runtime, simulate };
    return cached(this.#gateways, index, () => gatewayFor(config.models, job, site, this.#findings));
  }

  batchGateway({ index, config: { models } }: CompiledStage): Promise<BatchGateway> {
    const { operator, env, clock, batchTransport: transport } = this.#runtime;
    const options = { models, providers: operator.providers, env, clock, transport };
    return cached(this.#batchGateways, index, () => loadBatchGateway(options));
  }

  async close(): Promise<void> {
    await Promise.allSettled([
      ...[...this.#gateways.values()].map((gateway) => gateway.close()),
      ...[...this.#batchGateways.values()].map(async (gateway) => (await gateway).close()),
      ...[...this.#compiled.values()].map(async (compiled) => (await compiled).config.close()),
    ]);
  }
}

function cached<T>(byStage: Map<number, T>, index: number, make: () => T): T {
  if (!byStage.has(index)) byStage.set(index, make());
  return byStage.get(index) as T;
}

/** What the models turn out to refuse. A resume finds that out afresh, since the server may have been upgraded meanwhile. */
function findingsIn(store: Store, generation: number): Findings {
  const keyOf = (name: string): string => generationKey(generation, `findings/${name}`);
  return {
    get: async (name) => (await store.get(keyOf(name)))?.body.toString() ?? null,
    async put(name, finding) {
      await store.put(keyOf(name), finding);
    },
  };
}
