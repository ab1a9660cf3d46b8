import { createHash } from 'node:crypto';
import { randomAt, randomKey, sleep } from '#base';
import type { Transport } from '#models';
import type { Runtime } from '#run';
import { operatorSchema } from '#schema';
import { MemoryStore, type Store } from '#store';
import { VirtualClock } from '../support/virtual-clock.ts';
import { BATCH_PROVIDERS, BatchApis } from './batch-apis.ts';
import { FaultyStore, Process } from './process.ts';
import { answerTo, PLUGINS, TIMEOUT_S } from './scenarios.ts';

/** Each number is the chance that the fault strikes at each opportunity. */
export interface Faults {
  crash?: number;
  storeError?: number;
  lostReply?: number;
  /** A store request that takes many seconds, so that others overtake its process. */
  stall?: number;
  duplicate?: number;
  /** The whole process stands still for some seconds. */
  pause?: number;
  /** A reply takes longer than the timeout. */
  slowReply?: number;
  /** Between two generations, files are removed, cut or altered. */
  damage?: number;
  throttle?: number;
  unavailable?: number;
  /** The user cancels, the execution dies with its Lambdas still running, or it fails and is wound up. */
  interruption?: number;
  /** How long a Lambda lives. */
  lambdaMs?: number;
  /** A batch is given up after this many tries. */
  batchTries?: number;
  /** Kills the process that reaches this point, counting the moments before and after every write. */
  crashAt?: number;
  planted?: 'marker before part' | 'journal dropped before marker';
}

type Chance = Exclude<keyof Faults, 'lambdaMs' | 'batchTries' | 'crashAt' | 'planted'>;

const OPERATOR = operatorSchema.parse({
  providers: [{ name: 'mock', endpoint: 'http://127.0.0.1:9' }, ...BATCH_PROVIDERS],
});
/** A storm is followed by a calm, in which the run has to converge. */
const MOST_FAULTS = 40;
/** More in a row would rightly lose the row, and the fault-free run would no longer be the one to compare with. */
const MOST_FAULTS_PER_PROMPT = 2;

/** Everything outside the engine, drawn from one seed. */
export class World {
  readonly clock = new VirtualClock();
  readonly store = new MemoryStore('run');
  /** The run that the job reuses, if it does. */
  earlier: Store = new MemoryStore('earlier');
  readonly random: () => number;
  readonly faults: Faults;
  /** The prompts that were answered, in order. */
  readonly answered: string[] = [];
  /** Prompts that a process asked although their answers were in the store when it began. */
  readonly paidTwice: string[] = [];
  /** The moments before and after writes that have passed. */
  points = 0;
  readonly batchApis = new BatchApis(this);
  readonly #trace = createHash('sha1');
  readonly #storedAt = new Map<string, number>();
  readonly #promptFaults = new Map<string, number>();
  readonly #log: ((line: string) => void) | undefined;
  /** Some process may have run beside another that was doing the same work. */
  hasOverlapped = false;
  #struck = 0;
  #processes = 0;
  #names = 0;

  constructor(seed: number, faults: Faults, log?: (line: string) => void) {
    this.random = randomAt(randomKey('world', seed), 0);
    this.faults = faults;
    this.#log = log;
  }

  /** Equal for two runs only if they did the same things at the same times. */
  get trace() {
    return this.#trace.copy().digest('hex');
  }

  note(event: string) {
    const line = `${this.clock.now() % 1e8} ${event}`;
    this.#trace.update(line);
    this.#log?.(line);
  }

  strikes(fault: Chance) {
    if (this.#struck >= MOST_FAULTS || this.random() >= (this.faults[fault] ?? 0)) return false;
    this.#struck++;
    this.note(`fault: ${fault}`);
    return true;
  }

  storeLatency() {
    return 1 + Math.floor(this.random() * (this.strikes('stall') ? 20_000 : 30));
  }

  crashesHere(process: Process, moment: string) {
    this.note(`process ${process.id} ${moment}`);
    return this.points++ === this.faults.crashAt || this.strikes('crash');
  }

  noteWrite(process: Process, key: string, body: Uint8Array | string) {
    const text = key.includes('/journals/') ? body.toString() : '';
    for (const prompt of process.answered) {
      const isStored = key.includes('/markers/') || text.includes(`<${prompt}>`);
      if (isStored && !this.#storedAt.has(prompt)) this.#storedAt.set(prompt, this.clock.now());
    }
  }

  /** A process that returns must have stored every reply that reached it. */
  noteReturn(process: Process) {
    for (const prompt of process.answered)
      if (!this.#storedAt.has(prompt)) this.#storedAt.set(prompt, this.clock.now());
  }

  forgetStored() {
    this.#storedAt.clear();
    this.batchApis.forgetBilled();
  }

  spawn() {
    const process = new Process(this, this.#processes++);
    const lifetime = this.faults.lambdaMs ?? 900_000;
    const runtime: Runtime = {
      ...this.runtime(),
      clock: process.clock,
      openStore: () => new FaultyStore(this.earlier, process),
      deadline: this.clock.now() + lifetime,
      transport: this.#transport(process),
      batchTransport: this.batchApis.transportFor(process),
    };
    const stopTimer = this.clock.after(lifetime, () => process.kill());
    return { process, runtime, stopTimer, store: new FaultyStore(this.store, process) };
  }

  runtime(): Runtime {
    return {
      operator: OPERATOR,
      plugins: PLUGINS,
      env: {},
      clock: this.clock,
      openStore: () => this.earlier,
      uniqueName: () => String(this.#names++).padStart(6, '0'),
    };
  }

  #transport(process: Process): Transport {
    return async (_model, request, { abort }) => {
      const part = request.kind === 'chat' ? request.messages.at(-1)?.content[0] : undefined;
      const prompt = part?.type === 'text' ? part.text : '';
      if ((this.#storedAt.get(prompt) ?? Infinity) < process.startedAt || process.answered.includes(prompt))
        this.paidTwice.push(prompt);
      if (this.strikes('pause')) process.pause(this.random() * 30_000);
      await process.wait(100 + Math.floor(this.random() * 2000));
      if (abort.aborted) return { ok: false, fault: { kind: 'timeout', detail: 'aborted' } };
      const faults = this.#promptFaults.get(prompt) ?? 0;
      if (faults < MOST_FAULTS_PER_PROMPT) {
        if (this.strikes('slowReply')) {
          this.#promptFaults.set(prompt, faults + 1);
          await sleep(process.clock, TIMEOUT_S * 1000, abort);
          return { ok: false, fault: { kind: 'timeout', detail: 'injected' } };
        }
        const throttled = this.strikes('throttle');
        if (throttled || this.strikes('unavailable')) {
          this.#promptFaults.set(prompt, faults + 1);
          const retryAfterMs = throttled && this.random() < 0.5 ? 3000 : undefined;
          return {
            ok: false,
            fault: { kind: throttled ? 'throttled' : 'unavailable', detail: 'injected', retryAfterMs },
          };
        }
      }
      const text = answerTo(prompt);
      if (text === null) return { ok: false, fault: { kind: 'rejected', detail: 'HTTP 400' } };
      if (prompt.includes('#')) {
        this.note(`process ${process.id} got ${prompt}`);
        this.answered.push(prompt);
        process.answered.push(prompt);
      }
      return { ok: true, reply: { text, finish: 'stop' }, tokens: { input: 3, output: 7 } };
    };
  }
}
