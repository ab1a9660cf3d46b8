import type { Fault } from '../contract.ts';
import type { Connection } from '../providers/client.ts';
import type { Operation, OperationMaker } from '../providers/operation.ts';
import type { BatchApi } from './contract.ts';
import type { Rest } from './rest.ts';

/** A line's outcome in the form of a direct response. Null for one that was never run. */
export interface RawResult {
  id: string;
  response: { status: number; body: unknown } | null;
}

export interface JobClient extends Omit<BatchApi, 'results' | 'haltFor'> {
  results(id: string, abort: AbortSignal): AsyncIterable<RawResult>;
}

/** What differs from one provider's batch API to another's. */
export interface Vendor {
  operationOf: OperationMaker;
  /** By route. A request for any other route is made directly. */
  readers: Readonly<Record<string, Operation['read']>>;
  headersFor(connection: Pick<Connection, 'provider' | 'key'>): Record<string, string>;
  clientOf(rest: Rest, judgeError: (body: unknown) => Fault): JobClient;
}

/** How far a provider's clock may be behind ours, when its list of jobs is searched by time. */
export const CLOCK_SLACK_MS = 3_600_000;
/** Room for what surrounds the lines in a request. */
export const ENVELOPE_BYTES = 1_000;
