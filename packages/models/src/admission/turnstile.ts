import TinyQueue from 'tinyqueue';
import { onAbort } from '#base';
import { type AdmissionConfig, Interrupted } from '#schema';
import { type Concurrency, concurrencyFor } from './concurrency.ts';
import type { Dispatcher, Line } from './dispatcher.ts';
import type { Charge, Estimate, Meter } from './meter.ts';

/** Probes go before everything, and pass a turnstile that is held. */
export const PROBE_PRIORITY = -Infinity;
const ONE_REQUEST: Estimate = { likely: 1, most: 1 };
export const ONE = (): Estimate => ONE_REQUEST;

/** Leave to send one request. */
export interface Permit {
  readonly admittedUnder: number;
  /** One for each of the turnstile's meters. */
  readonly charges: Charge[];
}

interface Waiter {
  readonly priority: number;
  readonly arrival: number;
  readonly tokens: () => Estimate;
  readonly stop: AbortSignal;
  readonly admit: (permit: Permit) => void;
  readonly refuse: (error: Error) => void;
  readonly stopListening: () => void;
}

interface TurnstileOptions {
  cap: number;
  meters: readonly Meter[];
  admission: AdmissionConfig | null;
  dispatcher: Dispatcher;
}

/** The way to one model of one provider: a priority queue in front of its permits and its limits per minute. */
export class Turnstile implements Line {
  readonly concurrency: Concurrency;
  readonly metersTokens: boolean;
  running = 0;
  readonly #options: TurnstileOptions;
  readonly #queue = new TinyQueue<Waiter>([], (a, b) =>
    a.priority === b.priority ? a.arrival - b.arrival : a.priority - b.priority,
  );
  #arrivals = 0;
  #share: number;
  #isHeld = false;
  #pausedUntil = 0;
  #rampMs: number;
  #openedAt: number | undefined;

  constructor(options: TurnstileOptions) {
    this.#options = options;
    this.#share = options.cap;
    this.#rampMs = (options.admission?.startup_ramp_seconds ?? 0) * 1000;
    this.concurrency = concurrencyFor(options.cap, options.admission);
    this.metersTokens = options.meters.some(({ unit }) => unit === 'tokens');
    options.dispatcher.add(this);
  }

  /** Waits for a permit. Throws `Interrupted` when `stop` aborts first. */
  enter(priority: number, tokens: () => Estimate, stop: AbortSignal): Promise<Permit> {
    const { dispatcher } = this.#options;
    return new Promise((admit, refuse) => {
      const stopListening = onAbort(stop, () => {
        refuse(new Interrupted());
        dispatcher.dispatch();
      });
      this.#queue.push({ priority, arrival: this.#arrivals++, tokens, stop, admit, refuse, stopListening });
      dispatcher.dispatch();
    });
  }

  /** Frees a permit. With `tokens` unknown, the estimate stands. */
  leave(permit: Permit, tokens: number | undefined): void {
    this.running--;
    if (tokens !== undefined && this.metersTokens) {
      this.#options.meters.forEach((meter, index) => {
        if (meter.unit === 'tokens') meter.settle(permit.charges[index] as Charge, tokens);
      });
    }
    this.#options.dispatcher.dispatch();
  }

  setLanes(lanes: number): void {
    this.#share = Math.max(1, Math.floor(this.#options.cap / lanes));
    this.concurrency.setCap(this.#share);
    for (const meter of this.#options.meters) meter.setLanes(lanes);
    this.#options.dispatcher.dispatch();
  }

  /** For when a meter has changed. */
  review(): void {
    this.#options.dispatcher.dispatch();
  }

  /** While held, only probes pass. */
  hold(isHeld: boolean): void {
    if (isHeld === this.#isHeld) return;
    this.#isHeld = isHeld;
    this.#options.dispatcher.dispatch();
  }

  /** Nothing passes before this time, which replaces any earlier one. It is set with a permit held. */
  pauseUntil(time: number): void {
    this.#pausedUntil = time;
  }

  endRamp(): void {
    this.#rampMs = 0;
  }

  refuseAll(error: Error): void {
    for (let waiter = this.#queue.pop(); waiter; waiter = this.#queue.pop()) {
      waiter.stopListening();
      waiter.refuse(error);
    }
    this.#options.dispatcher.dispatch();
  }

  readyAt(now: number): number {
    while (this.#queue.peek()?.stop.aborted) this.#queue.pop();
    const first = this.#queue.peek();
    if (!first || this.running >= this.concurrency.limit) return Infinity;
    if (this.#isHeld && first.priority !== PROBE_PRIORITY) return Infinity;
    let readyAt = Math.max(this.#pausedUntil, this.#rampedAt());
    for (const meter of this.#options.meters) readyAt = Math.max(readyAt, meter.readyAt(demand(meter, first), now));
    return readyAt;
  }

  firstPriority(): number {
    return this.#queue.peek()?.priority ?? Infinity;
  }

  admitFirst(now: number): void {
    const waiter = this.#queue.pop() as Waiter;
    this.running++;
    this.#openedAt ??= now;
    waiter.stopListening();
    const charges = this.#options.meters.map((meter) => meter.charge(demand(meter, waiter), now));
    waiter.admit({ admittedUnder: this.concurrency.limit, charges });
  }

  /** When the ramp, which climbs evenly from one permit to all of them, has room for one more request. */
  #rampedAt(): number {
    if (this.#rampMs === 0 || this.running === 0) return 0;
    return (this.#openedAt ?? 0) + (this.#rampMs * this.running) / (this.#share - 1);
  }
}

function demand(meter: Meter, waiter: Waiter): Estimate {
  return meter.unit === 'tokens' ? waiter.tokens() : ONE_REQUEST;
}
