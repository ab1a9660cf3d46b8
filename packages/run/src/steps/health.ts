import { onAbort, range } from '#base';
import { Halt, stagesOf } from '#schema';
import type { RunContext } from '../context/context.ts';
import type { State } from '../records/state.ts';
import { aliasesToCheck } from '../reuse/health.ts';

/** The share of the time until the deadline that a wait may take. */
const WAITING_SHARE = 0.9;
/** Two default timeouts, which is what a provider that never answers gets in one process. */
const LEAST_WAIT_MS = 1_200_000;

type Waiter = Pick<RunContext, 'runtime' | 'control' | 'invocation'>;

/** Every model still to be used answers once before anything is spent, so a bad key in the last stage shows at once. */
export async function checkHealth(context: RunContext, state: State, from: number): Promise<State> {
  const { store, job, generation, runtime, compiler, control } = context;
  if (state.healthy === generation || runtime.env.DATA_DESIGNER_SKIP_MODEL_HEALTH_CHECKS === '1') return state;
  const stages = await Promise.all([...range(from, stagesOf(job).length)].map((index) => compiler.stage(state, index)));
  const calling = stages.filter(({ config }) => config.models.length > 0);
  for (const compiled of calling) {
    const aliases = await aliasesToCheck({ store, job, state }, compiled);
    if (aliases.length === 0) continue;
    await waitWithinCall(context, (stop) => compiler.gateway(compiled).healthCheck(aliases, stop));
    await compiled.config.checkTools(control.stop);
  }
  return { ...state, healthy: generation };
}

/**
 * Interrupts a wait for a provider before the process's deadline, so that the step is called again. Each call begins
 * its wait anew, so the bound on all of them together is kept here.
 */
async function waitWithinCall(context: Waiter, wait: (stop: AbortSignal) => Promise<void>): Promise<void> {
  const { control, invocation } = context;
  const { clock, deadline } = context.runtime;
  if (deadline === undefined || control.stop.aborted) return wait(control.stop);
  const stop = new AbortController();
  const mostWaitMs = Math.max(LEAST_WAIT_MS, (invocation.job.run_config.wait_for_provider ?? 0) * 1000);
  const endsAt = Date.parse(invocation.started_at) + mostWaitMs;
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
    const message = "A model never answered its health check. Check the provider's status, and resume.";
    throw new Halt('provider_outage', message);
  } finally {
    for (const cancel of cancels) cancel();
  }
}
