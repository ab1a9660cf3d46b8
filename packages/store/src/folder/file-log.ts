import { closeSync, fdatasync, openSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { StoreError } from '#schema';
import { storeFault } from '../contract/faults.ts';
import type { Log } from '../contract/store.ts';
import { creating } from './files.ts';

const syncData = promisify(fdatasync);

/** One file. Each line is handed to the kernel before `append` returns, so a killed process loses none. */
export function fileLog(path: string): Log {
  let descriptor: number | undefined;
  // After a failed write the file may end in half a line, so nothing more is added.
  let fault: StoreError | undefined;
  let flushing = 0;
  let closed = false;

  function release(): void {
    if (!closed || flushing > 0 || descriptor === undefined) return;
    closeSync(descriptor);
    descriptor = undefined;
  }

  return {
    append(line) {
      if (closed) throw new StoreError(`The log ${path} is closed.`);
      if (fault) throw fault;
      try {
        descriptor ??= creating(path, () => openSync(path, 'a'));
        writeFileSync(descriptor, `${line}\n`);
      } catch (error) {
        throw (fault = storeFault('write', path, error));
      }
    },
    async flush() {
      flushing++;
      try {
        if (descriptor !== undefined) await syncData(descriptor);
      } catch (error) {
        fault = storeFault('write', path, error);
      }
      flushing--;
      release();
      if (fault) throw fault;
    },
    close() {
      closed = true;
      release();
    },
  };
}
