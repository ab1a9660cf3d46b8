/** Drives the steps as the state machine does, with its retries and with deliveries that it did not intend. */
import { forEachParallel, sleep } from '#base';
import { type BatchItem, openRun, openSteps, type Steps } from '#run';
import type { World } from './world.ts';

const PAYLOAD_BYTES = 512;
const MOST_TRIES = 100;

class GaveUp extends Error {}

export class Execution {
  readonly #world: World;
  readonly #generation: number;
  /** Calls that nobody waits for any more, but that go on. */
  readonly strays: Promise<unknown>[] = [];
  #aborted = false;

  constructor(world: World, generation: number) {
    this.#world = world;
    this.#generation = generation;
  }

  /** Ends when the run has a result, or when the execution dies and leaves it without one. */
  async run({ mayBeInterrupted = true } = {}) {
    const world = this.#world;
    const ended = this.#loop();
    if (!mayBeInterrupted || !world.strikes('interruption')) return ended;
    const interrupted = sleep(world.clock, world.random() * 15_000).then(() => 'interrupted');
    if ((await Promise.race([ended, interrupted])) !== 'interrupted') return;
    const how = ['cancel', 'die', 'fail'][Math.floor(world.random() * 3)];
    world.note(`interruption: ${how}`);
    if (how === 'cancel') return (await openRun(world.store)).cancel().then(() => ended);
    this.#aborted = true;
    world.hasOverlapped = true;
    this.strays.push(ended);
    if (how === 'fail')
      await this.#call('abandon', (steps) => steps.abandon({ code: 'step_failed', message: 'Aborted.' }));
  }

  async #loop() {
    while (!this.#aborted) {
      const planned = await this.#call('plan', (steps) => steps.plan());
      if (planned.next === 'done') return;
      if (planned.next === 'wait') await sleep(this.#world.clock, planned.seconds * 1000);
      if (planned.next !== 'map') continue;
      const items: BatchItem[] = JSON.parse(String((await this.#world.store.get(planned.items))?.body));
      await forEachParallel(items, planned.lanes, (item) => this.#batch(planned.round, item));
      while (!this.#aborted && (await this.#call('reduce', (steps) => steps.reduce(planned.round))).next === 'reduce');
    }
  }

  async #batch(round: string, item: BatchItem) {
    const tries = this.#world.faults.batchTries;
    try {
      while (!this.#aborted) {
        const { next } = await this.#call(`batch ${round} ${item.ordinal}`, (steps) => steps.batch(round, item), tries);
        if (next === 'done') return;
      }
    } catch (error) {
      if (!(error instanceof GaveUp) || !tries) throw error;
    }
  }

  async #call<T>(name: string, step: (steps: Steps) => Promise<T>, tries = MOST_TRIES): Promise<T> {
    const world = this.#world;
    for (let attempt = 1; ; attempt++) {
      if (world.strikes('duplicate')) {
        world.hasOverlapped = true;
        const delay = sleep(world.clock, world.random() ** 3 * 30_000);
        this.strays.push(delay.then(() => this.#invoke(`${name}, again`, step)).catch(rethrowBugs));
      }
      try {
        return await this.#invoke(name, step);
      } catch (error) {
        rethrowBugs(error);
        if (attempt === tries) throw new GaveUp(`${name} failed ${tries} times`);
        await sleep(world.clock, 500);
      }
    }
  }

  async #invoke<T>(name: string, step: (steps: Steps) => Promise<T>) {
    const { process, runtime, store, stopTimer } = this.#world.spawn();
    this.#world.note(`process ${process.id} runs ${name} of generation ${this.#generation}`);
    const steps = openSteps(store, runtime, this.#generation);
    try {
      const outcome = await Promise.race([step(steps).finally(() => steps.close()), process.death]);
      if ((JSON.stringify(outcome) ?? '').length > PAYLOAD_BYTES) throw new Error(`${name} gave a large payload`);
      this.#world.noteReturn(process);
      return outcome;
    } finally {
      stopTimer();
      process.kill();
    }
  }
}

/** A step may fail only because of a fault that the world made. */
function rethrowBugs(error: unknown) {
  const { name, message } = error as Error;
  if (name !== 'StoreError' && message !== 'crashed') throw error;
}
