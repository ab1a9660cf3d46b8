import type { WorkerGlobalState } from 'vitest';
import type { Clock } from '#base';

interface Timer {
  at: number;
  order: number;
  callback: (() => void) | null;
}

const earlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);

let loadedModules = 0;

/** What `vi.dynamicImportSettled()` looks at. That waits a real millisecond, which is too long for every timer. */
function isImporting(): boolean {
  const worker = (globalThis as { __vitest_worker__?: WorkerGlobalState }).__vitest_worker__;
  if (!worker) return false;
  if (worker.resolvingModules.size > 0) return true;
  const modules = worker.evaluatedModules.idToModuleMap;
  if (modules.size === loadedModules) return false;
  if ([...modules.values()].some(({ promise, evaluated }) => promise && !evaluated)) return true;
  loadedModules = modules.size;
  return false;
}

/** A clock that jumps to its next timer whenever nothing else is left to do. */
export class VirtualClock implements Clock {
  #now = Date.UTC(2026, 0, 1);
  #made = 0;
  #heap: Timer[] = [];

  now() {
    return this.#now;
  }

  after(delayMs: number, callback: () => void) {
    const timer: Timer = { at: this.#now + Math.max(0, delayMs), order: this.#made++, callback };
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && earlier(timer, heap[(index - 1) >> 1]); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1];
    }
    heap[index] = timer;
    return () => {
      timer.callback = null;
    };
  }

  /** Timers that have neither fired nor been cancelled. */
  get pending() {
    return this.#heap.filter((timer) => timer.callback).length;
  }

  /** Moves time on until the work settles. An `import()` takes none, and other real I/O none while no timer is set. */
  async run<T>(work: Promise<T>, limitMs = 30 * 86_400_000): Promise<T> {
    const limit = this.#now + limitMs;
    let settled = false;
    const settle = () => {
      settled = true;
    };
    work.then(settle, settle);
    for (;;) {
      await new Promise((resolve) => setImmediate(resolve));
      if (settled) return work;
      let timer = isImporting() ? undefined : this.#pop();
      while (timer && !timer.callback) timer = this.#pop();
      if (!timer) {
        await new Promise((resolve) => setTimeout(resolve, 1));
        continue;
      }
      if (timer.at > limit) throw new Error(`Still not done after ${limitMs} ms of virtual time.`);
      this.#now = timer.at;
      timer.callback?.();
    }
  }

  #pop(): Timer | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && earlier(heap[child + 1], heap[child])) child++;
      if (!earlier(heap[child], last)) break;
      heap[index] = heap[child];
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
