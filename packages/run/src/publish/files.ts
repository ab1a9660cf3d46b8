/** Writes the files that users see. They are copies of committed parts, and can be made again at any time. */
import { collect, forEachParallel } from '#base';
import { Halt, StoreError } from '#schema';
import type { Condition } from '#store';
import { writeParquet } from '#tables';
import type { Closer, RunContext } from '../context/context.ts';
import { SUPERSEDED } from '../records/halt.ts';
import { damaged } from '../records/io.ts';
import { isPublishedPart, publishedKey } from '../records/layout.ts';
import { STORE_WIDTH } from '../records/marker.ts';
import { loadState } from '../records/state.ts';
import { type Output, type OutputPart, partsOf } from '../rounds/output.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';

const MOST_CONFLICTS = 20;

type Publisher = Pick<RunContext, 'store' | 'generation'>;

export async function checkNotSuperseded({ store, generation }: Publisher): Promise<void> {
  const current = (await loadState(store))?.state.generation ?? 0;
  if (current > generation) throw new Halt(SUPERSEDED.code, SUPERSEDED.message);
}

/**
 * Replaces a file unless a newer generation exists. The file's tag is read before that check and tested by the write,
 * so a generation that is overtaken in between can't undo its successor's work.
 */
async function fenced(context: Publisher, key: string, write: (when: Condition) => Promise<boolean>): Promise<void> {
  for (let conflicts = 0; conflicts < MOST_CONFLICTS; conflicts++) {
    const ifTag = (await context.store.stat(key))?.tag ?? null;
    await checkNotSuperseded(context);
    if (await write({ ifTag })) return;
  }
  throw new StoreError(`${context.store.location}/${key} keeps being changed by another writer.`);
}

export function publishFile(context: Publisher, key: string, body: string | Uint8Array): Promise<void> {
  return fenced(context, key, (condition) => context.store.put(key, body, condition));
}

/** In a run's `first` generation no older file can be there, so a file that is there is left alone. */
export async function publishCopy(context: Publisher, from: string, to: string, { first = false } = {}): Promise<void> {
  if (first) await context.store.copy(from, to, { ifTag: null });
  else await fenced(context, to, (condition) => context.store.copy(from, to, condition));
}

/** Visits parts in parallel, and goes on across deadlines. `name` tells this work from the generation's other work. */
async function forEachPart(
  closing: Checkpoints,
  name: string,
  parts: OutputPart[],
  visit: (part: OutputPart) => Promise<void>,
): Promise<void> {
  if (parts.length === 0) return;
  await closing.run<number, null>(`publish/${name}`, async ({ saved = 0, checkpoint }) => {
    const left = parts.filter(({ batch }) => batch >= saved);
    let taken = 0;
    function* untilDue(): Generator<OutputPart> {
      while (taken < left.length && (taken < STORE_WIDTH || !closing.isDue())) yield left[taken++] as OutputPart;
    }
    await forEachParallel(untilDue(), STORE_WIDTH, visit);
    const next = left[taken];
    if (next) await checkpoint(() => next.batch);
    return null;
  });
}

/**
 * Makes a folder hold just the table's committed parts, or one empty file with its schema. Returns their names.
 * Batches publish their own parts, so as a rule this only lists; `afresh` distrusts whatever is there.
 */
export async function publishTable(context: Closer, stage: string, output: Output, afresh = false): Promise<string[]> {
  const { store } = context;
  const parts = await partsOf(store, output);
  const listed = await collect(store.list(`${stage}${output.folder}/batch_`));
  const sizes = new Map(listed.map(({ key, size }) => [key, size]));
  const isStale = ({ part, name }: OutputPart): boolean =>
    afresh || part.replaces || sizes.get(stage + name) !== part.bytes;
  const { id, generation } = output.round ?? {};
  const work = `${stage}${output.folder}/${id}-${generation}`;
  await forEachPart(context.closing, work, parts.filter(isStale), async ({ part, name }) => {
    const size = (await store.stat(part.key))?.size;
    const damage = size === undefined ? 'is missing' : 'has been altered';
    if (size !== part.bytes) throw damaged(store, part.key, `${damage}, so ${name} can't be published`);
    await publishCopy(context, part.key, stage + name);
  });
  const names = parts.map(({ name }) => name);
  if (names.length === 0) {
    names.push(publishedKey(output.folder, 0, 1));
    await publishFile(context, stage + names[0], await writeParquet([], output.fields));
  }
  for (const name of names) sizes.delete(stage + name);
  const strays = [...sizes.keys()].filter(isPublishedPart);
  if (strays.length > 0) {
    await checkNotSuperseded(context);
    await store.remove(strays);
  }
  return names;
}
