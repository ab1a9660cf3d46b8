import type { Random } from '#base';
import type { ModelConfig, Provider } from '#schema';
import type { Exchange, Fault, ModelRequest } from '../contract.ts';
import { interception } from '../http/faults.ts';
import { type ErrorResponse, faultOfError, statusWithin } from './error-body.ts';

/** One request to a JSON API, free of any connection, so that it can be sent directly or as a line of a batch. */
export interface Operation {
  /** Under the API's version, such as `/chat/completions`. */
  route: string;
  body: object;
  /** Reads the body of a success. */
  read(json: unknown, now: number): Exchange;
}

/** What an operation is made from. */
export interface Call<R extends ModelRequest = ModelRequest> {
  provider: Provider;
  model: ModelConfig;
  request: R;
  random: Random;
}

/** A fault means that the API can't express the request. */
export type OperationMaker = (call: Call) => Operation | Fault;

/** What a response comes to, whatever its status. A fault's message is not yet masked. */
export function judgeResponse(operation: Pick<Operation, 'read'>, response: ErrorResponse, now: number): Exchange {
  const { status, headers, body } = response;
  if (status < 200 || status >= 300) return { ok: false, fault: faultOfError(response, now) };
  if (typeof body === 'string') {
    const { message } = faultOfError(response, now);
    const fault = interception(status, headers) ?? { kind: 'unavailable', detail: 'a reply that is not JSON' };
    return { ok: false, fault: { ...fault, message } };
  }
  const { error, object } = (body ?? {}) as { error?: unknown; object?: unknown };
  // A failed reply of the Responses API has usage beside its error, so its reader takes it.
  if (!error || object === 'response') return operation.read(body, now);
  return { ok: false, fault: faultOfError({ ...response, status: statusWithin(body) }, now) };
}
