import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { FunctionName } from '../../../infra/build.ts';
import type { Stack } from './stack.ts';
import { offlineEnv, TOOLS } from './tools.ts';

type Json = ReturnType<typeof JSON.parse>;

export interface Outcome {
  payload?: Json;
  error?: { errorType: string; errorMessage: string };
}

const RUNTIME = fileURLToPath(new URL('lambda-runtime.mjs', import.meta.url));
// As Lambda starts Node: with 1,024 file descriptors, and these flags.
const START = ['-c', 'ulimit -n 1024 && exec "$@"', 'sh'];
const NODE_FLAGS = ['--no-experimental-require-module', '--no-experimental-detect-module'];

/** Runs the deployed bundles on Node 24 with their declared environment. Warm processes are reused. */
export class Lambdas {
  /** Every line that a function has written. */
  readonly logs: string[] = [];
  readonly invocations: ({ name: FunctionName; event: Json } & Outcome)[] = [];
  readonly #stack: Stack;
  readonly #endpoint: string;
  readonly #env: Record<string, string>;
  readonly #all = new Set<ChildProcess>();
  readonly #idle = new Map<ChildProcess, FunctionName>();
  #stopped = false;

  constructor(stack: Stack, endpoint: string, env: Record<string, string>) {
    this.#stack = stack;
    this.#endpoint = endpoint;
    this.#env = env;
  }

  async invoke(name: FunctionName, event: unknown): Promise<Outcome> {
    if (this.#stopped) return { error: { errorType: 'Stopped', errorMessage: 'The test has ended.' } };
    const worker = [...this.#idle].find(([, idle]) => idle === name)?.[0] ?? this.#start(name);
    this.#idle.delete(worker);
    // None is ended for being late, which a busy machine would decide.
    const remainingMs = this.#stack.lambda(name).inputs.timeout * 1000;
    const outcome = await new Promise<Outcome>((resolve) => {
      const exited = { error: { errorType: 'Runtime.ExitError', errorMessage: `${name} exited` } };
      worker.on('answer', resolve).on('exit', () => resolve(exited));
      worker.send({ event, remainingMs });
    });
    worker.removeAllListeners('answer').removeAllListeners('exit');
    if (worker.connected && !worker.killed) this.#idle.set(worker, name);
    this.invocations.push({ name, event, ...outcome });
    return outcome;
  }

  /** Has the functions that are at work go on as if they had only this long left. */
  async skipToLast(leftMs: number): Promise<void> {
    const busy = [...this.#all].filter((worker) => worker.connected && !this.#idle.has(worker));
    await Promise.all(busy.map((worker) => (worker.send({ leftMs }), once(worker, 'message'))));
  }

  stop(): void {
    this.#stopped = true;
    for (const worker of this.#all) worker.kill('SIGKILL');
  }

  #start(name: FunctionName): ChildProcess {
    const { handler, environment } = this.#stack.lambda(name).inputs;
    const cwd = this.#stack.bundles[handler]!;
    const worker = spawn('sh', [...START, TOOLS.node, ...NODE_FLAGS, RUNTIME, join(cwd, `${name}.mjs`)], {
      cwd,
      env: { ...environment.variables, ...this.#env, ...offlineEnv(this.#endpoint, name) },
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    for (const input of [worker.stdout!, worker.stderr!]) {
      createInterface({ input }).on('line', (line) =>
        line.startsWith('\0') ? worker.emit('answer', JSON.parse(line.slice(1))) : this.logs.push(line),
      );
    }
    worker.on('disconnect', () => this.#idle.delete(worker)).on('error', () => {});
    this.#all.add(worker);
    return worker;
  }
}
