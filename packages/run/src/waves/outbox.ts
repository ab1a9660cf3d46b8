/** The batch step's side of a wave: a call that the journal can't answer is written down, and its cell waits. */
import type { BatchGateway, Fault, ModelRequest } from '#models';
import { Deferred } from '#schema';
import type { Call, CallQueue } from '../execute/cell.ts';
import type { Journal } from '../execute/journal.ts';
import { loadState } from '../records/state.ts';
import { mapOf } from '../records/wave.ts';
import type { BatchTry } from '../rounds/kind.ts';
import { type Ask, writeAsks } from './asks.ts';
import { isMapUnderWay, usesBatchApis } from './maps.ts';

/** The journal's keys for what a wave found out about a cell, beside those for its replies. */
export const NOTES = {
  fault: ({ key, nth }: Pick<Ask, 'key' | 'nth'>): string => `${key} ${nth} failed`,
  /** The provider would not have the line in a job, and only a direct call will say why. */
  direct: ({ key, nth }: Pick<Ask, 'key' | 'nth'>): string => `${key} ${nth} direct`,
  schemaRefused: 'schema refused',
};

const DEFERRED = new Deferred();

/** Null where every call is made directly. */
export async function openOutbox(batch: BatchTry, journal: Journal): Promise<Outbox | null> {
  const { context, open } = batch;
  if (mapOf(open).halt) return new Outbox(batch, journal, null);
  if (!usesBatchApis(context)) return null;
  return new Outbox(batch, journal, await context.compiler.batchGateway(await batch.compiled()));
}

export class Outbox implements CallQueue {
  readonly #batch: BatchTry;
  readonly #journal: Journal;
  /** Null in the last map before a stop, which asks for nothing. */
  readonly #gateway: BatchGateway | null;
  readonly #asks: Ask[] = [];

  constructor(batch: BatchTry, journal: Journal, gateway: BatchGateway | null) {
    this.#batch = batch;
    this.#journal = journal;
    this.#gateway = gateway;
  }

  get isClosed(): boolean {
    return this.#gateway === null;
  }

  async offer({ cell, alias, request, random, key, nth, earlierCalls, isFromPlugin }: Call): Promise<void> {
    const { position: row, column } = cell;
    const notes = (name: string): unknown[] => this.#journal.recallAll(row, column, name);
    if (!this.#gateway) throw DEFERRED;
    // A plugin would be run again for each wave, and might never ask the same thing twice.
    if (isFromPlugin || notes(NOTES.direct({ key, nth })).length > 0) return;
    const error = this.#gateway.errorAfter(notes(NOTES.fault({ key, nth })) as Fault[]);
    if (error) throw error;
    const sent = notes(NOTES.schemaRefused).length > 0 ? ({ ...request, expect: undefined } as ModelRequest) : request;
    const line = await this.#gateway.lineFor(alias, sent, random);
    if (!line) return;
    this.#asks.push({ ...line, row, column, alias, key, nth, earlierCalls, hasTools: 'tools' in request });
    throw DEFERRED;
  }

  /** Whether the rows that a try left unfinished are waiting for a wave, and not for more time. */
  get explainsOpenRows(): boolean {
    return !this.#batch.context.control.stop.aborted && (this.isClosed || this.#wanted.length > 0);
  }

  /**
   * Ends a try that left rows unfinished. True if it may commit the others, which only a stopping run does: a commit
   * takes over the generation's journals, and a wave's replies are still to be added to them.
   */
  async close(): Promise<boolean> {
    const { context, open, item } = this.#batch;
    const { store, control, generation } = context;
    if (!this.isClosed && !control.halt) {
      await this.#journal.flush();
      const wave = { generation, number: mapOf(open).number };
      await writeAsks({ store, round: open.round, wave }, item.batch, this.#wanted);
      return false;
    }
    // No job is sent after a stored halt. So if this map is still the current one, no wave will follow it.
    await control.sync();
    return isMapUnderWay((await loadState(store))?.state, open);
  }

  get #wanted(): Ask[] {
    return this.#asks.filter(({ row }) => !this.#journal.failureOf(row));
  }
}
