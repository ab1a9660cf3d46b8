import type { Clock } from '#base';
import { StoreError } from '#schema';
import { storeFault } from './faults.ts';
import type { Log, Store } from './store.ts';

const SEGMENT_MS = 2_000;
const FAILURES_BORNE = 3;

/** A log for stores that can't append: every two seconds, the new lines become the object `<key>.<number>`. */
export function segmentLog(store: Pick<Store, 'put' | 'location'>, key: string, clock: Clock): Log {
  let lines: string[] = [];
  // A put that throws may still land, even late, so a segment is always tried again with the very same content.
  const unwritten: string[] = [];
  let written = 0;
  let failures = 0;
  let fault: StoreError | undefined;
  let writing: Promise<void> | undefined;
  let cancelTimer: (() => void) | undefined;
  let closed = false;

  function cutSegment(): void {
    cancelTimer?.();
    cancelTimer = undefined;
    if (lines.length > 0) unwritten.push(`${lines.join('\n')}\n`);
    lines = [];
  }

  function schedule(): void {
    if (closed || fault) return;
    cancelTimer ??= clock.after(SEGMENT_MS, () => {
      cutSegment();
      void writeOldest();
    });
  }

  async function putOldest(): Promise<void> {
    try {
      await store.put(`${key}.${String(written).padStart(6, '0')}`, unwritten[0] as string);
      unwritten.shift();
      written++;
      failures = 0;
      fault = undefined;
    } catch (error) {
      if (++failures >= FAILURES_BORNE) fault = storeFault('write', `${store.location}/${key}`, error);
    }
  }

  /** One put at a time, so that no segment lands before an earlier one. */
  function writeOldest(): Promise<void> | undefined {
    if (unwritten.length === 0) return undefined;
    writing ??= putOldest().then(() => {
      writing = undefined;
      if (unwritten.length === 0 || closed) return;
      if (failures === 0) void writeOldest();
      else schedule();
    });
    return writing;
  }

  return {
    append(line) {
      if (closed) throw new StoreError(`The log ${store.location}/${key} is closed.`);
      if (fault) throw fault;
      lines.push(line);
      schedule();
    },
    async flush() {
      cutSegment();
      const goal = written + unwritten.length;
      while (written < goal) {
        await writeOldest();
        if (fault) throw fault;
      }
    },
    close() {
      closed = true;
      cancelTimer?.();
    },
  };
}
