import { Halt, Interrupted, type ModelConfig } from '#schema';
import type { CallOptions, Fault, ModelReply, ModelRequest } from '../contract.ts';
import { Backoff } from './backoff.ts';
import { Requester, type RequesterOptions } from './requester.ts';
import { rowError, runError, withProviderMessage } from './errors.ts';
import { isAboutRequest, isDenial, OutageWatch } from './outage-watch.ts';
import { type Controls, SUSPECT_AFTER } from './throttle-watch.ts';

/** A call gives up at this many failures. It is low because the scheduler gives a cell two more rounds. */
const MOST_FAILURES = 5;
/** A timeout is slow and may be billed, so it counts for more. */
const TIMEOUT_WEIGHT = 2;
/** Outages that one call may sit out with a clean slate afterwards. */
const MOST_OUTAGES = 3;
const FAILURE_WAITS = { firstMs: 250, longestMs: 2_000 };
/** Short, since it is the turnstile that eases the load on a provider. */
const THROTTLE_WAITS = { firstMs: 50, longestMs: 600 };

/** What one call has been through. */
interface History {
  tries: number;
  failures: number;
  outages: number;
  throttles: number;
  /** The controls as they stood when the call came under suspicion. */
  controls?: Controls;
}

/** The one retry layer, for one model of one provider. */
export class Route {
  readonly #requester: Requester;
  readonly #outages: OutageWatch;
  readonly #backoff = new Backoff();
  #isProbing = false;

  constructor(options: Omit<RequesterOptions, 'observe'>) {
    this.#requester = new Requester({ ...options, observe: (fault, serial) => this.#outages.observe(fault, serial) });
    this.#outages = new OutageWatch(this.#requester, options.turnstile, options.clock, options.patience);
  }

  async call(model: ModelConfig, request: ModelRequest, call: CallOptions): Promise<ModelReply> {
    const history: History = { tries: 0, failures: 0, outages: 0, throttles: 0 };
    for (;;) {
      const exchange = await this.#requester.send(model, request, call, history.throttles);
      if (exchange.ok) return exchange.reply;
      const { fault } = exchange;
      history.tries++;
      if (
        fault.kind === 'rejected' &&
        (await this.#outages.wasRefusingAll(model, call)) &&
        history.outages++ < MOST_OUTAGES
      )
        continue;
      if (fault.kind === 'rejected' || isAboutRequest(fault)) throw rowError(fault, history.tries);
      this.#requester.throwIfStopped(call);
      const delayMs =
        fault.kind === 'throttled'
          ? this.#afterThrottle(model, fault, history, call)
          : await this.#afterFailure(model, fault, history, call);
      await this.#requester.rest(delayMs, call.stop);
    }
  }

  async healthCheck(model: ModelConfig, signal: AbortSignal): Promise<void> {
    try {
      const exchange = await this.#outages.checkHealth(model, signal);
      const fault = exchange.ok ? faultOfTestReply(exchange.reply) : exchange.fault;
      if (fault) throw runError(model, fault, { requests: 1, ms: 0 });
    } catch (error) {
      // A health check holds no row, so the provider's words can't quote one.
      const said = this.#requester.probeMessage;
      throw error instanceof Halt && said ? withProviderMessage(error, said) : error;
    }
  }

  close(): void {
    this.#requester.end(new Interrupted());
  }

  /** The wait before the next try. Throws if the 429s are this row's own. */
  #afterThrottle(model: ModelConfig, fault: Fault, history: History, call: CallOptions): number {
    const { throttling } = this.#requester;
    if (++history.throttles >= SUSPECT_AFTER) {
      history.controls ??= throttling.controls;
      if (throttling.isRowsOwn(history.throttles - SUSPECT_AFTER, history.controls)) {
        throw rowError(fault, history.throttles);
      }
      if (history.throttles > SUSPECT_AFTER && !this.#isProbing && throttling.takeProbeTurn()) {
        void this.#sendControl(model, call.stop);
      }
    }
    return this.#backoff.delay(fault, history.throttles, THROTTLE_WAITS);
  }

  async #sendControl(model: ModelConfig, stop: AbortSignal): Promise<void> {
    this.#isProbing = true;
    try {
      await this.#requester.probe(model, stop);
    } catch (error) {
      if (!(error instanceof Interrupted)) this.#requester.end(error as Error);
    } finally {
      this.#isProbing = false;
    }
  }

  /** The wait before the next try. It gives up on the row only once the model has answered somebody else. */
  async #afterFailure(model: ModelConfig, fault: Fault, history: History, call: CallOptions): Promise<number> {
    history.failures += fault.kind === 'timeout' ? TIMEOUT_WEIGHT : 1;
    const isSpent = isDenial(fault) || history.failures >= MOST_FAILURES;
    if (isSpent || this.#outages.isTripped) {
      const { wasDown } = await this.#outages.awaitAnswer(model, call);
      if (wasDown && history.outages++ < MOST_OUTAGES) history.failures = 0;
      else if (isSpent) throw rowError(fault, history.tries);
    }
    return this.#backoff.delay(fault, history.failures, FAILURE_WAITS);
  }
}

/** Any chat reply will do: a reasoning model may spend all its tokens before it writes a word. */
function faultOfTestReply(reply: ModelReply): Fault | null {
  if ('embeddings' in reply && !reply.embeddings[0]?.length) return { kind: 'rejected', detail: 'no vector came back' };
  if ('images' in reply && reply.images.length === 0) return { kind: 'rejected', detail: 'no image came back' };
  return null;
}
