import { sleep } from '#base';
import type { RunContext } from '../context/context.ts';
import { waveWarnings } from '../ledger/waves.ts';
import { cancelJobsKey } from '../records/wave.ts';

/** A process that is running anyway may as well look more often than the state machine does. */
const LONGEST_WAIT_MS = 60_000;
const CANCEL_POLL_MS = 2_000;
const REMINDER_MS = 600_000;

/** The local counterpart of the state machine's Wait state. It says what it waits for, and wakes for a cancel. */
export function waiterFor({
  store,
  runtime,
  control,
  progress,
  generation,
}: RunContext): (seconds: number) => Promise<void> {
  const { clock } = runtime;
  let told = { message: '', at: 0 };
  let isCancelled = false;
  return async (seconds) => {
    const message = progress.state && waveWarnings(progress.state)[0]?.message;
    if (message && (message !== told.message || clock.now() - told.at >= REMINDER_MS)) {
      told = { message, at: clock.now() };
      runtime.onEvent?.({ type: 'notice', message });
    }
    // After a stop, the only wait is for cancelled jobs to end.
    const stop = control.stop.aborted ? undefined : control.stop;
    const until = clock.now() + Math.min(seconds * 1000, LONGEST_WAIT_MS);
    while (clock.now() < until && !stop?.aborted) {
      await sleep(clock, Math.min(CANCEL_POLL_MS, until - clock.now()), stop);
      if (!isCancelled && (isCancelled = (await store.stat(cancelJobsKey(generation))) !== null)) return;
    }
  };
}
