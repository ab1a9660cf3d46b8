import { InvalidJobError, type Problem } from '#schema';
import type { Store } from '#store';

export const START_AFRESH = 'Put it back to resume, or start a new run in another folder, which can reuse this one.';

/** The folder holds a run of another job. Each problem names something that changed. */
export class ResumeMismatchError extends InvalidJobError {}

/** The folder holds a run already, and the job did not ask to resume it. */
export class RunExistsError extends InvalidJobError {}

export function runExists({ location }: Store, message: string): RunExistsError {
  return new RunExistsError({ path: location, message });
}

export function mismatch(path: string, message: string): ResumeMismatchError {
  return new ResumeMismatchError({ path, message: `${message}. ${START_AFRESH}` });
}

/** Collects the problems that a check throws, so that they can be listed with others. */
export function problemsOf(error: unknown): Problem[] {
  if (error instanceof InvalidJobError) return error.problems;
  throw error;
}
