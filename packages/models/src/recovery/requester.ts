import { type Clock, onAbort, randomAt } from '#base';
import { Interrupted, type ModelConfig, type ModelUsage } from '#schema';
import { TokenForecast } from '../admission/forecast.ts';
import { type Turnstile, ONE, PROBE_PRIORITY } from '../admission/turnstile.ts';
import type { CallOptions, Exchange, Fault, ModelRequest, Transport } from '../contract.ts';
import type { Tariff } from '../prices.ts';
import { timeoutOf } from '../providers/client.ts';
import { usageOf } from '../usage.ts';
import { runError, tooSlow } from './errors.ts';
import type { Patience } from './patience.ts';
import { type Sent, ThrottleWatch } from './throttle-watch.ts';
import { TimeoutWatch } from './timeout-watch.ts';

export interface RequesterOptions {
  turnstile: Turnstile;
  transport: Transport;
  tariff: Promise<Tariff>;
  clock: Clock;
  cooldownSeconds: number | undefined;
  patience: Patience;
  /** Told of every outcome, with the request's place in the order of sending. */
  observe(fault: Fault | null, serial: number): void;
}

const PROBES: Record<ModelConfig['inference_parameters']['generation_type'], ModelRequest> = {
  'chat-completion': {
    kind: 'chat',
    messages: [{ role: 'user', content: [{ type: 'text', text: 'Hello! Answer in one word.' }] }],
  },
  embedding: { kind: 'embedding', input: ['Hello!'] },
  image: { kind: 'image', prompt: 'A plain blue circle.', context: [] },
};

/** Sends single requests to one model of one provider, each within its limits and each accounted for. */
export class Requester {
  readonly throttling: ThrottleWatch;
  /** How many requests have left so far. */
  serial = 0;
  /** The provider's own words on the latest probe, if that failed. */
  probeMessage: string | undefined;
  readonly #options: RequesterOptions;
  readonly #forecast = new TokenForecast();
  readonly #timeouts = new TimeoutWatch();
  readonly #ending = new AbortController();
  #endedBy: Error | undefined;
  #tariff: Tariff | undefined;

  constructor(options: RequesterOptions) {
    this.#options = options;
    this.throttling = new ThrottleWatch(options.turnstile, options.clock, options.cooldownSeconds, options.patience);
  }

  /** Aborts when the requester ends. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  /** `throttles` is the number of 429s that this call has met so far. */
  async send(model: ModelConfig, request: ModelRequest, call: CallOptions, throttles: number): Promise<Exchange> {
    const { turnstile, transport } = this.#options;
    this.throwIfStopped(call);
    const estimate = turnstile.metersTokens ? this.#forecast.estimate(model, request) : ONE;
    const permit = await turnstile.enter(call.priority, estimate, call.stop);
    let tokens: number | undefined = 0;
    try {
      const tariff = (this.#tariff ??= await this.#options.tariff);
      this.throwIfStopped(call);
      const preparing = call.beforeSend?.();
      if (preparing) {
        await preparing;
        this.throwIfStopped(call);
      }
      const serial = this.serial++;
      const isControl = this.throttling.sending(throttles);
      const isProbe = call.priority === PROBE_PRIORITY;
      const timed = isProbe ? undefined : this.#timeouts.sending(call.priority);
      const exchange = await transport(model, request, call);
      if (!exchange.ok && call.abort.aborted) throw new Interrupted();
      tokens = tokensUsed(exchange);
      if (isProbe) this.probeMessage = exchange.ok ? undefined : exchange.fault.message;
      if (exchange.ok && !isProbe && turnstile.metersTokens) this.#forecast.learn(request, exchange.tokens);
      this.#learn(model, exchange, { permit, isControl, throttles, isProbe });
      if (this.#timeouts.observe(exchange, timed)) this.end(tooSlow(model, timeoutOf(model)));
      call.onOutcome?.(
        model.model,
        this.#usageOf(model, request, exchange, tariff),
        exchange.ok ? exchange.reply : null,
      );
      this.#options.observe(exchange.ok ? null : exchange.fault, serial);
      return exchange;
    } finally {
      turnstile.leave(permit, tokens);
    }
  }

  /** A small request that belongs to no row, with the alias's own parameters. */
  probe(model: ModelConfig, stop: AbortSignal): Promise<Exchange> {
    const call = { priority: PROBE_PRIORITY, random: randomAt([0, 0], 0), stop, abort: stop };
    return this.send(model, PROBES[model.inference_parameters.generation_type], call, 0);
  }

  /** Like `sleep`, but it also wakes when the requester ends. */
  rest(delayMs: number, stop: AbortSignal): Promise<void> {
    if (stop.aborted || this.#endedBy) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        for (const cancel of cancels) cancel();
        resolve();
      };
      const cancels = [this.#options.clock.after(delayMs, wake), onAbort(stop, wake), onAbort(this.ended, wake)];
    });
  }

  /** Every call that is waiting, and every later one, throws the first error given here. Returns that error. */
  end(error: Error): Error {
    this.#endedBy ??= error;
    this.#options.turnstile.refuseAll(this.#endedBy);
    this.#ending.abort();
    return this.#endedBy;
  }

  throwIfStopped({ stop, abort }: Pick<CallOptions, 'stop' | 'abort'>): void {
    if (this.#endedBy) throw this.#endedBy;
    if (stop.aborted || abort.aborted) throw new Interrupted();
  }

  /** A provider goes on with a request that timed out, and may well bill it. */
  #usageOf(model: ModelConfig, request: ModelRequest, exchange: Exchange, tariff: Tariff): Partial<ModelUsage> {
    const usage = usageOf(exchange, tariff);
    if (exchange.ok || exchange.fault.kind !== 'timeout' || exchange.billed) return usage;
    const billed = { tokens: this.#timeouts.guessTokens(model, request), images: request.kind === 'image' ? 1 : 0 };
    const { total_tokens = 0, cost_usd } = usageOf({ ...exchange, billed }, tariff);
    return { ...usage, timed_out: { requests: 1, tokens: total_tokens, cost_usd: cost_usd ?? 0 } };
  }

  #learn(model: ModelConfig, exchange: Exchange, sent: Sent): void {
    if (exchange.ok) {
      if (this.throttling.succeeded(sent)) this.#options.patience.answered(model);
    } else if (exchange.fault.kind === 'throttled') {
      const endless = this.throttling.throttled(model, exchange.fault, sent);
      if (endless) this.end(runError(model, exchange.fault, endless));
    } else if (exchange.fault.kind === 'quota') {
      this.end(runError(model, exchange.fault, { requests: 1, ms: 0 }));
    }
  }
}

/** Undefined when the provider may have done work that it did not report. */
function tokensUsed(exchange: Exchange): number | undefined {
  const tokens = exchange.ok ? exchange.tokens : exchange.billed?.tokens;
  if (tokens) return tokens.input + tokens.output;
  return exchange.ok || exchange.fault.kind === 'timeout' ? undefined : 0;
}
