import { appendFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import TinyQueue from 'tinyqueue';
import { joinLines, openStore, readLines } from '#store';

const HELD_CHARACTERS = 4 * 2 ** 20;

/** Sorts more lines than fit in memory, through a temporary folder. The run's own may not be ours to write to. */
export async function* sortLines(
  lines: AsyncIterable<string>,
  heldCharacters = HELD_CHARACTERS,
): AsyncGenerator<string> {
  let folder: string | undefined;
  const files: string[] = [];
  let readers: AsyncGenerator<string>[] = [];
  try {
    let [held, characters, last] = [[] as string[], 0, ''];
    for await (const line of lines) {
      held.push(line);
      if ((characters += line.length) < heldCharacters) continue;
      folder ??= await mkdtemp(join(tmpdir(), 'fanmill-export-'));
      // Lines mostly come in order, and then lengthen one file, so that few have to be open at once.
      held.sort();
      if (files.length === 0 || (held[0] as string) < last) files.push(join(folder, String(files.length)));
      last = held.at(-1) as string;
      await appendFile(files.at(-1) as string, joinLines(held));
      [held, characters] = [[], 0];
    }
    readers = files.map((file) => readLines(openStore(dirname(file)), basename(file)));
    yield* merged([...readers, held.sort().values()]);
  } finally {
    await Promise.all(readers.map((reader) => reader.return(undefined)));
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
