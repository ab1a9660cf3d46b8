import type { Ceilings } from './host.ts';

/** Functions that no run may take: a fifth of the quota, and at most this many. */
const MOST_KEPT_FREE = 10;

/**
 * Lowers the ceilings until all runs together leave some of the account's functions free: first the runs at once,
 * then each run's lanes. A map refills a freed function at once, so otherwise not even a cancel would get one.
 */
export function fitToQuota<T extends Ceilings & { max_lanes: number }>(ceilings: T, quota: number): T {
  const usable = Math.max(1, quota - Math.min(MOST_KEPT_FREE, Math.ceil(quota / 5)));
  const max_lanes = Math.min(ceilings.max_lanes, usable);
  return { ...ceilings, max_lanes, max_runs: Math.min(ceilings.max_runs, Math.floor(usable / max_lanes)) };
}
