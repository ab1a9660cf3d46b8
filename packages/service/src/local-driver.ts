import { openRun, runLocally } from '#run';
import type { RunErrorInfo } from '#schema';
import type { Driver, Execution, ExecutionState, Host } from './host.ts';
import { executionName, runPrefix } from './names.ts';
import { sharesOf } from './shares.ts';

const CRASHED: RunErrorInfo = { code: 'step_failed', message: "The run broke off. The service's log has the cause." };

type Place = Pick<Host, 'store' | 'runtime' | 'report' | 'revivePlugins'>;

/** Drives runs in this process. One that an earlier process left unfinished is absent, so it is started again. */
export class LocalDriver implements Driver {
  readonly #place: Place;
  readonly #onEnd: (execution: Execution, reason: RunErrorInfo) => Promise<void>;
  readonly #underWay = new Map<string, Promise<void>>();
  readonly #closing = new AbortController();

  constructor(place: Place, onEnd: (execution: Execution, reason: RunErrorInfo) => Promise<void>) {
    this.#place = place;
    this.#onEnd = onEnd;
  }

  async start(execution: Execution): Promise<void> {
    const name = executionName(execution);
    if (this.#underWay.has(name) || this.#closing.signal.aborted) return;
    const driven = this.#drive(execution)
      .then((reason) => this.#onEnd(execution, reason))
      .catch((error: unknown) => this.#place.report(error))
      .finally(() => this.#underWay.delete(name));
    this.#underWay.set(name, driven);
  }

  async state(execution: Execution): Promise<ExecutionState> {
    return this.#underWay.has(executionName(execution)) ? 'running' : 'absent';
  }

  /** Stops the runs under way as cancelled, and starts no more. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#underWay.values());
  }

  /** Gives the reason to record if the run is left without a result. */
  async #drive({ run_id, generation }: Execution): Promise<RunErrorInfo> {
    const store = this.#place.store.child(runPrefix(run_id));
    try {
      const { job, token, simulate, ...latest } = await (await openRun(store)).invocation();
      if (latest.generation !== generation) return CRASHED;
      // The run may have waited in line since its request.
      await this.#place.revivePlugins?.();
      const runtime = {
        ...this.#place.runtime,
        sharedLimits: sharesOf(this.#place.store, this.#place.runtime.clock, run_id),
      };
      await runLocally(store, job, runtime, { token, simulate, isServed: true, signal: this.#closing.signal });
    } catch (error) {
      this.#place.report(error);
    }
    return CRASHED;
  }
}
