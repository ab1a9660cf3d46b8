/** Keeps a process within its run's share of the limits that other runs draw on too. */
import { type Clock, sleep } from '#base';
import type { SharedLimits } from '../contract.ts';
import type { Turnstile } from './turnstile.ts';
import { type Charge, type Estimate, Meter } from './meter.ts';

/** A limit that no request has come to for this long is left to the other runs. */
const IDLE_MS = 60_000;
/** How long use is watched before the run says anew what it could use. */
const PERIOD_MS = 10_000;
/** A run that waits for the limit for this part of its time could use more of it. */
const HUNGRY = 0.25;
/** Any other asks for a multiple of what it uses, so that its bursts don't wait. */
const ROOM = 2;
const STEP = { up: 3, down: 0.7 };
const LEAST_WANT = 0.02;

/** A meter that lets nothing through but under a share that is still good, and measures how much it is wanted. */
class SharedMeter extends Meter {
  /** The fraction of the limit that the run could use. */
  want = 1;
  askedAt = -Infinity;
  goodUntil = -Infinity;
  onAsked = (): void => {};
  #period: { since: number; used: number; waitedMs: number } | undefined;
  #wasWaiting = false;

  override readyAt(estimate: Estimate, now: number): number {
    if (now - this.askedAt > IDLE_MS || !this.#period) [this.want, this.#period] = [1, newPeriod(now)];
    else if (this.#wasWaiting) this.#period.waitedMs += now - this.askedAt;
    this.askedAt = now;
    this.onAsked();
    const readyAt = now < this.goodUntil ? super.readyAt(estimate, now) : Infinity;
    this.#wasWaiting = readyAt > now;
    return readyAt;
  }

  override charge(estimate: Estimate, now: number): Charge {
    if (this.#period) this.#period.used += estimate.likely;
    return super.charge(estimate, now);
  }

  measureWant(now: number): number {
    const { since, used, waitedMs } = this.#period ?? newPeriod(now);
    const elapsed = now - since;
    if (elapsed < PERIOD_MS) return this.want;
    const use = this.fractionOf((used * 60_000) / elapsed);
    // A period may hold only a call or two, so the want moves by steps.
    const stepped = this.want * (waitedMs > HUNGRY * elapsed ? STEP.up : STEP.down);
    this.want = Math.min(1, Math.max(LEAST_WANT, ROOM * use, stepped));
    this.#period = newPeriod(now);
    return this.want;
  }
}

function newPeriod(since: number): { since: number; used: number; waitedMs: number } {
  return { since, used: 0, waitedMs: 0 };
}

/** Renews the shares of a gateway's limits for as long as requests come to them. */
export class Sharing {
  readonly #limits: SharedLimits;
  readonly #clock: Clock;
  readonly #turnstiles: readonly Turnstile[];
  readonly #meters = new Map<string, SharedMeter>();
  readonly #closing = new AbortController();
  #renewing: Promise<void> | undefined;

  /** The turnstiles are those that the meters will be part of. */
  constructor(limits: SharedLimits, clock: Clock, turnstiles: readonly Turnstile[]) {
    this.#limits = limits;
    this.#clock = clock;
    this.#turnstiles = turnstiles;
  }

  /** `owner` names the provider or model alike in every run. */
  meter(owner: string, unit: Meter['unit'], perMinute: number): Meter {
    const meter = new SharedMeter(unit, perMinute, this.#clock.now());
    meter.onAsked = () => void (this.#renewing ??= this.#keepRenewing());
    this.#meters.set(`${unit} of ${owner}`, meter);
    return meter;
  }

  /** Waits for a claim that is under way, which could otherwise take back a share that the run has given up. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#renewing;
  }

  async #keepRenewing(): Promise<void> {
    // The request that asked has yet to come to its other meters.
    await Promise.resolve();
    for (let used = this.#inUse(); used.length > 0 && !this.#closing.signal.aborted; used = this.#inUse()) {
      await this.#renew(used);
      await sleep(this.#clock, this.#limits.goodForMs / 3, this.#closing.signal);
    }
    this.#renewing = undefined;
  }

  #inUse(): [string, SharedMeter][] {
    return [...this.#meters].filter(([, { askedAt }]) => this.#clock.now() - askedAt <= IDLE_MS);
  }

  async #renew(used: [string, SharedMeter][]): Promise<void> {
    const askedAt = this.#clock.now();
    try {
      const shares = await this.#limits.claim(new Map(used.map(([name, meter]) => [name, meter.measureWant(askedAt)])));
      for (const [name, meter] of used) {
        const share = shares.get(name) ?? 0;
        meter.goodUntil = share > 0 ? askedAt + this.#limits.goodForMs : -Infinity;
        if (share > 0) meter.setFraction(share, this.#clock.now());
      }
      for (const turnstile of this.#turnstiles) turnstile.review();
    } catch (error) {
      // Once a share has lapsed, its requests would wait for as long as the fault lasts.
      if (used.every(([, { goodUntil }]) => this.#clock.now() < goodUntil)) return;
      for (const turnstile of this.#turnstiles) turnstile.refuseAll(error as Error);
    }
  }
}
