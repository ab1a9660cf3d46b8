import type { Clock } from '#base';
import { StoreError } from '#schema';
import { type Condition, segmentLog, type Store } from '#store';
import type { World } from './world.ts';

/** One Lambda call. When it dies, its timers stop and nothing that it waits for ever answers. */
export class Process {
  readonly world: World;
  readonly id: number;
  readonly startedAt: number;
  readonly death: Promise<never>;
  /** The prompts that it got answers to. */
  readonly answered: string[] = [];
  dead = false;
  #die = () => {};
  #wakesAt = 0;

  constructor(world: World, id: number) {
    this.world = world;
    this.id = id;
    this.startedAt = world.clock.now();
    this.death = new Promise((_, reject) => {
      this.#die = () => reject(new Error('crashed'));
    });
    this.death.catch(() => {});
  }

  kill() {
    this.dead = true;
    this.#die();
  }

  readonly clock: Clock = {
    now: () => this.world.clock.now(),
    after: (delayMs, callback) => {
      const { clock } = this.world;
      const fire = () => {
        if (clock.now() < this.#wakesAt) cancel = clock.after(this.#wakesAt - clock.now(), fire);
        else if (!this.dead) callback();
      };
      let cancel = clock.after(delayMs, fire);
      return () => cancel();
    },
  };

  /** Holds back all its timers, and so all that it waits for. */
  pause(durationMs: number) {
    this.#wakesAt = this.world.clock.now() + Math.ceil(durationMs);
  }

  wait(delayMs: number) {
    return new Promise<void>((resolve) => this.clock.after(delayMs, resolve));
  }
}

/** The store as a process sees it: slow, now and then failing, and able to kill the process around any write. */
export class FaultyStore implements Store {
  readonly #inner: Store;
  readonly #process: Process;
  readonly #heldBack: (() => Promise<unknown>)[] = [];

  constructor(inner: Store, process: Process) {
    this.#inner = inner;
    this.#process = process;
  }

  get location() {
    return this.#inner.location;
  }

  get(key: string) {
    return this.#read(() => this.#inner.get(key));
  }

  stat(key: string) {
    return this.#read(() => this.#inner.stat(key));
  }

  async *stream(key: string, start?: number, end?: number) {
    yield* await this.#read(async () => this.#inner.stream(key, start, end));
  }

  async *list(prefix: string, after?: string) {
    yield* await this.#read(async () => this.#inner.list(prefix, after));
  }

  async put(key: string, body: Uint8Array | string, condition?: Condition) {
    const { world } = this.#process;
    const write = () =>
      this.#write(key, condition, async () => {
        const landed = await this.#inner.put(key, body, condition);
        if (landed) world.noteWrite(this.#process, key, body);
        return landed;
      });
    if (world.faults.planted === 'marker before part' && key.includes('/parts/')) return this.#heldBack.push(write) > 0;
    if (world.faults.planted === 'journal dropped before marker' && key.includes('/markers/')) {
      const journals = key.replace('/markers/', '/journals/').replace(/json$/, '');
      for await (const journal of this.#inner.list(journals)) await this.#inner.remove([journal.key]);
    }
    const landed = await write();
    if (key.includes('/markers/')) for (const late of this.#heldBack.splice(0)) await late();
    return landed;
  }

  async putStream(key: string, chunks: AsyncIterable<Uint8Array | string>) {
    const all: Buffer[] = [];
    for await (const chunk of chunks) all.push(Buffer.from(chunk));
    await this.put(key, Buffer.concat(all));
  }

  copy(from: string, to: string, condition?: Condition) {
    return this.#write(to, condition, () => this.#inner.copy(from, to, condition));
  }

  async remove(keys: readonly string[]) {
    await this.#write(keys[0] ?? '', undefined, () => this.#inner.remove(keys).then(() => true));
  }

  openLog(key: string, clock: Clock) {
    return segmentLog(this, key, clock);
  }

  child(prefix: string) {
    return new FaultyStore(this.#inner.child(prefix), this.#process);
  }

  async #read<T>(read: () => Promise<T>) {
    const { world } = this.#process;
    await this.#process.wait(world.storeLatency());
    if (world.strikes('storeError')) throw new StoreError('The store did not answer.');
    return read();
  }

  async #write(key: string, condition: Condition | undefined, write: () => Promise<boolean>): Promise<boolean> {
    const process = this.#process;
    const { world } = process;
    const crash = () => {
      process.kill();
      return new Promise<never>(() => {}); // A shared one would keep every dead process in memory.
    };
    if (await this.#read(async () => world.crashesHere(process, `before ${key}`))) return crash();
    const landed = await write();
    if (world.crashesHere(process, `after ${key}`)) return crash();
    if (!world.strikes('lostReply')) return landed;
    // A client that repeats a conditional write meets its own object, and is told that the condition failed.
    if (condition && world.random() < 0.5) return false;
    throw new StoreError('The reply to a write was lost.');
  }
}
