import type { ModelConfig } from '#schema';
import type { Exchange, ModelRequest } from '../contract.ts';
import { estimateInputTokens } from '../usage.ts';

/** Rows that must time out, close together, to raise suspicion. It is also the number of calls in a trial. */
const SAMPLE = 8;
/** The share of calls that is meant by "most". */
const MOST = 0.75;
/** Taken for the length of a reply that never came, until a longer one is seen. */
const FIRST_GUESS_TOKENS = 1_024;

/** What the watch needs to know of one request. */
export interface Timed {
  /** Its place among the rows' requests, in the order of sending. */
  place: number;
  row: number;
  isOnTrial: boolean;
}

/**
 * Works out whether most calls to a model take longer than its `timeout`. A burst of timeouts only raises suspicion,
 * since a dropped network gives one too. Calls that are sent once the model answers again are the trial.
 */
export class TimeoutWatch {
  readonly #slowRows = new Set<number>();
  /** The timeouts since the earliest of the last few rows that had their first. */
  #recent: { place: number; isRowsFirst: boolean }[] = [];
  #isSuspect = false;
  #trial: { sent: number; ended: number; timedOut: number } | undefined;
  #sent = 0;
  #hasAnsweredRow = false;
  #longestReply = FIRST_GUESS_TOKENS;

  /** Notes that a row's request is leaving. */
  sending(row: number): Timed {
    const trial = this.#trial;
    // While other rows get answers, a few that are slow every time are not most calls.
    const isOnTrial = !!trial && trial.sent < SAMPLE && !(this.#hasAnsweredRow && this.#slowRows.has(row));
    if (isOnTrial) trial.sent++;
    return { place: this.#sent++, row, isOnTrial };
  }

  /** Takes every outcome, a probe's without `sent`. True once it is shown that most calls time out. */
  observe(exchange: Exchange, sent: Timed | undefined): boolean {
    const timedOut = !exchange.ok && exchange.fault.kind === 'timeout';
    if (exchange.ok) {
      this.#hasAnsweredRow ||= sent !== undefined;
      this.#longestReply = Math.max(this.#longestReply, exchange.tokens?.output ?? 0);
      if (this.#isSuspect) this.#trial ??= { sent: 0, ended: 0, timedOut: 0 };
    } else if (timedOut && sent) this.#note(sent);
    return sent?.isOnTrial === true && this.#judge(timedOut);
  }

  /** What a provider may bill for a request that we stopped waiting for. */
  guessTokens({ inference_parameters }: ModelConfig, request: ModelRequest): { input: number; output: number } {
    const output = Math.min(inference_parameters.max_tokens ?? Infinity, this.#longestReply);
    return { input: estimateInputTokens(request), output: request.kind === 'embedding' ? 0 : output };
  }

  #note({ place, row }: Timed): void {
    const isRowsFirst = !this.#slowRows.has(row);
    this.#slowRows.add(row);
    if (this.#isSuspect) return;
    this.#recent.push({ place, isRowsFirst });
    const earliest = this.#recent.filter((timeout) => timeout.isRowsFirst).at(-SAMPLE);
    if (!earliest || !isRowsFirst) return;
    this.#recent = this.#recent.slice(this.#recent.indexOf(earliest));
    // By the order of sending: in the order of ending, timeouts bunch behind the quick answers.
    const places = this.#recent.map((timeout) => timeout.place);
    this.#isSuspect = places.length >= MOST * (Math.max(...places) - Math.min(...places) + 1);
  }

  #judge(timedOut: boolean): boolean {
    const trial = this.#trial;
    if (!trial) return false;
    if (timedOut && ++trial.timedOut >= MOST * SAMPLE) return true;
    if (++trial.ended === SAMPLE) [this.#trial, this.#isSuspect, this.#recent] = [undefined, false, []];
    return false;
  }
}
