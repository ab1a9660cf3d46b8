import { messageOf } from '#base';
import { FanmillError, Halt, InvalidJobError, type Problem, type Result, RunNotFoundError } from '#schema';

export const EXIT = { ok: 0, failed: 1, invalid: 2, stopped: 3 } as const;

export function exitCodeOfResult({ status, error }: Result, strict = false): number {
  if (status === 'stopped') return EXIT.stopped;
  // A deployment reads the seed after it has accepted the run.
  if (status === 'failed') return error?.code === 'invalid_job' ? EXIT.invalid : EXIT.failed;
  return status === 'partial' && strict ? EXIT.failed : EXIT.ok;
}

export function exitCodeOfError(error: unknown): number {
  if (error instanceof InvalidJobError || error instanceof RunNotFoundError) return EXIT.invalid;
  return error instanceof Halt ? EXIT.stopped : EXIT.failed;
}

/** What `--json` prints when there is no result. */
export function errorDocument(error: unknown): { error: { code: string; message: string; problems?: Problem[] } } {
  const code = error instanceof FanmillError ? error.code : 'internal';
  const problems = error instanceof InvalidJobError ? error.problems : undefined;
  return { error: { code, message: messageOf(error), problems } };
}
