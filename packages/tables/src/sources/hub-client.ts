import { messageOf, sleep, systemClock } from '#base';
import { resolveKey, type SeedSource, StoreError } from '#schema';
import { badSeed } from '../format.ts';
import type { SeedOptions } from '../table.ts';

export type HubSource = Extract<SeedSource, { seed_type: 'hf' }>;
/** Answers null for what does not exist. */
export type Ask = (url: string, headers?: Record<string, string>) => Promise<Response | null>;

const TRIES = 3;
/** The Hub counts requests in windows of five minutes. */
const WAIT_MS = { first: 1000, longest: 30_000, total: 6 * 60_000 };

export function hubClient(source: HubSource, root: string, options: SeedOptions): Ask {
  const { origin } = new URL(source.endpoint);
  const { clock = systemClock, signal } = options;
  const stated = statedToken(source, options);
  let token = stated ?? (options.env.HF_TOKEN?.trim() || null);
  return async (url, headers = {}) => {
    for (let [faults, waitedMs] = [0, 0]; ; ) {
      // `fetch` drops the header when it is redirected to another origin, as downloads are.
      const authorization = token && new URL(url).origin === origin ? { authorization: `Bearer ${token}` } : undefined;
      const response = await fetch(url, { headers: { ...headers, ...authorization } }).catch(() => null);
      if (response?.ok) return response;
      await response?.body?.cancel();
      const status = response?.status ?? 500;
      if (status === 404) return null;
      if (status === 401 && authorization && !stated) {
        // A token that has expired must not keep anyone from a public data set.
        token = null;
        continue;
      }
      if (status === 401 || status === 403) {
        const advice = "If the data set is private or gated, set HF_TOKEN, or the source's token, to one with access.";
        throw badSeed(root, `The Hub refused access (HTTP ${status}). Check the name. ${advice}`);
      }
      const fault = response ? `answered HTTP ${status}` : 'did not answer';
      if (status === 429 || status === 503 || (status >= 500 && ++faults < TRIES)) {
        const growingMs = Math.min(waitedMs + WAIT_MS.first, WAIT_MS.longest);
        const waitMs = Math.max(askedWaitMs(response?.headers, clock.now()) ?? growingMs, WAIT_MS.first);
        if ((waitedMs += waitMs) <= WAIT_MS.total) {
          options.onNotice?.(`The Hub ${fault}. Trying again in ${Math.ceil(waitMs / 1000)} s.`);
          await sleep(clock, waitMs, signal);
          if (!signal?.aborted) continue;
        }
      }
      const advice = status === 429 && !token ? ' Its limits are higher with HF_TOKEN set.' : '';
      throw new StoreError(`Could not read ${root} from ${origin}: it ${fault}.${advice}`);
    }
  };
}

function statedToken({ token }: HubSource, { env, path }: SeedOptions): string | null {
  try {
    return resolveKey(token, env);
  } catch (error) {
    throw badSeed(`${path}.token`, messageOf(error));
  }
}

/** From `Retry-After`, or the Hub's own `RateLimit: "api";r=0;t=55`, which says when a spent window ends. */
function askedWaitMs(headers: Headers | undefined, now: number): number | undefined {
  const asked = headers?.get('retry-after') ?? /;\s*r=0\s*;\s*t=(\d+)/.exec(headers?.get('ratelimit') ?? '')?.[1] ?? '';
  const waitMs = /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now;
  return Number.isNaN(waitMs) ? undefined : waitMs;
}
