/** Everything that is said to the Hub. */
import { commit, type CommitOperation, createRepo, datasetInfo, HubApiError, listFiles } from '@huggingface/hub';
import { collect, counted, mapOrdered, messageOf } from '#base';
import { FanmillError, InvalidJobError } from '#schema';
import type { RunFile } from '../backend.ts';
import { grouped, oneLine } from '../text.ts';
import { isOurs } from './files.ts';
import type { Settings } from './settings.ts';

/** A commit's files are held in memory together. */
const MOST_PER_COMMIT = { files: 200, bytes: 256 * 2 ** 20 };
const READS_AT_ONCE = 6;

/** Makes the repository hold these files, and none that an earlier push left over. Returns how many it removed. */
export async function publish(files: RunFile[], title: string, settings: Settings): Promise<number> {
  const hub = {
    repo: { type: 'dataset', name: settings.repo },
    hubUrl: settings.endpoint,
    accessToken: settings.token,
  } as const;
  const existing = await asking(settings, async () => {
    if (await exists(settings)) return collect(listFiles({ ...hub, recursive: true }));
    await createRepo({ ...hub, visibility: settings.public ? 'public' : 'private' });
    return [];
  });
  const kept = new Set(files.map(({ path }) => path));
  const stale = existing.filter(({ type, path }) => type === 'file' && isOurs(path) && !kept.has(path));

  const groups = commitGroups(files);
  let sent = 0;
  for (const [index, group] of groups.entries()) {
    settings.onNotice?.(`Uploading ${grouped((sent += group.length))} of ${counted(files.length, 'file')}.`);
    const operations: CommitOperation[] = await collect(mapOrdered(group, READS_AT_ONCE, addition));
    if (index === groups.length - 1) for (const { path } of stale) operations.push({ operation: 'delete', path });
    const part = groups.length > 1 ? ` (${index + 1} of ${groups.length})` : '';
    await asking(settings, () => commit({ ...hub, title: title + part, operations, useXet: false }));
  }
  return stale.length;
}

async function addition(file: RunFile): Promise<CommitOperation> {
  return { operation: 'addOrUpdate', path: file.path, content: new Blob([await file.read()]) };
}

/** Filled from the end, so that the card and metadata, which come last, land in one commit. */
function commitGroups(files: RunFile[]): RunFile[][] {
  const groups: RunFile[][] = [];
  let bytes = 0;
  for (const file of files.toReversed()) {
    const group = groups.at(-1);
    const fits = group && group.length < MOST_PER_COMMIT.files && bytes + file.size <= MOST_PER_COMMIT.bytes;
    if (fits) group.unshift(file);
    else groups.push([file]);
    bytes = (fits ? bytes : 0) + file.size;
  }
  return groups.reverse();
}

/** A push never changes who may read a repository, so one that is not as asked for is refused. */
async function exists({ repo, endpoint, token, public: wantsPublic }: Settings): Promise<boolean> {
  const found = await datasetInfo({ name: repo, hubUrl: endpoint, accessToken: token }).catch((error: unknown) => {
    if (error instanceof HubApiError && error.statusCode === 404) return null;
    throw error;
  });
  if (found === null || found.private === !wantsPublic) return found !== null;
  const message = wantsPublic
    ? 'is private. Leave out --public, or make it public in its settings on the Hub.'
    : 'is public. Add --public to publish the rows there, or name another repository.';
  throw new InvalidJobError({ path: repo, message });
}

/** The library's own messages hold signed upload URLs. */
async function asking<T>({ repo, endpoint }: Settings, ask: () => Promise<T>): Promise<T> {
  try {
    return await ask();
  } catch (error) {
    if (error instanceof FanmillError) throw error;
    if (!(error instanceof HubApiError)) {
      const cause = messageOf((error as Error).cause ?? error);
      throw new FanmillError(
        'hub_failed',
        `The push to ${endpoint} broke off: ${oneLine(cause, 300)}. Push again to go on.`,
      );
    }
    const { statusCode, data } = error;
    const said = typeof data?.error === 'string' ? ` (${oneLine(data.error, 300)})` : '';
    const advice = [401, 403].includes(statusCode)
      ? ` Check that the token may write to ${repo}.`
      : statusCode === 429 || statusCode >= 500
        ? ' Push again to go on.'
        : '';
    throw new FanmillError('hub_failed', `The Hub answered with HTTP ${statusCode}${said}.${advice}`);
  }
}
