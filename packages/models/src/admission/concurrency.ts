import type { AdmissionConfig } from '#schema';

/** Decides how many requests a model is given at once, from how it answers. */
export interface Concurrency {
  /** At least 1, and never above the cap. */
  readonly limit: number;
  setCap(cap: number): void;
  succeeded(): void;
  /** `admittedUnder` is the limit at the time that the request was sent. */
  throttled(admittedUnder: number): void;
}

/** A job that tunes Data Designer's rule gets that rule. */
export function concurrencyFor(cap: number, config: AdmissionConfig | null): Concurrency {
  const {
    multiplicative_decrease_factor: factor,
    additive_increase_step: step,
    successes_until_increase: run,
  } = config ?? {};
  if ((factor ?? step ?? run) === undefined) return new Balanced(cap);
  return new Stepped(cap, { factor: factor ?? 0.75, step: step ?? 1, run: run ?? 25 });
}

/** Permits gained per success when no noise is seen; also the 429s per success that finding a capacity costs. */
const BASE_GAIN = 0.125;
const MAX_GAIN = 32;
/** 429s that are absorbed above the cap, so that a stray one costs a small cap nothing. */
const HEADROOM = 4;
const ROUND_SUCCESSES = 16;
const CLEAR_RUN = 16;

/**
 * Each 429 takes one permit away and each success adds `gain` of one, so the limit settles just at a server's capacity.
 * There, 429s arrive exactly as fast as the limit grows. Noise keeps its own pace whatever the limit does, so the gain
 * is raised above it and the limit returns to the cap.
 */
class Balanced implements Concurrency {
  #cap: number;
  #level: number;
  #gain = BASE_GAIN;
  #clearRun = 0;
  #successes = 0;
  #throttles = 0;
  #throttlesLastRound = 0;

  constructor(cap: number) {
    this.#cap = cap;
    this.#level = cap + HEADROOM;
  }

  get limit(): number {
    return Math.min(this.#cap, Math.floor(this.#level));
  }

  setCap(cap: number): void {
    const wasAtCap = this.#level >= this.#cap;
    this.#level = wasAtCap ? cap + HEADROOM : Math.min(this.#level, cap + HEADROOM);
    this.#cap = cap;
  }

  succeeded(): void {
    const isClear = ++this.#clearRun > this.#level + CLEAR_RUN;
    this.#level = Math.min(this.#cap + HEADROOM, this.#level + Math.max(this.#gain, isClear ? 1 : 0));
    if (++this.#successes >= ROUND_SUCCESSES) this.#endRound();
  }

  throttled(): void {
    this.#clearRun = 0;
    this.#level = Math.max(1, this.#level - 1);
    this.#throttles++;
  }

  #endRound(): void {
    this.#gain = nextGain(this.#gain, this.#throttlesLastRound / ROUND_SUCCESSES, this.#throttles / ROUND_SUCCESSES);
    this.#throttlesLastRound = this.#throttles;
    this.#successes = 0;
    this.#throttles = 0;
  }
}

/** Takes the 429s per success of the last two rounds. Noise shows in both; the fall to a capacity, in one. */
function nextGain(gain: number, earlier: number, later: number): number {
  const [least, mean] = [Math.min(earlier, later), (earlier + later) / 2];
  if (least > 1.5 * gain) return Math.min(BASE_GAIN + 3 * least, 6 * gain, MAX_GAIN);
  if (mean < 0.75 * gain) return Math.min(BASE_GAIN + 4 * mean, gain);
  return Math.max(BASE_GAIN, 0.8 * gain);
}

interface Steps {
  factor: number;
  step: number;
  run: number;
}

/** Additive increase, multiplicative decrease. One burst of 429s cuts once. */
class Stepped implements Concurrency {
  limit: number;
  #cap: number;
  #successes = 0;
  readonly #steps: Steps;

  constructor(cap: number, steps: Steps) {
    this.limit = cap;
    this.#cap = cap;
    this.#steps = steps;
  }

  setCap(cap: number): void {
    this.limit = this.limit === this.#cap ? cap : Math.min(this.limit, cap);
    this.#cap = cap;
  }

  succeeded(): void {
    if (++this.#successes < this.#steps.run) return;
    this.#successes = 0;
    this.limit = Math.min(this.#cap, this.limit + this.#steps.step);
  }

  throttled(admittedUnder: number): void {
    this.#successes = 0;
    if (admittedUnder <= this.limit) this.limit = Math.max(1, Math.floor(this.limit * this.#steps.factor));
  }
}
