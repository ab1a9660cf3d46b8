import type { StoredInvocation } from './invocation.ts';

/** What the program that calls the steps can do: the state machine on AWS, or the loop in `local`. */
export interface Driver {
  /** Each batch runs in a process of its own. They share limits through the store, and a try can arrive late. */
  separateProcesses: boolean;
  /** A step that throws is called again. */
  retriesSteps: boolean;
  /** A run's folder may be removed while it runs, and given to another run. */
  reusesFolders: boolean;
  /** The HTTP API reads the run, so the steps keep ready what a request would have to read every batch for. */
  isServed: boolean;
  /** The most batches at once. */
  mostLanes: number;
}

export const IN_PROCESS: Driver = {
  separateProcesses: false,
  retriesSteps: false,
  reusesFolders: true,
  isServed: false,
  mostLanes: Infinity,
};

export function driverOf({ max_lanes }: StoredInvocation): Driver {
  if (max_lanes === null) return IN_PROCESS;
  return { separateProcesses: true, retriesSteps: true, reusesFolders: false, isServed: true, mostLanes: max_lanes };
}
