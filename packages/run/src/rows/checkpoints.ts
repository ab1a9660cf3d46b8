import * as z from 'zod';
import type { Store } from '#store';
import { encodeChecked, findChecked } from '../records/checked.ts';

/** The step has saved its place, and is to be called again. */
export class Paused extends Error {
  override readonly name = 'Paused';
}

export interface Resumption<Saved> {
  saved: Saved | undefined;
  /** If the step is due to pause, saves the progress and throws `Paused`. */
  checkpoint: (progress: () => Saved) => Promise<void>;
}

/** Lets a long piece of a step's work go on across deadlines. */
export class Checkpoints {
  readonly #store: Store | null;
  readonly isDue: () => boolean;

  /** Without a store nothing is saved: a process that has no deadline pauses only to stop. */
  constructor(store: Store | null, isDue: () => boolean) {
    this.#store = store;
    this.isDue = isDue;
  }

  /** For a second piece of work whose parts have the same names. */
  within(name: string): Checkpoints {
    return new Checkpoints(this.#store?.child(name) ?? null, this.isDue);
  }

  /** Runs the work from where it last paused, or returns what it gave if it has been finished before. */
  async run<Saved, Result>(name: string, work: (from: Resumption<Saved>) => Promise<Result>): Promise<Result> {
    const done = await this.#load<{ result: Result }>(`${name}.done.json`);
    if (done) return done.result;
    const result = await work({
      saved: await this.#load<Saved>(`${name}.json`),
      checkpoint: async (progress) => {
        if (!this.isDue()) return;
        await this.#store?.put(`${name}.json`, encodeChecked(progress()));
        throw new Paused();
      },
    });
    await this.#store?.put(`${name}.done.json`, encodeChecked({ result }));
    return result;
  }

  async #load<T>(key: string): Promise<T | undefined> {
    return (this.#store && (await findChecked(this.#store, key, z.unknown() as z.ZodType<T>)))?.record;
  }
}

/** For work that has no deadline and is never stopped. */
export const NO_CHECKPOINTS = new Checkpoints(null, () => false);
