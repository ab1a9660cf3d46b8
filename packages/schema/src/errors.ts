import { type CellDetail, thrownErrorOf } from './cell-detail.ts';
import type { ExplainTarget, Explanation } from './explanation.ts';
import type { FailureKind, Result, RunErrorInfo, TerminalFailure, UnresolvedSlot } from './result.ts';

/** The base of every error that Fanmill throws on purpose. */
export class FanmillError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** One thing wrong with the input: where it is (a file, line or field path), and what to do about it. */
export interface Problem {
  /** The file that holds the field, where that is known. */
  file?: string;
  path: string;
  message: string;
}

/** A bad job, seed or option. Nothing was spent or overwritten. */
export class InvalidJobError extends FanmillError {
  override readonly name = 'InvalidJobError';
  readonly problems: Problem[];

  constructor(problems: Problem | Problem[]) {
    const all = [problems].flat();
    super(
      'invalid_job',
      all.map(({ file, path, message }) => [file, path, message].filter(Boolean).join(': ')).join('\n'),
    );
    this.problems = all;
  }
}

export class RunNotFoundError extends FanmillError {
  override readonly name = 'RunNotFoundError';

  constructor(location: string) {
    super('run_not_found', `There is no run at ${location}.`);
  }
}

/** Something that the run committed is missing or altered. The message names the file. */
export class DamagedRunError extends FanmillError {
  override readonly name = 'DamagedRunError';

  constructor(file: string, damage: string, options?: ErrorOptions) {
    const remedy =
      'Resume the run, which mends what it can. Failing that, restore the file, or start again in another folder.';
    super('damaged_run', `${file} ${damage}. ${remedy}`, options);
  }
}

/** The disk or S3 could not do what was asked. The message gives the place and the cause. */
export class StoreError extends FanmillError {
  override readonly name = 'StoreError';

  constructor(message: string, options?: ErrorOptions) {
    super('store_unavailable', message, options);
  }
}

/** A run that ended with nothing to return. It carries the full result. */
export class RunError extends FanmillError {
  override readonly name: string = 'RunError';
  readonly result: Result;
  readonly terminal_failures: TerminalFailure[] | null;
  /** The run folder or URL; null for a preview. */
  readonly location: string | null;
  /** The slots that `retry_until` or `record_selection` left unresolved. */
  readonly unresolved: () => AsyncIterable<UnresolvedSlot>;
  /** As a run's `explain`. It is how to see why a preview lost every row. */
  readonly explain: (target: ExplainTarget) => Promise<Explanation>;

  constructor(
    result: Result,
    location: string | null,
    unresolved: () => AsyncIterable<UnresolvedSlot>,
    explain: RunError['explain'] = () => Promise.reject(new RunNotFoundError(String(location))),
  ) {
    super(result.error?.code ?? result.status, result.error?.message ?? `The run ${result.status}.`);
    this.result = result;
    this.terminal_failures = result.terminal_failures;
    this.location = location;
    this.unresolved = unresolved;
    this.explain = explain;
  }
}

/** Every row failed. */
export class NoRecordsError extends RunError {
  override readonly name = 'NoRecordsError';
}

/** The bounds ran out under `on_exhausted: raise`. */
export class RetryExhaustedError extends RunError {
  override readonly name = 'RetryExhaustedError';
}

/** The run stopped before its first row. It can be resumed. */
export class RunStoppedError extends RunError {
  override readonly name: string = 'RunStoppedError';
}

export class EarlyShutdownError extends RunStoppedError {
  override readonly name = 'EarlyShutdownError';
}

export interface CellErrorOptions extends ErrorOptions {
  transient?: boolean;
  detail?: CellDetail;
}

/**
 * A fault of one row. The message becomes the failure's `reason`, so it is built from our own words, numbers and
 * names in the config: never from a prompt, a reply, a cell, or a provider's or plugin's message. Those go in `detail`.
 */
export class CellError extends Error {
  override readonly name = 'CellError';
  readonly kind: FailureKind;
  /** A passing fault, which earns the cell a salvage round. */
  readonly transient: boolean;
  /** A private field, so that logging or serialising the error can't show it. */
  #detail: CellDetail;

  constructor(kind: FailureKind, reason: string, options: CellErrorOptions = {}) {
    super(reason, options);
    this.kind = kind;
    this.transient = options.transient ?? false;
    this.#detail = options.detail ?? {};
  }

  /** For `explain` alone. The `cause` stands in as the `error` where none was given. */
  get detail(): CellDetail {
    return this.cause === undefined ? this.#detail : { error: thrownErrorOf(this.cause), ...this.#detail };
  }

  /** Adds what an outer layer knows, such as the prompt of a request that the provider rejected. */
  addDetail(detail: CellDetail): this {
    this.#detail = { ...detail, ...this.#detail };
    return this;
  }
}

/** A fault of the whole run. No row is lost to it: unfinished ones are cancelled. Its message is as safe as a reason. */
export class Halt extends FanmillError {
  override readonly name = 'Halt';
  declare readonly code: RunErrorInfo['code'];

  constructor(code: RunErrorInfo['code'], message: string, options?: ErrorOptions) {
    super(code, message, options);
  }
}

/** Work that was given up because the run is stopping or its row has ended. It is nobody's fault. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted';
}

/** A cell that has to wait for a later wave of a batch API. The cells of its row that don't need it go on. */
export class Deferred extends Interrupted {}
