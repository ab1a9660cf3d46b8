import { setTimeout } from 'node:timers/promises';
import { TestRunner } from 'vitest';

const PAUSE_MS = { first: 10, longest: 500 };

/**
 * Asks until the answer is truthy, ever less often, since asking takes CPU from what is waited for.
 * Only the test's own timeout bounds the wait.
 */
export async function until<T>(ask: () => T | Promise<T>): Promise<T> {
  const signal = TestRunner.getCurrentTest()?.context.signal;
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(1.5 * pauseMs, PAUSE_MS.longest)) {
    const answer = await ask();
    if (answer) return answer;
    await setTimeout(pauseMs, undefined, { signal });
  }
}
