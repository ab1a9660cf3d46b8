/**
 * Shares each of a provider's limits among the runs that are using it. One record, changed only by conditional write,
 * holds every run's claims. A run changes only its own, and takes only what the others have let go of, so the shares
 * never add up to more than the limit.
 */
import * as z from 'zod';
import { type Clock, sum } from '#base';
import type { SharedLimits } from '#models';
import type { Store } from '#store';

const SHARES = 'control/shares.json';

const GOOD_FOR_MS = 6_000;
/** A run's other processes may go on with its old share for as long as that is good. A second more covers slow writes. */
const HELD_MS = GOOD_FOR_MS + 1_000;
/** A want is renewed after the first, lowered if no process of the run has renewed it by the second, and lapses at the third. */
const AGE_MS = { renewed: 10_000, lowered: 20_000, lapsed: 30_000 };
/** Each process may send a short burst, so several runs share a little less than the whole. */
const SHARED_OUT = 0.98;
const MOST_CONFLICTS = 8;

const claimSchema = z.object({
  limit: z.string(),
  run: z.string(),
  /** Like `share` and `held`, a fraction of the limit. */
  want: z.number(),
  wanted_at: z.number(),
  share: z.number(),
  held: z.number(),
  held_until: z.number(),
});
type Claim = z.output<typeof claimSchema>;

export interface RunShares extends SharedLimits {
  /** Gives the run's shares back at once. Otherwise they lapse. */
  release(): Promise<void>;
}

/** `store` is the host's. */
export function sharesOf(store: Store, clock: Clock, run: string): RunShares {
  /** Null if other writers kept coming first. */
  const update = async (change: (claims: Claim[], now: number) => Claim[]): Promise<Claim[] | null> => {
    for (let conflicts = 0; conflicts < MOST_CONFLICTS; conflicts++) {
      const found = await store.get(SHARES);
      const now = clock.now();
      const stored = found ? z.array(claimSchema).parse(JSON.parse(found.body.toString())) : [];
      const live = stored.filter(({ wanted_at }) => now - wanted_at < AGE_MS.lapsed);
      const next = change(live, now);
      if (next.length === live.length && next.every((claim) => live.includes(claim))) return live;
      if (await store.put(SHARES, JSON.stringify(next), { ifTag: found?.tag ?? null })) return next;
    }
    return null;
  };
  return {
    goodForMs: GOOD_FOR_MS,
    async claim(wants) {
      const claims = await update((live, now) => [
        ...live.filter((claim) => claim.run !== run || !wants.has(claim.limit)),
        ...Array.from(wants, ([limit, want]) => revised(live, { limit, run, want }, now)),
      ]);
      return new Map(claims?.filter((claim) => claim.run === run).map(({ limit, share }) => [limit, share]));
    },
    async release() {
      await update((live) => live.filter((claim) => claim.run !== run));
    },
  };
}

/** The run's claim as it should now stand, or the stored one itself if no change is worth a write. */
function revised(live: Claim[], { limit, run, want }: Pick<Claim, 'limit' | 'run' | 'want'>, now: number): Claim {
  const others = live.filter((claim) => claim.limit === limit && claim.run !== run);
  const fresh = { limit, run, want, wanted_at: -Infinity, share: 0, held: 0, held_until: 0 };
  const old = live.find((claim) => claim.limit === limit && claim.run === run) ?? fresh;
  const isRestated =
    want > 1.25 * old.want || now - old.wanted_at >= (want < old.want ? AGE_MS.lowered : AGE_MS.renewed);
  const claim = isRestated ? { ...old, want, wanted_at: now } : old;

  const whole = others.length > 0 ? SHARED_OUT : 1;
  const free = whole - sum(others, (other) => taken(other, now));
  const fair = fairShare(
    whole,
    claim.want,
    others.map((other) => other.want),
  );
  const share = Math.min(fair, Math.max(old.share, free));
  if (Math.abs(share - old.share) < 0.01 * fair) return claim;
  return share < old.share
    ? { ...claim, share, held: taken(old, now), held_until: now + HELD_MS }
    : { ...claim, share };
}

function taken({ share, held, held_until }: Claim, now: number): number {
  return now < held_until ? Math.max(share, held) : share;
}

/** Equal parts, but what one run can't use goes to the others, and what none can use goes to all. */
function fairShare(whole: number, want: number, others: number[]): number {
  const wants = [want, ...others].sort((a, b) => a - b);
  let left = whole;
  for (const [index, smallest] of wants.entries()) {
    const equal = left / (wants.length - index);
    if (smallest >= equal) return Math.min(want, equal);
    left -= smallest;
  }
  return want + left / wants.length;
}
