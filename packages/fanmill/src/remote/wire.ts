import type { Dispatcher } from 'undici';
import { messageOf, sleep, systemClock } from '#base';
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

/** A fault that another try may not meet. */
class PassingFault extends Error {}

/**
 * Sends a request and reads its reply, trying again after a throttle and, if it is safe to repeat, after a server's
 * fault or a broken connection. Redirects are not followed, so credentials go nowhere else.
 */
export async function exchange<T>(
  url: URL,
  prepare: () => Promise<Sending>,
  read: (reply: Reply) => Promise<T>,
  { repeatable = true, signal }: { repeatable?: boolean; signal?: AbortSignal } = {},
): Promise<T> {
  const { request } = (await import('undici')).default;
  for (let tries = 1; ; tries++) {
    const isLast = tries >= TRIES;
    try {
      const reply = await request(url, { ...(await prepare()), signal });
      const isPassing =
        reply.statusCode === 429
          ? tries < THROTTLED_TRIES
          : !isLast && repeatable && [500, 502, 503].includes(reply.statusCode);
      if (!isPassing) return await read(reply);
      await reply.body.dump();
      throw new PassingFault();
    } catch (error) {
      if (signal?.aborted) throw new FanmillError('cancelled', 'The request was cancelled.');
      if (error instanceof FanmillError) throw error;
      if (!(error instanceof PassingFault) && (isLast || !repeatable)) {
        // Only the origin, since the rest of a link is a credential.
        throw new FanmillError('remote_unreachable', `Could not reach ${url.origin}: ${messageOf(error)}`, {
          cause: error,
        });
      }
    }
    const pause = Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS);
    await sleep(systemClock, pause * (0.5 + Math.random()), signal);
  }
}
