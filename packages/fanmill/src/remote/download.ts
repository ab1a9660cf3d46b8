/** Copies a remote run into a folder, which then opens as any run's does. */
import { posix } from 'node:path';
import { collect, forEachParallel } from '#base';
import { isPublishedPart, publishedCopies, RUN_RECORD } from '#run';
import { InvalidJobError } from '#schema';
import { type FilesPage, filesPageSchema } from '#service';
import type { Store } from '#store';
import type { Api } from './api.ts';
import { download, TRANSFERS_AT_ONCE } from './transfer.ts';

type File = FilesPage['files'][number];

/** The store refuses any path that would leave it. */
export async function downloadRun(api: Api, runPath: string, target: Store): Promise<void> {
  const save = (file: File): Promise<void> => download(file, (body) => target.putStream(file.path, body));
  // Links expire, so each page is fetched before the next is asked for.
  const forEachFile = async (work: true | undefined, visit: (file: File) => Promise<void>): Promise<void> => {
    for await (const { files } of api.pages(`${runPath}/files`, filesPageSchema, { work })) {
      await forEachParallel(files, TRANSFERS_AT_ONCE, visit);
    }
  };
  // This record makes the folder a run, so it is absent while the copy is not whole.
  await target.remove([RUN_RECORD]);
  const published = new Set<string>();
  await forEachFile(undefined, (file) => {
    if (isPublishedPart(file.path)) published.add(file.path);
    return save(file);
  });
  await removeOtherParts(target, published);

  const isPart = ({ path }: File): boolean => /^_work\/rounds\/.*\.part$/.test(path);
  try {
    await forEachFile(true, async (file) => (isPart(file) || file.path === RUN_RECORD ? undefined : save(file)));
  } catch (error) {
    // A deployment of an earlier release gives only the public files.
    if (error instanceof InvalidJobError && error.problems[0]?.path === 'query.work') return;
    throw error;
  }
  // The data set is downloaded once. On disk, a copy is a link.
  for await (const copy of publishedCopies(target)) {
    if (published.has(copy.published)) await target.copy(copy.published, copy.part);
  }
  let record: Uint8Array | undefined;
  await forEachFile(true, async (file) => {
    if (file.path === RUN_RECORD) record = await download(file, (body) => body.bytes());
    else if (isPart(file) && (await target.stat(file.path))?.size !== file.size) await save(file);
  });
  if (record) await target.put(RUN_RECORD, record);
}

/** Parts of an earlier download that the run no longer has would be read as rows of the data set. */
async function removeOtherParts(target: Store, parts: Set<string>): Promise<void> {
  for (const table of new Set(Array.from(parts, (path) => posix.dirname(path)))) {
    const keys = (await collect(target.list(`${table}/batch_`))).map(({ key }) => key);
    await target.remove(keys.filter((key) => isPublishedPart(key) && !parts.has(key)));
  }
}
