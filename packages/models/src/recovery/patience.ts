import type { ModelConfig } from '#schema';
import type { Fault } from '../contract.ts';
import { timeSpan } from './errors.ts';

/** Hiccups shorter than this go unmentioned. */
const FIRST_NOTICE_MS = 5_000;
const NOTICE_EVERY_MS = 60_000;
/** Long enough to read tens of gigabytes from a slow disk, and short of a Lambda's life. */
const LOADING_MS = 600_000;
const LONGEST_GAP_MS = 15_000;

/** How long one model may be out of service before the run stops. It tells the user that it is waiting. */
export class Patience {
  readonly #wishedMs: number;
  readonly #onNotice: ((message: string) => void) | undefined;
  #toldAtMs: number | undefined;

  constructor(wishedMs = 0, onNotice?: (message: string) => void) {
    this.#wishedMs = wishedMs;
    this.#onNotice = onNotice;
  }

  /** The usual limit for this fault, or a longer one that the job or the fault calls for. */
  limitMs(fault: Fault, usualMs: number): number {
    return Math.max(usualMs, this.#wishedMs, fault.isLoading ? LOADING_MS : 0);
  }

  /** The least time between two tries, which grows once the usual limit has passed. */
  gapMs(lastedMs: number, usualMs: number): number {
    return Math.min(LONGEST_GAP_MS, Math.max(0, lastedMs - usualMs) / 10);
  }

  waiting(model: ModelConfig, fault: Fault, ms: number, limitMs: number): void {
    if (ms < (this.#toldAtMs === undefined ? FIRST_NOTICE_MS : this.#toldAtMs + NOTICE_EVERY_MS)) return;
    this.#toldAtMs = ms;
    const cause = fault.isLoading ? 'it is still loading' : fault.detail;
    this.#onNotice?.(`Waiting for ${nameOf(model)}: ${cause}, for ${timeSpan(ms)} of at most ${timeSpan(limitMs)}.`);
  }

  /** The health check has had no answer of any kind. */
  silent(model: ModelConfig, ms: number): void {
    this.#onNotice?.(`Waiting for ${nameOf(model)}: no reply to a test request after ${timeSpan(ms)}.`);
  }

  answered(model: ModelConfig): void {
    if (this.#toldAtMs === undefined) return;
    this.#toldAtMs = undefined;
    this.#onNotice?.(`Going on: ${nameOf(model)} answers again.`);
  }
}

function nameOf({ model, provider }: ModelConfig): string {
  return `model "${model}" of provider "${provider}"`;
}
