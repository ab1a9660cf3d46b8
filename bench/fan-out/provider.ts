import { randomLogNormal } from 'd3-random';
import { type Clock, randomAt, randomKey, sleep } from '#base';
import type { Transport } from '#models';

export const INPUT_TOKENS = 500;
const MEAN_LATENCY_MS = 5000;
/** Log-normal: half of the calls take under 3.6 s, and one in a hundred over 23 s. */
const SIGMA = 0.8;
/** Just within the shortest `timeout` that a case sets. */
const LONGEST_MS = 59_000;
const OUTPUT_TOKENS_PER_MS = 0.04;
const MINUTE_MS = 60_000;

/** An amount of each thing that a provider limits: requests in flight, and requests and tokens in a minute. */
export type Load = Record<'slots' | 'requests' | 'tokens', number>;

/** What was sent in one second. `slots` is the most that were in flight. */
export type Second = Load;

export const noLoad = (): Load => ({ slots: 0, requests: 0, tokens: 0 });

/** A model with a fixed capacity, which answers 429 past it and keeps a record of its load. */
export class Provider {
  /** Refused requests included. A minute is any 60 seconds, and tokens count in full from when they are asked for. */
  readonly peak = noLoad();
  /** `slots` in slot-minutes, so that each total over the minutes taken is a mean load. */
  readonly total = noLoad();
  readonly seconds: Second[] = [];
  readonly #clock: Clock;
  readonly #capacity: Load;
  readonly #began: number;
  readonly #latency: () => number;
  readonly #load = noLoad();
  readonly #sent: { at: number; tokens: number }[] = [];
  #oldest = 0;

  constructor(clock: Clock, capacity: Load) {
    this.#clock = clock;
    this.#capacity = capacity;
    this.#began = clock.now();
    const source = randomAt(randomKey('latency', clock.now()), 0);
    this.#latency = randomLogNormal.source(source)(Math.log(MEAN_LATENCY_MS) - SIGMA ** 2 / 2, SIGMA);
  }

  readonly transport: Transport = async ({ inference_parameters }) => {
    const latency = Math.min(LONGEST_MS, Math.ceil(this.#latency()));
    const output = Math.min(Math.ceil(latency * OUTPUT_TOKENS_PER_MS), inference_parameters.max_tokens ?? Infinity);
    if (!this.#admit(INPUT_TOKENS + output)) return { ok: false, fault: { kind: 'throttled', detail: 'HTTP 429' } };
    await sleep(this.#clock, latency);
    this.#thisSecond();
    this.#load.slots--;
    this.total.slots += latency / MINUTE_MS;
    return { ok: true, reply: { text: 'An answer.', finish: 'stop' }, tokens: { input: INPUT_TOKENS, output } };
  };

  #admit(tokens: number): boolean {
    const [load, now, second] = [this.#load, this.#clock.now(), this.#thisSecond()];
    for (let old = this.#sent[this.#oldest]; old && old.at <= now - MINUTE_MS; old = this.#sent[++this.#oldest]) {
      load.requests--;
      load.tokens -= old.tokens;
    }
    const asked: Load = { slots: load.slots + 1, requests: load.requests + 1, tokens: load.tokens + tokens };
    raiseTo(this.peak, asked);
    if (shareOf(asked, this.#capacity) > 1) return false;
    Object.assign(load, asked);
    this.#sent.push({ at: now, tokens });
    second.slots = Math.max(second.slots, load.slots);
    for (const sum of [second, this.total]) {
      sum.requests++;
      sum.tokens += tokens;
    }
    return true;
  }

  #thisSecond(): Second {
    const index = Math.floor((this.#clock.now() - this.#began) / 1000);
    while (this.seconds.length <= index) this.seconds.push({ ...noLoad(), slots: this.#load.slots });
    return this.seconds[index] as Second;
  }
}

export function raiseTo(peak: Load, load: Load): void {
  peak.slots = Math.max(peak.slots, load.slots);
  peak.requests = Math.max(peak.requests, load.requests);
  peak.tokens = Math.max(peak.tokens, load.tokens);
}

/** The share that a load takes of the tightest limit. */
export function shareOf(load: Load, capacity: Load): number {
  return Math.max(load.slots / capacity.slots, load.requests / capacity.requests, load.tokens / capacity.tokens);
}
