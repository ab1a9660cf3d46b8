import * as z from 'zod';
import { range } from '#base';
import type { Column } from '#columns';
import type { CellEnd } from '#scheduler';
import { CellError, type RunConfig, type RunErrorInfo } from '#schema';
import type { Store } from '#store';
import { decode } from '../records/io.ts';
import { type FailureRate, sustainedRate, windowedRate } from './failure-rates.ts';

/** How many of a column's latest cells are enough to tell its state by. */
const RECENT_CELLS = 512;
const FAILURES_PER_LOOK = 32;
const MOST_CONFLICTS = 8;

const memoriesSchema = z.array(z.array(z.number()));

type Sign = 'done' | 'skipped' | { column: string; error: CellError };

/** A failure rate, with what it has been told and has not yet shared. */
interface Scale {
  rate: FailureRate;
  recent: Sign[];
}

interface Gauge {
  column: Column;
  scale: Scale;
  issued: number;
  counted: number;
  /** By ticket, the cells that ended before an earlier one did. */
  early: Map<number, CellEnd>;
  earlyFailures: number;
  lastError: CellError | null;
}

/**
 * Calls for an early shutdown when a column keeps failing. Cells count in the order in which they began: failures
 * come back sooner than answers, and would otherwise look like an unbroken series at the start of every run.
 */
export class Breaker {
  readonly #gauges: Gauge[];
  readonly #newRate: (column: Column) => FailureRate;
  readonly #trip: (halt: RunErrorInfo) => void;

  constructor(columns: readonly Column[], config: RunConfig, trip: (halt: RunErrorInfo) => void) {
    const { shutdown_error_rate: limit, shutdown_error_window: size } = config;
    const isExplicit = limit !== undefined || size !== undefined;
    this.#newRate = isExplicit ? () => windowedRate(limit ?? 0.5, size ?? 10) : sustainedRate;
    this.#trip = config.disable_early_shutdown ? () => {} : trip;
    const scaleFor = (column: Column): Scale => ({ rate: this.#newRate(column), recent: [] });
    let sharedWindow: Scale | undefined;
    this.#gauges = columns.map((column) => ({
      column,
      // Free cells are so many that they would dilute the window of those that cost.
      scale: isExplicit && column.mode !== 'instant' ? (sharedWindow ??= scaleFor(column)) : scaleFor(column),
      issued: 0,
      counted: 0,
      early: new Map(),
      earlyFailures: 0,
      lastError: null,
    }));
  }

  /** Returns the ticket to end the cell with. */
  begin(column: number): number {
    return (this.#gauges[column] as Gauge).issued++;
  }

  end(column: number, ticket: number, end: CellEnd): void {
    const gauge = this.#gauges[column] as Gauge;
    if (ticket !== gauge.counted) {
      gauge.early.set(ticket, end);
      if (end instanceof CellError && ++gauge.earlyFailures % FAILURES_PER_LOOK === 0) this.#lookAhead(gauge, ticket);
      return;
    }
    this.#count(gauge, end);
    while (gauge.early.size > 0 && gauge.early.has(gauge.counted)) {
      const next = gauge.early.get(gauge.counted) as CellEnd;
      gauge.early.delete(gauge.counted);
      this.#count(gauge, next);
    }
  }

  /**
   * Adds what this process has seen to the record at `key`, and goes on from there, so that batches too small to show
   * a rate by themselves show it together. Giving up on a busy record only delays a shutdown.
   */
  async share(store: Store, key: string): Promise<void> {
    const seen = this.#gauges.map(({ scale }) => scale.recent.splice(0));
    for (let conflicts = 0; conflicts < MOST_CONFLICTS; conflicts++) {
      const found = await store.get(key);
      const stored = found ? decode(store, key, found.body.toString(), memoriesSchema) : [];
      for (const [at, { column, scale }] of this.#gauges.entries()) {
        scale.rate.memory = stored[at] ?? this.#newRate(column).memory;
      }
      const before = this.#memories();
      for (const [at, { scale }] of this.#gauges.entries()) {
        for (const sign of seen[at] ?? []) this.#record(scale.rate, sign);
      }
      const after = this.#memories();
      if (after === before || (await store.put(key, after, { ifTag: found?.tag ?? null }))) return;
    }
  }

  #memories(): string {
    return JSON.stringify(this.#gauges.map(({ scale }) => scale.rate.memory));
  }

  #count(gauge: Gauge, end: CellEnd): void {
    const { rate, recent } = gauge.scale;
    const sign = signOf(gauge.column, end, gauge.lastError);
    gauge.counted++;
    if (end instanceof CellError) gauge.lastError = end;
    if (!sign) return;
    if (recent.push(sign) === 2 * RECENT_CELLS) recent.splice(0, RECENT_CELLS);
    this.#record(rate, sign);
  }

  /** One cell that hangs must not hide all those behind it. Open cells are taken for successes. */
  #lookAhead({ column, counted, early }: Gauge, last: number): void {
    const rate = this.#newRate(column);
    for (const ticket of range(Math.max(counted, last - RECENT_CELLS), last + 1)) {
      const sign = signOf(column, early.get(ticket) ?? 'done', early.get(ticket - 1));
      if (sign) this.#record(rate, sign);
    }
  }

  #record(rate: FailureRate, sign: Sign): void {
    if (typeof sign === 'string') return void rate.record(sign);
    if (!rate.record('failed')) return;
    this.#trip({
      code: 'early_shutdown',
      message:
        `Column "${sign.column}" keeps failing (${sign.error.kind}: ${sign.error.message}), so the run stopped early. ` +
        'Mend the cause and resume with --retry-failed, or set run_config.disable_early_shutdown to go on regardless.',
    });
  }
}

/** Null if the cell tells nothing new: it was given up, or it is of a group, whose rows share one error. */
function signOf({ name }: Column, end: CellEnd, previous: CellEnd | null | undefined): Sign | null {
  if (end instanceof CellError) return end === previous ? null : { column: name, error: end };
  return end === 'unsettled' ? null : end;
}
