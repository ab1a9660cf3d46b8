import type { Clock } from '#base';
import type { ModelConfig } from '#schema';
import type { Turnstile, Permit } from '../admission/turnstile.ts';
import type { Fault } from '../contract.ts';
import { askedWait, LONGEST_RETRY_AFTER_MS } from './backoff.ts';
import type { Spell } from './errors.ts';
import type { Patience } from './patience.ts';

/** A call throttled this often may be throttled for its own sake, so its 429s stop slowing the others. */
export const SUSPECT_AFTER = 2;
/** Long enough for a provider's limit per minute to renew. */
const PATIENCE_MS = 65_000;
const LONGEST_PATIENCE_MS = 2 * LONGEST_RETRY_AFTER_MS;
/** 429s in a row, beyond the usual, that mean the model takes nothing at present. */
const WALL = 8;
const WALL_PAUSE_MS = 500;
/** New calls throttled in a row, after which a probe that passes shows only that it is small. */
const BLANKET = 16;
const CONTROL_PROBE_GAP_MS = 300;
/** How unlikely a call's run of 429s must be before it is called the row's own. */
const CHANCE = 1e-8;
const MOST_STRIKES = 10_000;

/** Outcomes of requests sent just after a suspect's 429: what the suspect would have met, were it like them. */
export interface Controls {
  readonly passed: number;
  readonly throttled: number;
}

/** What the watch needs to know of one request. */
export interface Sent {
  permit: Permit;
  isProbe: boolean;
  isControl: boolean;
  /** The 429s that its call had met before. */
  throttles: number;
}

/** Works out whose fault one model's 429s are: the moment's, one row's, or the run's. */
export class ThrottleWatch {
  controls: Controls = { passed: 0, throttled: 0 };
  readonly #turnstile: Turnstile;
  readonly #clock: Clock;
  readonly #cooldownMs: number | undefined;
  readonly #patience: Patience;
  #wantsControl = false;
  #lastControlChanceAt = -Infinity;
  #successes = 0;
  /** The mean number of 429s between two successes. */
  #usualStreak = 0;
  /** 429s since the last success: all, those of calls not under suspicion, and those of first tries. */
  #streak = 0;
  #trustedStreak = 0;
  #newCallStreak = 0;
  #streakBeganAt = 0;

  constructor(turnstile: Turnstile, clock: Clock, cooldownSeconds: number | undefined, patience: Patience) {
    this.#patience = patience;
    this.#turnstile = turnstile;
    this.#clock = clock;
    this.#cooldownMs = cooldownSeconds && cooldownSeconds * 1000;
  }

  /** Notes that a request is leaving, and says whether it is a control. */
  sending(throttles: number): boolean {
    if (throttles >= SUSPECT_AFTER) return false;
    const isControl = this.#wantsControl;
    if (isControl) this.#lastControlChanceAt = this.#clock.now();
    this.#wantsControl = false;
    return isControl;
  }

  /** False if this success shows nothing about the rows' requests. */
  succeeded({ isProbe, isControl }: Sent): boolean {
    if (isProbe && this.#newCallStreak >= BLANKET) return false;
    if (isControl) this.controls = { ...this.controls, passed: this.controls.passed + 1 };
    if (!isProbe) {
      this.#newCallStreak = 0;
      this.#usualStreak += (Math.min(this.#streak, 30) - this.#usualStreak) / Math.min(++this.#successes, 32);
    }
    this.#streak = 0;
    this.#trustedStreak = 0;
    this.#turnstile.concurrency.succeeded();
    if (this.#cooldownMs === undefined) this.#turnstile.pauseUntil(0);
    return true;
  }

  /** Slows the model as far as this 429 warrants. Returns the spell of throttling if it is time to give up. */
  throttled(model: ModelConfig, fault: Fault, { permit, isProbe, isControl, throttles }: Sent): Spell | undefined {
    const now = this.#clock.now();
    const isTrusted = throttles < SUSPECT_AFTER;
    if (this.#streak++ === 0) this.#streakBeganAt = now;
    if (isTrusted) this.#trustedStreak++;
    if (throttles === 0 && !isProbe) this.#newCallStreak++;
    if (isControl) this.controls = { ...this.controls, throttled: this.controls.throttled + 1 };
    if (throttles + 1 >= SUSPECT_AFTER && !isProbe) this.#wantsControl = true;

    const spell = { requests: this.#streak, ms: now - this.#streakBeganAt };
    const isWall = this.#trustedStreak > WALL + 5 * this.#usualStreak;
    if (isTrusted || isWall) {
      this.#turnstile.endRamp();
      this.#turnstile.concurrency.throttled(permit.admittedUnder);
      const pauseMs = this.#cooldownMs ?? (isWall ? WALL_PAUSE_MS + this.#patience.gapMs(spell.ms, PATIENCE_MS) : 0);
      if (pauseMs > 0) this.#turnstile.pauseUntil(now + (askedWait(fault) || pauseMs));
    }
    if (this.#isEndless(spell, fault)) return spell;
    if (isWall) this.#patience.waiting(model, fault, spell.ms, this.#limitMs(fault));
    return undefined;
  }

  /** True, at most a few times a second, when no other call has come by to serve as a control. */
  takeProbeTurn(): boolean {
    const now = this.#clock.now();
    if (!this.#wantsControl || this.#newCallStreak >= BLANKET) return false;
    if (now - this.#lastControlChanceAt < CONTROL_PROBE_GAP_MS) return false;
    this.#lastControlChanceAt = now;
    return true;
  }

  /** Fisher's exact test: could a call like the controls since `before` have been throttled `strikes` times of `strikes`? */
  isRowsOwn(strikes: number, before: Controls): boolean {
    const passed = this.controls.passed - before.passed;
    const throttled = this.controls.throttled - before.throttled;
    let chance = 1;
    for (let strike = 1; strike <= strikes; strike++) chance *= (throttled + strike) / (throttled + passed + strike);
    return chance < CHANCE || strikes >= MOST_STRIKES;
  }

  #isEndless({ requests, ms }: Spell, fault: Fault): boolean {
    if (ms >= this.#patience.limitMs(fault, LONGEST_PATIENCE_MS)) return true;
    const isAlone = this.#turnstile.running === 1;
    return ms >= this.#limitMs(fault) && isAlone && requests > 20 * this.#usualStreak;
  }

  #limitMs(fault: Fault): number {
    const explainedMs = 2 * ((fault.retryAfterMs ?? 0) > LONGEST_RETRY_AFTER_MS ? 0 : askedWait(fault));
    return this.#patience.limitMs(fault, Math.max(PATIENCE_MS, explainedMs));
  }
}
