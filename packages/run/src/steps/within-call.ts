import { onAbort } from '#base';
import { Halt } from '#schema';
import type { RunContext } from '../context/context.ts';

/** The share of the time until the deadline that a wait may take. */
const WAITING_SHARE = 0.9;
/** Two default timeouts, which is what a provider that never answers gets in one process. */
const LEAST_WAIT_MS = 1_200_000;

/**
 * Interrupts a wait for a provider before the process's deadline, so that the step is called again. Each call begins
 * its wait anew, so the bound on all of them together is kept here.
 */
export async function waitWithinCall(
  {
    runtime: { clock, deadline },
    control,
    invocation,
    job,
  }: Pick<RunContext, 'runtime' | 'control' | 'invocation' | 'job'>,
  wait: (stop: AbortSignal) => Promise<void>,
): Promise<void> {
  if (deadline === undefined || control.stop.aborted) return wait(control.stop);
  const stop = new AbortController();
  const endsAt =
    Date.parse(invocation.started_at) + Math.max(LEAST_WAIT_MS, (job.run_config.wait_for_provider ?? 0) * 1000);
  let isOverdue = false;
  const cancels = [
    onAbort(control.stop, () => stop.abort()),
    clock.after((deadline - clock.now()) * WAITING_SHARE, () => {
      isOverdue = clock.now() >= endsAt;
      stop.abort();
    }),
  ];
  try {
    await wait(stop.signal);
  } catch (error) {
    if (!isOverdue) throw error;
    throw new Halt(
      'provider_outage',
      "A model never answered its health check. Check the provider's status, and resume.",
    );
  } finally {
    for (const cancel of cancels) cancel();
  }
}
