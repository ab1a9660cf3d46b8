import { type Clock, collect } from '#base';
import { absent } from './contract/faults.ts';
import { checkKey, checkPrefix, compareKeys } from './contract/keys.ts';
import { segmentLog } from './contract/segment-log.ts';
import type { Condition, Log, Store, StoredObject } from './contract/store.ts';

/** A store that lasts as long as it is referred to. It uses no timers and no I/O. */
export class MemoryStore implements Store {
  readonly location: string;
  #shared = { objects: new Map<string, { body: Buffer; tag: string }>(), writes: 0 };
  #prefix = '';

  constructor(location = 'memory') {
    this.location = location;
  }

  async get(key: string): Promise<{ body: Buffer; tag: string } | null> {
    const found = this.#shared.objects.get(this.#name(key));
    return found ? { body: Buffer.from(found.body), tag: found.tag } : null;
  }

  async stat(key: string): Promise<{ size: number; tag: string } | null> {
    const found = this.#shared.objects.get(this.#name(key));
    return found ? { size: found.body.length, tag: found.tag } : null;
  }

  async *stream(key: string, start?: number, end?: number): AsyncIterable<Uint8Array> {
    const bytes = this.#read(key).subarray(start, end);
    if (bytes.length > 0) yield Buffer.from(bytes);
  }

  async put(key: string, body: Uint8Array | string, condition?: Condition): Promise<boolean> {
    return this.#write(key, Buffer.from(body), condition);
  }

  async putStream(key: string, chunks: AsyncIterable<Uint8Array | string>): Promise<void> {
    this.#write(key, Buffer.concat(await collect(copies(chunks))));
  }

  async copy(from: string, to: string, condition?: Condition): Promise<boolean> {
    return this.#write(to, this.#read(from), condition);
  }

  async *list(prefix: string, after = ''): AsyncIterable<StoredObject> {
    const wanted = this.#prefix + checkPrefix(prefix, this.location);
    const found: StoredObject[] = [];
    for (const [name, { body }] of this.#shared.objects) {
      if (name.startsWith(wanted)) found.push({ key: name.slice(this.#prefix.length), size: body.length });
    }
    yield* found.filter(({ key }) => compareKeys(key, after) > 0).sort((a, b) => compareKeys(a.key, b.key));
  }

  async remove(keys: readonly string[]): Promise<void> {
    for (const key of keys) this.#shared.objects.delete(this.#name(key));
  }

  openLog(key: string, clock: Clock): Log {
    return segmentLog(this, checkKey(key, this.location), clock);
  }

  child(prefix: string): Store {
    const child = new MemoryStore(`${this.location}/${prefix}`);
    child.#shared = this.#shared;
    child.#prefix = `${this.#name(prefix)}/`;
    return child;
  }

  #name(key: string): string {
    return this.#prefix + checkKey(key, this.location);
  }

  #read(key: string): Buffer {
    const found = this.#shared.objects.get(this.#name(key));
    if (!found) throw absent(`${this.location}/${key}`);
    return found.body;
  }

  #write(key: string, body: Buffer, condition?: Condition): boolean {
    const name = this.#name(key);
    if (condition && (this.#shared.objects.get(name)?.tag ?? null) !== condition.ifTag) return false;
    this.#shared.objects.set(name, { body, tag: String(++this.#shared.writes) });
    return true;
  }
}

async function* copies(chunks: AsyncIterable<Uint8Array | string>): AsyncIterable<Buffer> {
  for await (const chunk of chunks) yield Buffer.from(chunk);
}
