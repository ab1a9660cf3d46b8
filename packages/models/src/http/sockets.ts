import { readFileSync } from 'node:fs';
import type { Dispatcher } from 'undici';

/** Descriptors left for files, the store's own sockets, validators, tools and Node itself. */
const RESERVED_FILES = 256;

/** The connections to one origin. Each is a dispatcher that holds at most one socket. */
export interface Origin {
  /** The last to be used is on top, so that a lull lets the others close. */
  readonly idle: Dispatcher[];
  connect(): Dispatcher;
}

interface Waiter {
  origin: Origin;
  use: (connection: Dispatcher) => void;
}

/** Keeps the connections to all origins, idle ones included, within one bound. undici bounds only each origin's. */
export class Sockets {
  readonly #most: number;
  readonly #origins = new Set<Origin>();
  readonly #waiters = new Set<Waiter>();
  #open = 0;

  constructor(most: number) {
    this.#most = most;
  }

  /** Lends a connection: at once if it can, else in order of asking. Returns a way to stop waiting, if it must wait. */
  borrow(origin: Origin, use: Waiter['use']): (() => void) | undefined {
    const connection = origin.idle.pop() ?? this.#connect(origin);
    if (connection) {
      use(connection);
      return undefined;
    }
    const waiter = { origin, use };
    this.#waiters.add(waiter);
    return () => this.#waiters.delete(waiter);
  }

  giveBack(origin: Origin, connection: Dispatcher): void {
    origin.idle.push(connection);
    if (this.#waiters.size > 0) this.#serveWaiter();
  }

  /** Closes a borrowed connection. */
  discard(connection: Dispatcher): void {
    this.#close(connection);
    this.#serveWaiter();
  }

  /** Closes an origin's idle connections, once none is borrowed. */
  forget(origin: Origin): void {
    this.#origins.delete(origin);
    for (const connection of origin.idle.splice(0)) this.discard(connection);
  }

  #connect(origin: Origin): Dispatcher | undefined {
    if (this.#open >= this.#most) {
      const spare = [...this.#origins].find(({ idle }) => idle.length > 0)?.idle.shift();
      if (!spare) return undefined;
      this.#close(spare);
    }
    const connection = origin.connect();
    this.#origins.add(origin);
    this.#open++;
    return connection;
  }

  #close(connection: Dispatcher): void {
    this.#open--;
    void connection.destroy();
  }

  #serveWaiter(): void {
    const [waiter] = this.#waiters;
    if (!waiter) return;
    this.#waiters.delete(waiter);
    this.borrow(waiter.origin, waiter.use);
  }
}

let shared: Sockets | undefined;

/** The sockets of this process: 768 under Lambda's limit of 1,024 open files. */
export function processSockets(): Sockets {
  if (shared) return shared;
  const limit = openFileLimit();
  return (shared = new Sockets(Math.max(limit - RESERVED_FILES, Math.floor(limit / 2))));
}

/** Only Linux says it cheaply. Elsewhere Node raises its own limit to many thousands. */
function openFileLimit(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity);
  } catch {
    return process.env.AWS_LAMBDA_FUNCTION_NAME ? 1024 : Infinity;
  }
}
