import { type Random, randomAt, type RandomKey, type Value } from '#base';
import type { Cell, Column } from '#columns';
import type { ModelReplies, ModelRequest } from '#models';
import type { Recollection } from '#reuse';
import { addModelUsage, CellError, Deferred, Interrupted } from '#schema';
import type { RunContext } from '../context/context.ts';
import { readImage, saveImage } from '../records/media.ts';
import { CORRECTION } from './cell-meter.ts';
import type { Equipment } from './equipment.ts';
import { digestOf, type Journal } from './journal.ts';

/** A model call that the journal has no reply for. */
export interface Call {
  cell: BatchCell;
  alias: string;
  request: ModelRequest;
  random: Random;
  /** The request's digest, and how often the cell has asked it before. */
  key: string;
  nth: number;
  earlierCalls: number;
  isFromPlugin: boolean;
}

/** Takes the calls that are to wait for a batch API. */
export interface CallQueue {
  /** The run is about to stop, so nothing new is to be paid for. */
  readonly isClosed: boolean;
  /** Returns if the call is to be made now. Throws `Deferred` if it has taken it, or the `CellError` that it came to. */
  offer(call: Call): Promise<void>;
}

/** What the cells of one try of a batch share. */
export interface BatchScope extends Equipment, Pick<RunContext, 'store' | 'control' | 'progress'> {
  journal: Journal;
  queue: CallQueue | null;
  /** Earlier tries ran out of time with nothing to show, so a call that does so again loses its row. */
  lastChance: boolean;
  drawOf(position: number): number;
  hasEnded(row: number): boolean;
  warn(row: number, column: string, code: string, message: string): void;
}

/** What a reply is journalled under. */
export function requestKey(alias: string, request: ModelRequest): string {
  return digestOf(alias + JSON.stringify('expect' in request ? { ...request, expect: undefined } : request));
}

/** A cell as columns see it. Whatever costs money goes through the journal first. */
export class BatchCell implements Cell {
  readonly #scope: BatchScope;
  readonly row: number;
  readonly filler: number;
  readonly position: number;
  readonly draw: number;
  /** Its place in the breaker's order. Null for a salvaged cell, whose failure the breaker has counted already. */
  readonly ticket: number | null;
  /** It has had a reply that was not replayed. */
  hasPaid = false;
  /** What it was told in an earlier run that did not finish its row. */
  recollection: Recollection | null = null;
  /** How it ends says nothing of the run's health: it is reused, or its row has failed before. */
  isOldNews = false;
  /** What it has asked so far. The same question can come up again, as in a restart. */
  #asked: string[] | undefined;
  #corrections = 0;

  constructor(scope: BatchScope, row: number, filler: number, position: number, isSalvage: boolean) {
    this.#scope = scope;
    this.row = row;
    this.filler = filler;
    this.position = position;
    this.draw = scope.drawOf(position);
    this.ticket = isSalvage ? null : scope.breaker.begin(filler);
  }

  get column(): string {
    return (this.#scope.compiled.config.columns[this.filler] as Column).name;
  }

  /** Whether it needed more than an earlier run could tell it. */
  get hasAsked(): boolean {
    return this.#asked !== undefined;
  }

  get signal(): AbortSignal {
    return this.#scope.control.abort;
  }

  random(strand = 0): Random {
    return randomAt(this.#scope.randomKeys[this.filler] as RandomKey, this.draw, strand);
  }

  sharedRandom(): Random {
    return randomAt(this.#scope.randomKeys[this.filler] as RandomKey, -1);
  }

  async callModel<R extends ModelRequest>(alias: string, request: R): Promise<ModelReplies[R['kind']]> {
    const { gateway, budget, journal, control, progress, lastChance } = this.#scope;
    const key = requestKey(alias, request);
    const known = this.recollection?.reply(alias, (then) => requestKey(then, request)) ?? this.recall(key);
    if (known) return known.value as unknown as ModelReplies[R['kind']];
    if (this.#scope.queue) await this.#offer(this.#scope.queue, alias, request, key);
    let sent = false;
    const markSent = (now: boolean): void => {
      progress.callsInFlight += Number(now) - Number(sent);
      sent = now;
    };
    try {
      return await gateway.call(alias, request, {
        priority: this.position,
        random: this.random(this.#asked?.length),
        stop: control.stop,
        abort: control.abort,
        beforeSend: () => {
          this.checkWanted();
          markSent(true);
          return budget?.reserve();
        },
        onOutcome: (model, usage, reply) => {
          markSent(false);
          budget?.spend(usage);
          addModelUsage(progress.usage, model, usage);
          this.hasPaid ||= Boolean(reply);
          const value = reply as unknown as Value;
          journal.record(reply ? { row: this.position, column: this.column, key, value } : undefined, model, usage);
        },
      });
    } catch (error) {
      if (!(error instanceof Interrupted && sent && lastChance && !control.halt)) throw error;
      throw new CellError('timeout', "the call never finished within one Lambda's time limit");
    } finally {
      markSent(false);
    }
  }

  #offer(queue: CallQueue, alias: string, request: ModelRequest, key: string): Promise<void> {
    const earlier = this.#asked?.slice(0, -1) ?? [];
    const nth = earlier.filter((asked) => asked === key).length;
    const isFromPlugin = (this.#scope.compiled.config.columns[this.filler] as Column).journalled === true;
    const random = this.random(earlier.length + 1);
    return queue.offer({ cell: this, alias, request, random, key, nth, earlierCalls: earlier.length, isFromPlugin });
  }

  async remember<T extends Value>(question: string, work: () => Promise<T>): Promise<T> {
    const key = digestOf(question);
    const known = this.recall(key);
    if (known) return known.value as T;
    this.checkWanted();
    return this.keep(key, await work());
  }

  recall(key: string): { value: Value } | undefined {
    const told = this.recollection?.answer(key);
    if (told) return told;
    const asked = (this.#asked ??= []);
    const nth = asked.filter((earlier) => earlier === key).length;
    asked.push(key);
    return this.#scope.journal.recall(this.position, this.column, key, nth);
  }

  keep<T extends Value>(key: string, value: T): T {
    this.#scope.journal.record({ row: this.position, column: this.column, key, value });
    return value;
  }

  /** Nothing new is paid for once the run is stopping or the row is lost. */
  checkWanted(): void {
    if (this.#scope.control.stop.aborted || this.#scope.hasEnded(this.row)) throw new Interrupted();
    if (this.#scope.queue?.isClosed) throw new Deferred();
  }

  countCorrection(): void {
    if (!this.#scope.journal.recall(this.position, this.column, CORRECTION, this.#corrections++))
      this.keep(CORRECTION, null);
  }

  warn(code: string, message: string): void {
    this.#scope.warn(this.row, this.column, code, message);
  }

  saveImage(bytes: Uint8Array, extension: string): Promise<string> {
    return saveImage(this.#scope.store, this.column, bytes, extension);
  }

  readImage(path: string): Promise<Uint8Array | null> {
    return readImage(this.#scope.store, path);
  }
}
