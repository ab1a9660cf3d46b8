import { counted, onAbort } from '#base';
import { DamagedRunError, type Job, type Result, StoreError } from '#schema';
import type { Store } from '#store';
import { admit, type AdmitOptions } from '../admit/admit.ts';
import { beginRun } from '../admit/begin.ts';
import { closeContext, createContext, type RunContext } from '../context/context.ts';
import type { Invocation, LocalOptions, LocalRun, Runtime } from '../contract.ts';
import { ResumeMismatchError, runExists } from '../job/errors.ts';
import { seedSourceOf } from '../job/seed.ts';
import { captureFailures } from '../read/captured.ts';
import { StoredRun } from '../read/folder.ts';
import { IN_PROCESS } from '../records/driver.ts';
import { CANCELLED } from '../records/halt.ts';
import { findEnding } from '../records/invocation.ts';
import { removeAll } from '../records/io.ts';
import { generationKey, invocationKey, WORK } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import { driving, ownerOf, thisOwner } from '../records/owner.ts';
import { Paused } from '../rows/checkpoints.ts';
import { type OpenSteps, stepsOf } from '../steps/steps.ts';
import { drive, giveUp } from './drive.ts';

/** As the reason of a run's signal: wait for the calls in flight, however long they take. */
export const DRAIN = 'drain';
const MOST_SIBLINGS = 1000;

/** Begins a run and drives it in this process. It throws only for a job that it refuses, and then leaves nothing behind. */
export async function runLocally(
  store: Store,
  job: Job,
  runtime: Runtime,
  options: LocalOptions = {},
): Promise<LocalRun> {
  // Siblings are numbered, so the same command finds and resumes its own again.
  for (let sibling = 1, target = store; ; target = runtime.openStore(`${store.location}-${sibling}`)) {
    try {
      return await runIn(target, job, runtime, options);
    } catch (error) {
      const isAnotherRun = error instanceof ResumeMismatchError || error instanceof DamagedRunError;
      if (!isAnotherRun || job.resume !== 'if_possible' || options.retryFailed || ++sibling > MOST_SIBLINGS)
        throw error;
      const message = `${target.location} can't be resumed with this job, so ${store.location}-${sibling} is used instead.\n${error.message}`;
      runtime.onEvent?.({ type: 'notice', message });
    }
  }
}

export async function runIn(
  store: Store,
  job: Job,
  runtime: Runtime,
  options: LocalOptions & AdmitOptions,
): Promise<LocalRun> {
  const { signal, token = uniqueName(runtime) } = options;
  driving.add(token);
  try {
    const invocation = await beginRun(store, job, runtime, {
      ...options,
      token,
      driver: thisOwner(),
      checkMayFollow: (latest) => checkNotDriven(store, latest),
    });
    const context = createContext(store, runtime, invocation, { ...IN_PROCESS, isServed: options.isServed ?? false });
    const steps = stepsOf(async () => context);
    const cancel = (): void => cancelRun(context, signal?.reason === DRAIN);
    const stopListening = signal?.aborted ? cancel() : signal && onAbort(signal, cancel);
    try {
      // A caller that gives a token has already announced the run, so the plan admits it, and a refusal is its result.
      const refused =
        options.token === undefined
          ? await admitOrLeave(context, steps, { ...options, source: seedSourceOf(job), job })
          : null;
      options.onBegin?.({ run_id: invocation.run_id, store });
      const result = refused ?? (await drive(context, steps));
      const folder = new StoredRun(store);
      const captured = job.capture_terminal_failures ? await capturedFailures(folder, result) : null;
      return { result: { ...result, terminal_failures: captured }, folder };
    } finally {
      stopListening?.();
      await closeContext(context);
    }
  } finally {
    driving.delete(token);
  }
}

function cancelRun({ control, progress, runtime }: RunContext, drains: boolean): void {
  control.raise(CANCELLED, drains ? Infinity : undefined);
  if (!drains || progress.callsInFlight === 0) return;
  runtime.onEvent?.({ type: 'notice', message: `Waiting for ${counted(progress.callsInFlight, 'call')} in flight.` });
}

/** A courtesy: a second process would take the run over safely, but would pay again for the calls in flight. */
async function checkNotDriven(store: Store, latest: Invocation): Promise<void> {
  const owner = ownerOf(latest);
  if (owner.is !== 'alive' || (await findEnding(store, latest.generation))) return;
  throw runExists(store, `process ${owner.pid} is working on this run. Wait for it, or stop it with fanmill cancel.`);
}

/** Admits the job, or removes the generation again and throws. Gives a result if the store failed meanwhile. */
async function admitOrLeave(context: RunContext, steps: OpenSteps, options: AdmitOptions): Promise<Result | null> {
  const { store, generation } = context;
  try {
    const loaded = await context.progress.loadState(store);
    if ((loaded?.state.generation ?? 0) < generation) await admit(context, loaded, options);
    return null;
  } catch (error) {
    if (error instanceof Paused) return null;
    if (error instanceof StoreError) return giveUp(context, steps, error);
    await removeAll(store, generation === 1 ? WORK : generationKey(generation, ''));
    await store.remove([invocationKey(generation)]);
    throw error;
  }
}

async function capturedFailures(folder: StoredRun, { error }: Result): Promise<Result['terminal_failures']> {
  try {
    return await captureFailures(folder);
  } catch (cause) {
    // The result says why they can't be read, and is worth more than a second error.
    if (error?.code === 'store_unavailable' || error?.code === 'damaged_run') return null;
    throw cause;
  }
}
