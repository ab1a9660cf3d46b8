/** Goes through one row's cells as a batch would, and finds out which of them would have to be paid for. */
import { getOwn, randomAt, type RandomKey, type Row, setOwn, type Value } from '#base';
import type { Cell, Column } from '#columns';
import type { ModelReplies, ModelRequest } from '#models';
import { type CellRule, mediaMarksOf, type PastRow, type Recollection } from '#reuse';
import { inputsOf, orderFillers } from '#scheduler';
import { type Cause, CellError, Interrupted } from '#schema';
import type { Store } from '#store';
import { questionOf } from '../execute/answers.ts';
import { requestKey } from '../execute/cell.ts';
import { digestOf } from '../execute/journal.ts';
import { readImage, saveImage } from '../records/media.ts';
import { isUnknown, unknownCells } from './unknown.ts';

export interface Forecast {
  /** With an unknown value for each cell that is to be paid for, or made from one that is. */
  values: Row;
  /** By column. Those that would be skipped, or never reached, have none. */
  ends: Map<string, Cause | 'reused'>;
  /** It would fail, whatever the models say. */
  isLost: boolean;
}

export interface Forecasting {
  store: Store;
  columns: readonly Column[];
  rules: Map<string, CellRule>;
  keyOf: (column: Column) => RandomKey;
}

interface Walk extends Forecast {
  past: PastRow | null;
  draw: number;
  skipped: Set<string>;
  unreached: Set<string>;
}

export class Forecaster {
  readonly #store: Store;
  readonly #steps: { column: Column; rule: CellRule; key: RandomKey; inputs: string[]; isFree: boolean }[] = [];

  constructor({ store, columns, rules, keyOf }: Forecasting) {
    this.#store = store;
    const order = orderFillers(columns);
    const costly = new Set<string>();
    for (const column of 'ordered' in order ? order.ordered : []) {
      const rule = rules.get(column.name) as CellRule;
      const inputs = [...new Set([...inputsOf(column), ...rule.now.reads])];
      const isFree = column.mode === 'instant' && !inputs.some((name) => costly.has(name));
      if (!isFree) for (const name of column.outputs) costly.add(name);
      this.#steps.push({ column, rule, key: keyOf(column), inputs, isFree });
    }
    // As in the scheduler, a row that is doomed by a free cell spends nothing.
    this.#steps.sort((a, b) => Number(b.isFree) - Number(a.isFree));
  }

  /** `values` is filled in place. */
  async row(values: Row, past: PastRow | null, draw: number): Promise<Forecast> {
    const walk: Walk = { values, past, draw, ends: new Map(), isLost: false, skipped: new Set(), unreached: new Set() };
    for (const { column, rule, key, inputs, isFree } of this.#steps) {
      try {
        const isReached = !inputs.some((name) => walk.unreached.has(name));
        const made = isReached ? await this.#cell(walk, column, rule, key, inputs) : null;
        for (const name of column.outputs) {
          if (made) setOwn(values, name, getOwn(made, name) ?? null);
          else walk.unreached.add(name);
        }
      } catch (error) {
        if (!(error instanceof CellError)) throw error;
        walk.isLost = true;
        if (isFree) break;
        for (const name of column.outputs) walk.unreached.add(name);
      }
    }
    return walk;
  }

  async #cell(walk: Walk, column: Column, rule: CellRule, key: RandomKey, inputs: string[]): Promise<Row> {
    const { values, past, ends } = walk;
    const isKnown = (names: readonly string[]): boolean => !names.some((name) => isUnknown(getOwn(values, name)));
    const cell = new ForecastCell(this.#store, column, key, walk.draw);
    const isDecided = isKnown(rule.now.gate?.reads ?? []);
    const followsSkip = column.propagatesSkip && column.requires.some((name) => walk.skipped.has(name));
    if (followsSkip || (isDecided && column.skipWhen?.(values, cell))) {
      for (const name of column.outputs) walk.skipped.add(name);
      return { [column.name]: column.skipValue };
    }
    const needsMedia = past && rule.change === null && rule.now.media.length > 0;
    const media = needsMedia ? await mediaMarksOf(values, rule.now.media, (path) => cell.readImage(path)) : {};
    const taken = rule.take(values, past, media);
    if (typeof taken !== 'string') {
      ends.set(column.name, 'reused');
      return isDecided ? taken : unknownCells(column.fields);
    }
    const made = isDecided && isKnown(inputs) ? await makeForFree(walk, column, rule, cell, taken) : null;
    ends.set(column.name, made && column.mode !== 'instant' ? 'reused' : taken);
    return made ?? unknownCells(column.fields);
  }
}

/** Null if the cell would have to pay. It runs no plugin and no validator. */
async function makeForFree(
  walk: Walk,
  column: Column,
  rule: CellRule,
  cell: ForecastCell,
  cause: Cause,
): Promise<Row | null> {
  const { values, past } = walk;
  if (column.mode === 'instant') {
    const value = column.compute(values, cell);
    if (past && cause === 'unfinished') rule.noteRemade(values, past, value);
    return { [column.name]: value };
  }
  cell.recollection = rule.recollection(values, past);
  if (column.journalled) return (cell.recollection?.answer(digestOf(questionOf(column, values)))?.value as Row) ?? null;
  // A row that was lost may fail again before it asks anything.
  if (column.mode !== 'cell' || !(cell.recollection || past?.lost)) return null;
  try {
    return await column.generate(values, cell);
  } catch (error) {
    if (error instanceof Interrupted) return null;
    throw error;
  }
}

/** Gives a column what the earlier run was told, and interrupts it at the first thing that it would have to ask. */
class ForecastCell implements Cell {
  readonly draw: number;
  recollection: Recollection | null = null;
  readonly #store: Store;
  readonly #column: Column;
  readonly #key: RandomKey;

  constructor(store: Store, column: Column, key: RandomKey, draw: number) {
    this.#store = store;
    this.#column = column;
    this.#key = key;
    this.draw = draw;
  }

  get signal(): AbortSignal {
    return new AbortController().signal;
  }

  random(lane = 0): () => number {
    return randomAt(this.#key, this.draw, lane);
  }

  sharedRandom(): () => number {
    return randomAt(this.#key, -1);
  }

  async callModel<R extends ModelRequest>(alias: string, request: R): Promise<ModelReplies[R['kind']]> {
    return told(this.recollection?.reply(alias, (then) => requestKey(then, request)));
  }

  async remember<T extends Value>(question: string): Promise<T> {
    return told(this.recollection?.answer(digestOf(question)));
  }

  countCorrection(): void {}

  warn(): void {}

  saveImage(bytes: Uint8Array, extension: string): Promise<string> {
    return saveImage(this.#store, this.#column.name, bytes, extension);
  }

  readImage(path: string): Promise<Uint8Array | null> {
    return readImage(this.#store, path);
  }
}

function told<T>(answer: { value: Value } | undefined): T {
  if (!answer) throw new Interrupted();
  return answer.value as T;
}
