import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import TinyQueue from 'tinyqueue';
import { openStore, readLines } from '#store';

const HELD_CHARACTERS = 16 * 2 ** 20;

/** Sorts more lines than fit in memory, through a temporary folder. The run's own may not be ours to write to. */
export async function* sortLines(
  lines: AsyncIterable<string>,
  heldCharacters = HELD_CHARACTERS,
): AsyncGenerator<string> {
  let folder: string | undefined;
  const spills: AsyncIterator<string>[] = [];
  try {
    let [held, characters] = [[] as string[], 0];
    for await (const line of lines) {
      held.push(line);
      if ((characters += line.length) < heldCharacters) continue;
      const store = openStore((folder ??= await mkdtemp(join(tmpdir(), 'fanmill-export-'))));
      await store.put(String(spills.length), `${held.sort().join('\n')}\n`);
      spills.push(readLines(store, String(spills.length))[Symbol.asyncIterator]());
      [held, characters] = [[], 0];
    }
    yield* merged([...spills, held.sort().values()]);
  } finally {
    await Promise.all(spills.map(async (spill) => spill.return?.()));
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

async function* merged(sources: (AsyncIterator<string> | Iterator<string>)[]): AsyncGenerator<string> {
  const heads = new TinyQueue<{ line: string; source: (typeof sources)[number] }>([], (a, b) =>
    a.line < b.line ? -1 : 1,
  );
  const advance = async (source: (typeof sources)[number]): Promise<void> => {
    const next = await source.next();
    if (!next.done) heads.push({ line: next.value, source });
  };
  for (const source of sources) await advance(source);
  for (let head = heads.pop(); head; head = heads.pop()) {
    yield head.line;
    await advance(head.source);
  }
}
