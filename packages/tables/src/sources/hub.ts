import * as z from 'zod';
import { once } from '#base';
import { StoreError } from '#schema';
import type { StoredObject } from '#store';
import { badSeed } from '../format.ts';
import type { SeedOptions } from '../table.ts';
import { type FoundFiles, findFiles } from './files.ts';
import type { Folder } from './folder.ts';
import { type Ask, hubClient, type HubSource } from './hub-client.ts';

const PATH = /^(?:hf:\/\/)?datasets\/(\w[\w.-]*\/\w[\w.-]*)(?:@(refs\/(?:convert|pr)\/[\w.-]+|[^/]+))?\/(.+)$/;
const MOST_PAGES = 1000;
const treeSchema = z.array(z.object({ type: z.string(), path: z.string(), size: z.number().default(0) }));

/** The files of a Hugging Face data set that a path or glob names. */
export function findHubFiles(source: HubSource, options: SeedOptions): Promise<FoundFiles> {
  const place = `${options.path}.path`;
  const [, repository, named = 'main', path] = PATH.exec(source.path) ?? [];
  if (!path || /(?:^|\/)\.\.?\//.test(path))
    throw badSeed(place, 'Give a path such as datasets/OWNER/NAME/data/*.parquet.');
  const endpoint = source.endpoint.replace(/\/+$/, '');
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint))
    throw badSeed(`${options.path}.endpoint`, 'Give an http or https URL.');
  const revision = encodeURIComponent(named === '~parquet' ? 'refs/convert/parquet' : named.replace(/%2F/gi, '/'));
  const root = `hf://datasets/${repository}`;
  const urls = {
    tree: `${endpoint}/api/datasets/${repository}/tree/${revision}`,
    file: `${endpoint}/datasets/${repository}/resolve/${revision}`,
  };
  const ask = hubClient(source, root, options);
  return findFiles(`${root}/${path}`, (location) => hubFolder(location, location.slice(root.length), urls, ask), place);
}

/** `@huggingface/hub` would neither wait out the Hub's rate limit nor bound a listing that never ends. */
function hubFolder(location: string, inside: string, urls: { tree: string; file: string }, ask: Ask): Folder {
  const encoded = (path: string): string => path.split('/').map(encodeURIComponent).join('/');
  const files = once(() => listTree(`${urls.tree}${encoded(inside)}?recursive=true`, inside, ask));
  return {
    location,
    async stat(key) {
      const file = (await files()).find((listed) => listed.key === key);
      return file ? { size: file.size, tag: String(file.size) } : null;
    },
    async *list(prefix, after = '') {
      yield* (await files()).filter(({ key }) => key.startsWith(prefix) && byBytes(key, after) > 0);
    },
    async *stream(key, start = 0, end) {
      const range = `bytes=${start}-${end === undefined ? '' : end - 1}`;
      const response = await ask(urls.file + encoded(`${inside}/${key}`), { range, 'accept-encoding': 'identity' });
      if (!response?.body) throw new StoreError(`${location}/${key} is no longer on the Hub.`);
      yield* bodyOf(
        response.body,
        response.status === 206 ? 0 : start,
        (end ?? Infinity) - start,
        `${location}/${key}`,
      );
    },
  };
}

/** A mirror may ignore the range and send the whole file. */
async function* bodyOf(
  body: AsyncIterable<Uint8Array>,
  skip: number,
  length: number,
  name: string,
): AsyncGenerator<Uint8Array> {
  let offset = -skip;
  try {
    for await (const chunk of body) {
      yield chunk.subarray(Math.max(0, -offset), length - offset);
      if ((offset += chunk.length) >= length) return;
    }
  } catch (error) {
    throw new StoreError(`The download of ${name} broke off.`, { cause: error });
  }
}

function byBytes(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

async function listTree(first: string, inside: string, ask: Ask): Promise<StoredObject[]> {
  const files: StoredObject[] = [];
  let url: string | undefined = first;
  for (let page = 0; url !== undefined; page++) {
    const response: Response | null = await ask(url);
    if (!response) break;
    const entries = treeSchema.safeParse(await response.json().catch(() => null));
    if (!entries.success || page === MOST_PAGES)
      throw new StoreError(`${new URL(first).origin} did not answer with a list of files that ends.`);
    for (const { type, path, size } of entries.data)
      if (type === 'file') files.push({ key: path.slice(inside.length), size });
    const next = /<([^>]+)>;\s*rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
    url = next && new URL(next, url).href;
  }
  return files.sort((a, b) => byBytes(a.key, b.key));
}
