import type { BatchApi, BatchGateway, Fault } from '#models';
import { Halt, type RunErrorInfo } from '#schema';
import type { RunContext } from '../context/context.ts';
import { IF_ABSENT } from '../records/io.ts';
import { generationKey } from '../records/layout.ts';
import {
  type LoadedState,
  loadState,
  openedRound,
  type OpenRound,
  type Round,
  saveState,
  withRound,
} from '../records/state.ts';
import { mapOf, type ProviderJob, type Wave } from '../records/wave.ts';
import type { AskPlace } from './asks.ts';

/** The provider's jobs keep running while its API fails, so an outage is waited out for this long. */
const OUTAGE_MS = 3_600_000;

/** One look at a wave that is out. Like every move of the plan, it ends in one conditional write of the state. */
export class WaveMove {
  readonly context: RunContext;
  readonly round: Round;
  readonly wave: Wave;
  readonly gateway: BatchGateway;
  readonly abort: AbortSignal;
  readonly loaded: LoadedState;
  readonly open: OpenRound;

  constructor(context: RunContext, loaded: LoadedState, gateway: BatchGateway, abort: AbortSignal) {
    this.context = context;
    this.gateway = gateway;
    this.abort = abort;
    this.loaded = loaded;
    this.open = loaded.state.open as OpenRound;
    this.round = openedRound(loaded.state, this.open);
    this.wave = this.round.wave as Wave;
  }

  get now(): number {
    return this.context.runtime.clock.now();
  }

  get place(): AskPlace {
    return { store: this.context.store, round: this.round.id, wave: this.wave };
  }

  /** Why the generation is going to stop. From then on nothing more is sent. */
  get halt(): RunErrorInfo | null {
    return mapOf(this.open).halt;
  }

  get hasFailedTooLong(): boolean {
    const { job, invocation } = this.context;
    const since = Math.max(this.wave.failing_since ?? Infinity, Date.parse(invocation.started_at));
    return this.now - since >= Math.max(OUTAGE_MS, (job.run_config.wait_for_provider ?? 0) * 1000);
  }

  async isOvertaken(): Promise<boolean> {
    return (await loadState(this.context.store))?.tag !== this.loaded.tag;
  }

  async save(change: Partial<Wave>, halt?: RunErrorInfo): Promise<void> {
    const { state, tag } = this.loaded;
    const round = { ...this.round, wave: { ...this.wave, failing_since: null, ...change } };
    const first = this.halt ?? (halt ? { code: halt.code, message: halt.message } : null);
    const open = { ...this.open, sweep: { ...mapOf(this.open), halt: first } };
    await saveState(this.context.store, { ...withRound(state, open.stage, round), open }, tag);
  }

  /** The provider's own words may quote a row, so they go into a file that the message names. */
  async haltFor(api: BatchApi, fault: Fault, requests = 1): Promise<Halt> {
    const { store, generation } = this.context;
    const halt = api.haltFor(fault, requests);
    if (!fault.message) return halt;
    const key = generationKey(generation, 'provider-message.txt');
    await store.put(key, `${fault.message}\n`, IF_ABSENT);
    return new Halt(halt.code, `${halt.message} What the provider said is in the run's ${key}.`);
  }

  /** The next move, if the state is still this generation's and a wave is still out. */
  async next(): Promise<WaveMove | null> {
    const { store, progress, generation } = this.context;
    const loaded = await progress.loadState(store);
    const open = loaded?.state.generation === generation ? loaded.state.open : null;
    if (!loaded || open?.round !== this.round.id || !openedRound(loaded.state, open).wave) return null;
    return new WaveMove(this.context, loaded, this.gateway, this.abort);
  }

  /** The wave's jobs, with this one in another phase. */
  jobsWith(job: ProviderJob, phase: ProviderJob['phase']): ProviderJob[] {
    return this.wave.jobs.map((other) => (other.key === job.key ? { ...other, phase } : other));
  }

  jobsWithout(job: ProviderJob): ProviderJob[] {
    return this.wave.jobs.filter(({ key }) => key !== job.key);
  }

  notify(message: string): void {
    this.context.runtime.onEvent?.({ type: 'notice', message });
  }
}
