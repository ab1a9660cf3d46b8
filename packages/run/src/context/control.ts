import type { Clock } from '#base';
import { type DamagedRunError, type RunErrorInfo, runErrorSchema } from '#schema';
import type { Store } from '#store';
import type { Driver } from '../records/driver.ts';
import { causeOf, haltKey, writeHalt } from '../records/halt.ts';
import { findRunId, type StoredInvocation } from '../records/invocation.ts';
import { damaged, findRecord } from '../records/io.ts';
import { RUN } from '../records/layout.ts';

const POLL_MS = 1000;
/** How long calls in flight may go on after a halt. They are paid for, but a user who cancels is waiting. */
const GRACE_MS: Partial<Record<RunErrorInfo['code'], number>> = { budget_exceeded: 60_000, early_shutdown: 15_000 };
const DEFAULT_GRACE_MS = 5000;

/** Tells the work in this process when to wind down: after a halt, here or elsewhere, or near the deadline. */
export class Control {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #invocation: StoredInvocation;
  readonly #driver: Driver;
  readonly #stop = new AbortController();
  readonly #abort = new AbortController();
  readonly #timers = new Set<() => void>();
  #halt: RunErrorInfo | null = null;
  #stored = false;
  #closed = false;
  #isAbandoned = false;
  #lostFolder: DamagedRunError | null = null;

  constructor(store: Store, clock: Clock, invocation: StoredInvocation, driver: Driver) {
    this.#store = store;
    this.#clock = clock;
    this.#invocation = invocation;
    this.#driver = driver;
    this.#schedulePoll();
  }

  get halt(): RunErrorInfo | null {
    return this.#halt;
  }

  /** Start nothing more. */
  get stop(): AbortSignal {
    return this.#stop.signal;
  }

  /** Give up what is in flight. */
  get abort(): AbortSignal {
    return this.#abort.signal;
  }

  /** Halts the work here at once, and everywhere else as soon as the marker can be written. */
  raise(halt: RunErrorInfo, graceMs?: number): void {
    if (this.#halt) return;
    this.#notice(halt, graceMs);
    this.sync().catch(() => {}); // Every step syncs again before it reports that it is done.
  }

  /** Halts for a driver that has given up, and so will call no step again. */
  abandon(halt: RunErrorInfo): void {
    this.raise(halt);
    this.#isAbandoned = true;
  }

  get isAbandoned(): boolean {
    return this.#isAbandoned;
  }

  /** Writes our halt, or learns of another's. */
  async sync(): Promise<RunErrorInfo | null> {
    await this.checkFolder();
    if (this.#stored) return this.#halt;
    const { generation } = this.#invocation;
    if (this.#halt) await writeHalt(this.#store, generation, this.#halt);
    const stored = await findRecord(this.#store, haltKey(generation), runErrorSchema);
    if (stored) {
      this.#stored = true;
      this.#notice(stored);
    }
    return this.#halt;
  }

  get hasLostFolder(): boolean {
    return this.#lostFolder !== null;
  }

  /**
   * Halts and throws if the folder has been removed. A new run in its place would have the same generation, and would
   * take our rows for its own.
   */
  async checkFolder(): Promise<void> {
    const { run_id } = this.#invocation;
    if (this.#driver.reusesFolders && !this.#lostFolder && (await findRunId(this.#store)) !== run_id) {
      this.#lostFolder = damaged(this.#store, RUN, 'was removed or replaced while the run was going');
      this.#notice(causeOf(this.#lostFolder));
    }
    if (this.#lostFolder) throw this.#lostFolder;
  }

  /** Stops admitting soon enough for a call of this length to end, and leaves time to save before the deadline. */
  windDownBefore(deadline: number, longestCallMs: number): void {
    const left = deadline - this.#clock.now();
    const saveMs = Math.min(20_000, left / 4);
    this.#after(left - saveMs - Math.min(longestCallMs, left / 3), () => this.#stop.abort());
    this.#after(left - saveMs, () => this.#abort.abort());
  }

  close(): void {
    this.#closed = true;
    for (const cancel of this.#timers) cancel();
  }

  #notice(halt: RunErrorInfo, graceMs = GRACE_MS[halt.code] ?? DEFAULT_GRACE_MS): void {
    if (!this.#halt && graceMs < Infinity) this.#after(graceMs, () => this.#abort.abort());
    this.#halt = halt;
    this.#stop.abort();
  }

  #schedulePoll(): void {
    this.#after(POLL_MS, () => {
      const again = (): void => {
        if (!this.#stored) this.#schedulePoll();
      };
      this.sync().then(again, again);
    });
  }

  #after(delayMs: number, callback: () => void): void {
    if (this.#closed) return;
    const cancel = this.#clock.after(delayMs, () => {
      this.#timers.delete(cancel);
      callback();
    });
    this.#timers.add(cancel);
  }
}
