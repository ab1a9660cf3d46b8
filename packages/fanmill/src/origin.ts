/** A download folder remembers the remote run that it is a copy of. */
import * as z from 'zod';
import { openRun, type RunFolder } from '#run';
import { InvalidJobError, RunNotFoundError } from '#schema';
import type { Store } from '#store';

const ORIGIN = '_work/remote.json';
const originSchema = z.object({ location: z.string(), upload_id: z.string() });
export type Origin = z.output<typeof originSchema>;

export async function findOrigin(folder: Store): Promise<Origin | null> {
  const found = await folder.get(ORIGIN);
  return found && originSchema.parse(JSON.parse(found.body.toString()));
}

export async function saveOrigin(folder: Store, origin: Origin): Promise<void> {
  await folder.put(ORIGIN, JSON.stringify(origin));
}

/** Opens a run in a folder. Where a download is not whole, it says where the run is. */
export async function openHere(folder: Store): Promise<RunFolder> {
  try {
    return await openRun(folder);
  } catch (error) {
    const origin = error instanceof RunNotFoundError && (await findOrigin(folder));
    throw origin ? useUrl(folder, origin, 'holds only some files of a remote run') : error;
  }
}

/** A copy that went on by itself would pay again for what the remote run does. */
export async function checkIsNoDownload(folder: Store): Promise<void> {
  const origin = await findOrigin(folder);
  if (!origin) return;
  const { run_id } = await (await openHere(folder)).invocation();
  if (origin.location.endsWith(`/${run_id}`)) throw useUrl(folder, origin, 'is a download of a remote run');
}

/** The URL is named and not followed, since credentials would go wherever the folder says. */
function useUrl(folder: Store, { location }: Origin, what: string): InvalidJobError {
  return new InvalidJobError({
    path: folder.location,
    message: `${what}. Give that run's URL in its place: ${location}`,
  });
}
