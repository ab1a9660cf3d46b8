import type { Dispatcher } from 'undici';
import { type Clock, messageOf, onAbort, sleep, systemClock } from '#base';
import { FanmillError } from '#schema';

const TRIES = 7;
/** A deployment's throttle is shared by all its callers, and an upload of many files alone can keep it spent. */
const THROTTLED_TRIES = 24;
const FIRST_PAUSE_MS = 125;
const LONGEST_PAUSE_MS = 4_000;

export interface Sending extends Pick<Dispatcher.RequestOptions, 'method' | 'body'> {
  headers?: Record<string, string>;
}

export type Reply = Pick<Dispatcher.ResponseData, 'statusCode' | 'body'>;

/** How long to go on when the gateway itself answers with a fault, as it does when Lambda throttles the API. */
export interface Patience {
  ms: number;
  onNotice: ((message: string) => void) | undefined;
  clock: Clock;
}

/** A fault that another try may not meet. */
class PassingFault extends Error {}

/**
 * Sends a request and reads its reply, trying again after a throttle and, if it is safe to repeat, after a server's
 * fault or a broken connection. Redirects are not followed, so credentials go nowhere else. undici's own retries would
 * send one signature and one body again, and both must be made afresh.
 */
export async function exchange<T>(
  url: URL,
  prepare: () => Promise<Sending>,
  read: (reply: Reply) => Promise<T>,
  { repeatable = true, signal, patience }: { repeatable?: boolean; signal?: AbortSignal; patience?: Patience } = {},
): Promise<T> {
  const { request } = (await import('undici')).default;
  const clock = patience?.clock ?? systemClock;
  const patientUntil = clock.now() + (patience?.ms ?? 0);
  for (let [tries, faults] = [1, 0]; ; tries++) {
    // undici would add a listener to the caller's signal for each request under way.
    const aborting = new AbortController();
    const stopListening = signal && onAbort(signal, () => aborting.abort());
    try {
      signal?.throwIfAborted();
      const reply = await request(url, { ...(await prepare()), signal: aborting.signal });
      const { statusCode, headers } = reply;
      const isFault = repeatable && [500, 502, 503].includes(statusCode);
      // Every reply of the service's own has this header.
      const isAwaited = isFault && headers['cache-control'] !== 'no-store' && clock.now() < patientUntil;
      if (!(statusCode === 429 ? tries < THROTTLED_TRIES : isAwaited || (isFault && ++faults < TRIES))) {
        return await read(reply);
      }
      await reply.body.dump();
      if (isAwaited && tries === TRIES) {
        patience?.onNotice?.(
          `${url.origin} answers with HTTP ${statusCode}, as when its account has no Lambda free. Still trying.`,
        );
      }
      throw new PassingFault();
    } catch (error) {
      if (signal?.aborted) throw new FanmillError('cancelled', 'The request was cancelled.');
      if (error instanceof FanmillError) throw error;
      if (!(error instanceof PassingFault) && (++faults >= TRIES || !repeatable)) {
        // Only the origin, since the rest of a link is a credential.
        throw new FanmillError('remote_unreachable', `Could not reach ${url.origin}: ${messageOf(error)}`, {
          cause: error,
        });
      }
    } finally {
      stopListening?.();
    }
    const pause = Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS);
    await sleep(clock, pause * (0.5 + Math.random()), signal);
  }
}
