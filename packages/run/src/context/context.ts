import type { Job } from '#schema';
import type { Store } from '#store';
import type { Runtime } from '../contract.ts';
import { type Driver, driverOf } from '../records/driver.ts';
import { readInvocation, type StoredInvocation } from '../records/invocation.ts';
import { generationKey } from '../records/layout.ts';
import { Checkpoints } from '../rows/checkpoints.ts';
import { Compiler } from './compiler.ts';
import { Control } from './control.ts';
import { Progress } from './progress.ts';

/** What the steps of one generation share within a process: on Lambda one call, locally the whole run. */
export interface RunContext {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly driver: Driver;
  readonly invocation: StoredInvocation;
  readonly generation: number;
  readonly job: Job;
  readonly control: Control;
  readonly compiler: Compiler;
  readonly progress: Progress;
  /** For planning, which pauses near the deadline and after a halt. */
  readonly checkpoints: Checkpoints;
  /** For adding up and publishing, which pause only near the deadline. */
  readonly closing: Checkpoints;
}

/** For the plan's long work, which writes files of its generation and saves its place. */
export type Planner = Pick<RunContext, 'store' | 'generation' | 'checkpoints'>;
/** The same for work that goes on after a halt. */
export type Closer = Pick<RunContext, 'store' | 'generation' | 'closing'>;

/** How much of the time until the deadline may pass before long work saves its place. */
const WORKING_SHARE = 0.6;

export function createContext(
  store: Store,
  runtime: Runtime,
  invocation: StoredInvocation,
  driver = driverOf(invocation),
): RunContext {
  const { clock, deadline } = runtime;
  const { generation, job } = invocation;
  const control = new Control(store, clock, invocation, driver);
  const pauseAt = deadline === undefined ? Infinity : clock.now() + (deadline - clock.now()) * WORKING_SHARE;
  const saved = deadline === undefined ? null : store.child(generationKey(generation, 'checkpoints'));
  return {
    store,
    runtime,
    driver,
    invocation,
    generation,
    job,
    control,
    compiler: new Compiler(runtime, invocation, store),
    progress: new Progress(),
    checkpoints: new Checkpoints(saved, () => clock.now() >= pauseAt || control.halt !== null),
    closing: new Checkpoints(saved, () => clock.now() >= pauseAt && !control.isAbandoned),
  };
}

export async function loadContext(store: Store, runtime: Runtime, generation: number): Promise<RunContext> {
  return createContext(store, runtime, await readInvocation(store, generation));
}

export async function closeContext({ control, compiler }: RunContext): Promise<void> {
  control.close();
  await compiler.close();
}
