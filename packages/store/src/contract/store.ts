import type { Clock } from '#base';

export interface StoredObject {
  key: string;
  size: number;
}

/** Write only if the key's tag is still this one. Null means only if the key is absent. */
export interface Condition {
  ifTag: string | null;
}

/** An append-only record. Its lines land in one or more objects whose keys begin with the log's key. */
export interface Log {
  /** Adds one line. On disk it survives a kill once this returns; on S3, within a few seconds. Throws if the log has failed. */
  append(line: string): void;
  /** Makes every appended line durable. */
  flush(): Promise<void>;
  /** Releases the log. Lines that were not flushed may be lost. */
  close(): void;
}

/**
 * Whole objects under `/`-separated keys: a folder, an S3 prefix, or memory. Readers never see part of a write,
 * logs aside. Every fault is a `StoreError`, and a write that throws may still have landed.
 */
export interface Store {
  /** A path or `s3://` URL that `openStore` takes; for messages too. */
  readonly location: string;
  /** Null when the key is absent. The tag changes whenever the content does. */
  get(key: string): Promise<{ body: Buffer; tag: string } | null>;
  stat(key: string): Promise<{ size: number; tag: string } | null>;
  /** The bytes from `start` up to, not including, `end`. An absent key is a `StoreError`. */
  stream(key: string, start?: number, end?: number): AsyncIterable<Uint8Array>;
  /** False when the condition did not hold. That can be the doing of this very write, if its reply was lost. */
  put(key: string, body: Uint8Array | string, condition?: Condition): Promise<boolean>;
  /** Writes an object of any size in flat memory. If `chunks` throws, nothing is written and its error is rethrown. */
  putStream(key: string, chunks: AsyncIterable<Uint8Array | string>): Promise<void>;
  /** Makes an independent copy without moving the bytes through this process. The condition is on the target. */
  copy(from: string, to: string, condition?: Condition): Promise<boolean>;
  /** Gives a file that is hard-linked to another content of its own. Only a folder has such files. */
  detach?(key: string): Promise<void>;
  /** Every key that begins with the prefix and sorts after `after`, in byte order. */
  list(prefix: string, after?: string): AsyncIterable<StoredObject>;
  /** Absent keys are ignored. */
  remove(keys: readonly string[]): Promise<void>;
  /** The key must be one that no earlier log had. Nothing is written until the first line. */
  openLog(key: string, clock: Clock): Log;
  /** The store of the keys under a prefix, given without a trailing slash. */
  child(prefix: string): Store;
}
