import type * as z from 'zod';
import { getOwn } from '#base';
import { ResumeMismatchError, RunExistsError } from '#run';
import { FanmillError, Halt, InvalidJobError, parseWith, type Problem, StoreError } from '#schema';

const STATUSES = {
  invalid_job: 400,
  invalid_request: 400,
  unauthorized: 401,
  link_refused: 403,
  not_found: 404,
  run_not_found: 404,
  method_not_allowed: 405,
  checking_seed: 409,
  idempotency_conflict: 409,
  resume_mismatch: 409,
  run_in_progress: 409,
  stale_cursor: 409,
  too_large: 413,
  store_unavailable: 503,
  time_limit: 504,
} as const;

/** A request that the service declines. The message is for the caller. */
export class Refusal extends FanmillError {
  override readonly name = 'Refusal';

  constructor(code: keyof typeof STATUSES, message: string) {
    super(code, message);
  }
}

/** A fault of the request around the job, with its field paths. */
class InvalidRequest extends InvalidJobError {}

export function parseRequest<T>(schema: z.ZodType<T>, value: unknown, path = ''): T {
  try {
    return parseWith(schema, value, path);
  } catch (error) {
    throw error instanceof InvalidJobError ? new InvalidRequest(error.problems) : error;
  }
}

/** What a caller is told of an error. */
export function describeError(error: unknown): { status: number; code: string; message: string; problems: Problem[] } {
  const told = (code: string, message: string, problems: Problem[] = []): ReturnType<typeof describeError> => {
    const status = error instanceof Halt ? 422 : (getOwn<number>(STATUSES, code) ?? 500);
    return { status, code, message, problems };
  };
  if (error instanceof ResumeMismatchError) return told('resume_mismatch', error.message, error.problems);
  if (error instanceof RunExistsError) return told('run_in_progress', error.message);
  if (error instanceof InvalidRequest) return told('invalid_request', error.message, error.problems);
  if (error instanceof InvalidJobError) return told('invalid_job', error.message, error.problems);
  if (error instanceof StoreError) return told(error.code, "The service's storage did not answer. Try again.");
  if (error instanceof FanmillError) return told(error.code, error.message);
  return told('internal', 'The service failed. Its log has the cause.');
}
