/** Maps with at most `width` calls under way and yields in input order, so memory stays flat at any length. */
export async function* mapOrdered<A, B>(
  items: Iterable<A>,
  width: number,
  map: (item: A) => Promise<B>,
): AsyncGenerator<B> {
  const underWay: Promise<B>[] = [];
  try {
    for (const item of items) {
      const mapped = map(item);
      mapped.catch(() => {}); // It is awaited in its turn.
      underWay.push(mapped);
      if (underWay.length >= width) yield await (underWay.shift() as Promise<B>);
    }
    while (underWay.length > 0) yield await (underWay.shift() as Promise<B>);
  } finally {
    await Promise.allSettled(underWay);
  }
}

/** Runs at most `width` calls at once. After a failure it starts no more, lets the rest end, and rethrows. */
export async function forEachParallel<A>(
  items: Iterable<A>,
  width: number,
  visit: (item: A) => Promise<unknown>,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const errors: unknown[] = [];
  const takeTurns = async (): Promise<void> => {
    for (let next = iterator.next(); !next.done && errors.length === 0; next = iterator.next()) {
      await visit(next.value).catch((error: unknown) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: width }, takeTurns));
  if (errors.length > 0) throw errors[0];
}

export function* range(start: number, end: number): Generator<number> {
  for (let index = start; index < end; index++) yield index;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** All the bytes, or null as soon as they are more than the limit. */
export async function bytesUpTo(chunks: AsyncIterable<Uint8Array> | null, limit: number): Promise<Buffer | null> {
  const read: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks ?? []) {
    if ((size += chunk.length) > limit) return null;
    read.push(chunk);
  }
  return Buffer.concat(read);
}

/** Only the last group may be shorter, and none is empty. */
export async function* inGroups<T>(items: AsyncIterable<T> | Iterable<T>, size: number): AsyncGenerator<T[]> {
  let group: T[] = [];
  for await (const item of items) {
    if (group.push(item) < size) continue;
    yield group;
    group = [];
  }
  if (group.length > 0) yield group;
}

export function sum<T>(items: readonly T[], count: (item: T) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}

/** Does the work at the first call, and again only if it failed. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}
