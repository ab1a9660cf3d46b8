import type { Fault } from '../contract.ts';

/** A request to a batch API that failed. */
export class BatchApiError extends Error {
  override readonly name = 'BatchApiError';
  readonly fault: Fault;
  /** Null when no answer came. */
  readonly status: number | null;

  constructor(fault: Fault, status: number | null = null) {
    super(fault.detail);
    this.fault = fault;
    this.status = status;
  }

  /** The provider said no. After any other failure it may have done what it was asked. */
  get isRefusal(): boolean {
    return this.status !== null && this.status >= 400 && this.status < 500 && ![408, 409].includes(this.status);
  }

  /** Asking again later may work. */
  get isPassing(): boolean {
    return ['unavailable', 'timeout', 'throttled'].includes(this.fault.kind);
  }
}
