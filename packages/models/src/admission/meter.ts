/** A minute, and a margin for requests that reach the provider later than they were let through. */
const WINDOW_MS = 61_000;
/** How much unused pace may be saved up, so that late timers cost no throughput. */
const SAVED_MS = 1_000;

/** What a request is thought to use before it is sent. */
export interface Estimate {
  likely: number;
  most: number;
  /** What it counts for until its reply comes, where that is less than the most. */
  held?: number;
}

export interface Charge {
  readonly at: number;
  readonly likely: number;
  amount: number;
  next?: Charge;
}

/**
 * One limit per minute. A sliding window keeps every minute within it. Requests are also spread evenly from the
 * start, so that a string of short-lived processes can't each spend a minute's worth at once.
 */
export class Meter {
  readonly unit: 'requests' | 'tokens';
  readonly #perMinute: number;
  #fraction = 1;
  #lanes = 1;
  #share: number;
  #pacedUntil: number;
  #used = 0;
  #oldest: Charge | undefined;
  #newest: Charge | undefined;

  constructor(unit: Meter['unit'], perMinute: number, now: number) {
    this.unit = unit;
    this.#perMinute = perMinute;
    this.#share = perMinute;
    this.#pacedUntil = now;
  }

  setLanes(lanes: number): void {
    this.#lanes = lanes;
    const share = (this.#perMinute * this.#fraction) / lanes;
    this.#share = share < 1 ? share : Math.floor(share);
  }

  /** The part of the limit that is this run's, to be divided among its lanes. */
  setFraction(fraction: number, now: number): void {
    const before = this.#share;
    this.#fraction = fraction;
    this.setLanes(this.#lanes);
    if (this.#pacedUntil > now) this.#pacedUntil = now + ((this.#pacedUntil - now) * before) / this.#share;
    if (this.#share >= before) return;
    // What was sent under a larger share was within it, and must not hold up the smaller one for a minute.
    this.#used = 0;
    for (let charge = this.#oldest; charge; charge = charge.next) {
      charge.amount = Math.round((charge.amount * this.#share) / before);
      this.#used += charge.amount;
    }
  }

  /** The part of the limit that the run takes if each of its lanes uses this much in a minute. */
  fractionOf(amount: number): number {
    return (amount * this.#lanes) / this.#perMinute;
  }

  /** When to ask again, or `now` or earlier if the request fits. One larger than the limit goes alone. */
  readyAt({ most }: Estimate, now: number): number {
    while (this.#oldest && this.#oldest.at + WINDOW_MS <= now) {
      this.#used -= this.#oldest.amount;
      this.#oldest = this.#oldest.next;
    }
    const isFull = this.#used > 0 && this.#used + most > this.#share;
    return Math.max(this.#pacedUntil, isFull && this.#oldest ? this.#oldest.at + WINDOW_MS : now);
  }

  charge({ likely, most, held = most }: Estimate, now: number): Charge {
    const charge: Charge = { at: now, likely, amount: held };
    if (this.#oldest && this.#newest) this.#newest.next = charge;
    else this.#oldest = charge;
    this.#newest = charge;
    this.#used += held;
    this.#pacedUntil = Math.max(this.#pacedUntil, now - SAVED_MS) + this.#duration(likely);
    return charge;
  }

  /** Replaces an estimate with what was really used. */
  settle(charge: Charge, amount: number): void {
    if (this.#oldest && charge.at >= this.#oldest.at) this.#used += amount - charge.amount;
    charge.amount = amount;
    this.#pacedUntil += this.#duration(amount) - this.#duration(charge.likely);
  }

  #duration(amount: number): number {
    return (amount * 60_000) / this.#share;
  }
}
