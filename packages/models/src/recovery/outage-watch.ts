import { type Clock, onAbort } from '#base';
import { Interrupted, type ModelConfig } from '#schema';
import type { Turnstile } from '../admission/turnstile.ts';
import type { CallOptions, Exchange, Fault } from '../contract.ts';
import { Backoff } from './backoff.ts';
import type { Requester } from './requester.ts';
import { refusesAll, runError } from './errors.ts';
import type { Patience } from './patience.ts';

/** Failures in a row after which calls are held back until the model answers again. */
const BREAKER = 8;
/** How long calls in flight get to show that the model is up, before a probe is spent on it. */
const WITNESS_WAIT_MS = 1_000;
const PROBE_WAITS = { firstMs: 250, longestMs: 1_000 };
/** How long probes may fail: for a model that has hardly answered yet, one that was working, and a blocked way. */
const PATIENCE_MS = { unproven: 15_000, proven: 30_000, blocked: 2_000 };
const SILENCE_NOTICE_MS = 30_000;

interface Waiter {
  /** Only a request sent from this one on can vouch for the model. */
  serial: number;
  /** Once its run is stopping, one failed probe is verdict enough. */
  stop: AbortSignal;
  wake(): void;
}

/** Faults that say nothing of the model's health, since the model had to be up to find them in the request. */
export function isAboutRequest({ kind }: Fault): boolean {
  return kind === 'context_too_long' || kind === 'content_filtered';
}

export function isDenial({ kind }: Fault): boolean {
  return kind === 'auth' || kind === 'unknown_model';
}

/** Works out whether a failure is one row's or everybody's, by whether the model answers anything else. */
export class OutageWatch {
  readonly #requester: Requester;
  readonly #turnstile: Turnstile;
  readonly #clock: Clock;
  readonly #patience: Patience;
  readonly #backoff = new Backoff();
  readonly #waiters = new Set<Waiter>();
  /** Stops the shared probing, if there is any. */
  #inquiry: AbortController | undefined;
  /** Cuts short the wait for a witness. */
  #lull: AbortController | undefined;
  #answers = 0;
  #failedProbes = 0;
  #serialAtFault = 0;
  #streak = 0;
  #streakBeganAt = 0;

  constructor(requester: Requester, turnstile: Turnstile, clock: Clock, patience: Patience) {
    this.#patience = patience;
    this.#requester = requester;
    this.#turnstile = turnstile;
    this.#clock = clock;
  }

  get isTripped(): boolean {
    return this.#streak >= BREAKER;
  }

  observe(fault: Fault | null, serial: number): void {
    if (fault && !isAboutRequest(fault)) {
      this.#serialAtFault = this.#requester.serial;
      if (fault.kind !== 'throttled' && this.#streak++ === 0) this.#streakBeganAt = this.#clock.now();
      if (this.isTripped && this.#waiters.size > 0) this.#turnstile.hold(true);
      return;
    }
    this.#answers++;
    this.#release(serial);
  }

  /**
   * Waits until the model answers a request sent from now on, and says whether it was down meanwhile.
   * Throws the `Halt` if it stays down.
   */
  async awaitAnswer(model: ModelConfig, call: CallOptions): Promise<{ wasDown: boolean }> {
    this.#requester.throwIfStopped(call);
    const failedProbes = await this.#awaitWitness(model, this.#requester.serial, call.stop, call);
    this.#requester.throwIfStopped(call);
    return { wasDown: failedProbes >= 2 };
  }

  /**
   * Holds a call that was rejected until it is known whether the model takes any other. True if for a time it took
   * none, so that the call should be sent again. A stop still gets its verdict, or the row would be asked once more.
   */
  async wasRefusingAll(model: ModelConfig, call: CallOptions): Promise<boolean> {
    const untilAborted = { stop: call.abort, abort: call.abort };
    const isOnlyCall =
      this.#streak <= 1 && this.#turnstile.running === 0 && this.#turnstile.firstPriority() === Infinity;
    if (isOnlyCall) return false;
    this.#requester.throwIfStopped(untilAborted);
    const waiting = this.#awaitWitness(model, this.#serialAtFault, call.abort, call);
    if (!this.#mayGetWitness) this.#lull?.abort();
    const failedProbes = await waiting;
    this.#requester.throwIfStopped(untilAborted);
    return failedProbes > 0;
  }

  /** Waits for an answer to a request sent from `serial` on, and says how many probes failed meanwhile. */
  async #awaitWitness(model: ModelConfig, serial: number, signal: AbortSignal, { stop }: CallOptions): Promise<number> {
    const failedBefore = this.#failedProbes;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        for (const cancel of cancels) cancel();
        this.#waiters.delete(waiter);
        if (this.#waiters.size === 0) this.#endInquiry();
        resolve();
      };
      const cancels = [onAbort(signal, wake), onAbort(this.#requester.ended, wake)];
      const waiter = { serial, stop, wake };
      this.#waiters.add(waiter);
      this.#turnstile.hold(this.isTripped);
      if (!this.#inquiry) void this.#inquire(model);
    });
    return this.#failedProbes - failedBefore;
  }

  /** Probes until the model answers, if only with a rejection. Ends the requester and throws if it never will. */
  async checkHealth(model: ModelConfig, stop: AbortSignal): Promise<Exchange> {
    const cancel = this.#clock.after(SILENCE_NOTICE_MS, () => {
      if (this.#failedProbes === 0) this.#patience.silent(model, SILENCE_NOTICE_MS);
    });
    return this.#probeUntilAnswered(model, stop, true).finally(cancel);
  }

  async #probeUntilAnswered(model: ModelConfig, stop: AbortSignal, isFirstContact: boolean): Promise<Exchange> {
    let failures = 0;
    let failingSince = this.#clock.now();
    for (let tries = 1; ; tries++) {
      const exchange = await this.#requester.probe(model, stop);
      if (exchange.ok || isAboutRequest(exchange.fault)) return exchange;
      const { fault } = exchange;
      const isRefusal = fault.kind === 'rejected';
      if (isRefusal && (isFirstContact || !this.#showsRefusal(model))) return exchange;
      const now = this.#clock.now();
      this.#failedProbes++;
      // Throttling has a bound of its own, in the requester.
      if (fault.kind === 'throttled') [failures, failingSince] = [0, now];
      else failures++;
      const usualMs = this.#usualPatienceMs(fault);
      // A network that has never worked is set up wrongly, and no wait mends that.
      const limitMs = isFirstContact && fault.remedy ? 0 : this.#patience.limitMs(fault, usualMs);
      const lastedMs = now - failingSince;
      if ((isDenial(fault) && !fault.remedy) || (failures >= 2 && lastedMs >= limitMs)) {
        const spell = { requests: this.#streak, ms: now - this.#streakBeganAt };
        throw this.#requester.end((isRefusal ? refusesAll : runError)(model, fault, spell));
      }
      for (const waiter of this.#waiters) if (waiter.stop.aborted) waiter.wake();
      this.#patience.waiting(model, fault, lastedMs, limitMs);
      const gapMs = this.#patience.gapMs(lastedMs, usualMs);
      await this.#requester.rest(Math.max(gapMs, this.#backoff.delay(fault, tries, PROBE_WAITS)), stop);
    }
  }

  #usualPatienceMs({ kind, remedy }: Fault): number {
    if (remedy || kind === 'rejected') return PATIENCE_MS.blocked;
    return this.#answers > BREAKER ? PATIENCE_MS.proven : PATIENCE_MS.unproven;
  }

  /** A model that skips its health check may reject any probe. Then only a run of rejections, after answers, counts. */
  #showsRefusal(model: ModelConfig): boolean {
    return !model.skip_health_check || (this.isTripped && this.#answers > 0);
  }

  async #inquire(model: ModelConfig): Promise<void> {
    this.#inquiry = new AbortController();
    const { signal } = this.#inquiry;
    try {
      while (!signal.aborted) {
        if (this.#mayGetWitness)
          await this.#requester.rest(WITNESS_WAIT_MS, (this.#lull = new AbortController()).signal);
        const exchange = await this.#probeUntilAnswered(model, signal, false);
        // Nothing more can be learnt, so the rejections stand as the rows' own.
        const isUndecided = !exchange.ok && exchange.fault.kind === 'rejected' && !this.#mayGetWitness;
        if (isUndecided && !signal.aborted) this.#release(Infinity);
      }
    } catch (error) {
      if (!(error instanceof Interrupted)) this.#requester.end(error as Error);
    }
  }

  get #mayGetWitness(): boolean {
    return this.#turnstile.running > 0 && !this.isTripped;
  }

  /** Lets go the calls that began to wait before this request was sent. */
  #release(serial: number): void {
    this.#streak = 0;
    if (this.#waiters.size === 0) return;
    for (const waiter of this.#waiters) if (serial >= waiter.serial) waiter.wake();
    this.#turnstile.hold(false);
  }

  #endInquiry(): void {
    this.#inquiry?.abort();
    this.#lull?.abort();
    this.#inquiry = undefined;
    this.#turnstile.hold(false);
  }
}
