import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { forEachParallel } from '#base';
import { countBatches, type Invocation, openRun, openSteps } from '#run';
import { FanmillError, type RunErrorInfo, StoreError } from '#schema';
import type { Execution, Host } from './host.ts';
import { executionName, executionNamed, runPrefix } from './names.ts';
import { sharesOf } from './shares.ts';

export const ROSTER = 'control/running.json';
const TICKETS = 'control/tickets/';
const MOST_ROUNDS = 200;
const WIDTH = 8;
const START_PATIENCE_MS = 15 * 60_000;
const SWEEP_GAP_MS = 2_000;
/** Ending a run whose execution died visits each of its batches. A request leaves a larger one to the event or the sweep. */
const MOST_BATCHES_IN_A_REQUEST = 200;

const seatSchema = z.object({ run_id: z.string(), generation: z.int(), admitted_at: z.number(), ticket: z.string() });
type Seat = z.output<typeof seatSchema>;

/** The revision makes every version's bytes, and so its tag, unique, and shows a writer its own write. */
const rosterSchema = z.object({ revision: z.string(), seats: z.array(seatSchema) });
type Roster = z.output<typeof rosterSchema> & { tag: string | null };

/**
 * Keeps the runs under way within the ceiling. A run that waits is a ticket, an object of its own, so arrivals never
 * contend. The runs under way are one roster, changed only by conditional write. Whoever writes a ticket then reads
 * the roster, and whoever writes the roster then lists the tickets, so no free seat goes unnoticed. What a crash
 * leaves half done, `sweep` finishes.
 */
export class RunQueue {
  readonly #host: Host;
  #sweptAt = -Infinity;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Joining again keeps the same place. */
  async join(invocation: Invocation): Promise<void> {
    const ticket = ticketOf(invocation);
    if (!(await this.#host.store.stat(ticket))) await this.#host.store.put(ticket, '');
    await this.#admit();
  }

  async isSeated(execution: Execution): Promise<boolean> {
    return seatOf(await this.#read(), execution) !== undefined;
  }

  /** For a run that says it is running: makes sure that it is, or has a place in line. True if it has ended instead. */
  async attend(invocation: Invocation): Promise<boolean> {
    const seat = seatOf(await this.#read(), invocation);
    if (seat) {
      await this.#check(seat, MOST_BATCHES_IN_A_REQUEST);
      if (await this.isSeated(invocation)) return false;
      await this.#admit();
      return true;
    }
    await this.join(invocation);
    // Callers poll, and a driver's state can only be asked for so often.
    if (this.#host.runtime.clock.now() - this.#sweptAt >= SWEEP_GAP_MS) await this.sweep(MOST_BATCHES_IN_A_REQUEST);
    return false;
  }

  /** For a run that has its result: frees its seat, if it still holds one. */
  async leave(execution: Execution): Promise<void> {
    if (!(await this.isSeated(execution))) return;
    await this.#release(execution);
    await this.#admit();
  }

  /** Takes a run out of the line, and records why. */
  async withdraw(invocation: Invocation, reason: RunErrorInfo): Promise<void> {
    await this.#abandon(invocation, reason);
    await this.#host.store.remove([ticketOf(invocation)]);
  }

  /** An execution is over. The reason is recorded only if it left no result. */
  async finish(execution: Execution, reason: RunErrorInfo): Promise<void> {
    await this.#retire(execution, reason);
    await this.#admit();
  }

  /** Checks every seat against the driver, and fills those that are free. */
  async sweep(mostBatches = Infinity): Promise<void> {
    this.#sweptAt = this.#host.runtime.clock.now();
    await forEachParallel((await this.#read()).seats, WIDTH, (seat) => this.#check(seat, mostBatches));
    await this.#admit();
  }

  async #admit(): Promise<void> {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const roster = await this.#read();
      const admitted = await this.#nextInLine(roster);
      // Whoever wins the write goes on to admit, so the loser may leave.
      if (admitted.length === 0 || !(await this.#write(roster, [...roster.seats, ...admitted]))) return;
      await forEachParallel(admitted, WIDTH, (seat) => this.#launch(seat).catch((error) => this.#host.report(error)));
    }
  }

  async #nextInLine(roster: Roster): Promise<Seat[]> {
    const room = this.#host.ceilings.max_runs - roster.seats.length;
    const next: Seat[] = [];
    if (room <= 0) return next;
    for await (const { key } of this.#host.store.list(TICKETS)) {
      const execution = executionNamed(key.slice(key.lastIndexOf('_') + 1));
      if (!execution || seatOf(roster, execution)) continue;
      if (next.push({ ...execution, ticket: key, admitted_at: this.#host.runtime.clock.now() }) === room) break;
    }
    return next;
  }

  async #launch(seat: Seat): Promise<void> {
    if (await this.#hasEnded(seat)) return this.#release(seat);
    try {
      await this.#host.driver.start({ run_id: seat.run_id, generation: seat.generation });
    } catch (error) {
      if (this.#host.runtime.clock.now() - seat.admitted_at > START_PATIENCE_MS) {
        const message = "The run could not be started. The service's log says why; mend that, and resume it.";
        await this.#retire(seat, { code: 'step_failed', message });
      }
      throw error;
    }
  }

  /** One seat's trouble must not hold up the others, or the caller. */
  async #check(seat: Seat, mostBatches: number): Promise<void> {
    try {
      const state = await this.#host.driver.state(seat);
      if (state === 'absent') await this.#launch(seat);
      else if (state !== 'running' && (await this.#isWithin(seat, mostBatches))) await this.#retire(seat, state.ended);
    } catch (error) {
      this.#host.report(error);
    }
  }

  async #isWithin(execution: Execution, mostBatches: number): Promise<boolean> {
    if (mostBatches === Infinity || (await this.#hasEnded(execution))) return true;
    return (await countBatches(this.#host.store.child(runPrefix(execution.run_id)))) <= mostBatches;
  }

  async #retire(execution: Execution, reason: RunErrorInfo): Promise<void> {
    if (!(await this.#hasEnded(execution))) await this.#abandon(execution, reason);
    await this.#release(execution);
  }

  async #abandon({ run_id, generation }: Execution, reason: RunErrorInfo): Promise<void> {
    const steps = openSteps(this.#host.store.child(runPrefix(run_id)), this.#host.runtime, generation);
    await steps.abandon(reason).finally(() => steps.close());
  }

  async #hasEnded({ run_id, generation }: Execution): Promise<boolean> {
    try {
      const folder = await openRun(this.#host.store.child(runPrefix(run_id)));
      return (await folder.invocation()).generation !== generation || (await folder.result()).status !== 'running';
    } catch (error) {
      // A run that was deleted or damaged will never end by itself.
      if (error instanceof FanmillError && !(error instanceof StoreError)) return true;
      throw error;
    }
  }

  async #release(execution: Execution): Promise<void> {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const roster = await this.#read();
      const seat = seatOf(roster, execution);
      if (!seat) return;
      await sharesOf(this.#host.store, this.#host.runtime.clock, seat.run_id).release();
      await this.#host.store.remove([seat.ticket]);
      if (await this.#write(roster, roster.seats.toSpliced(roster.seats.indexOf(seat), 1))) return;
    }
    throw new StoreError(
      `${this.#host.store.location}/${ROSTER} kept changing under ${MOST_ROUNDS} tries to write it.`,
    );
  }

  async #read(): Promise<Roster> {
    const found = await this.#host.store.get(ROSTER);
    if (!found) return { revision: '', seats: [], tag: null };
    return { ...rosterSchema.parse(JSON.parse(found.body.toString())), tag: found.tag };
  }

  async #write(over: Roster, seats: Seat[]): Promise<boolean> {
    const revision = randomUUID();
    const written = await this.#host.store.put(ROSTER, JSON.stringify({ revision, seats }), { ifTag: over.tag });
    return written || (await this.#read()).revision === revision;
  }
}

/** Tickets sort by arrival, and are kept until their run ends. */
function ticketOf(invocation: Invocation): string {
  return `${TICKETS}${invocation.started_at.replace(/\D/g, '')}_${executionName(invocation)}`;
}

function seatOf({ seats }: Roster, { run_id, generation }: Execution): Seat | undefined {
  return seats.find((seat) => seat.run_id === run_id && seat.generation === generation);
}
