import { once, systemClock } from '#base';
import type { Runtime } from '#run';
import { S3Store, type Store } from '#store';
import type { Settings } from '../settings.ts';
import { environment } from './aws.ts';
import { readSecrets } from './secrets.ts';

export interface Deployment {
  settings: Settings;
  /** The whole bucket: `runs/<run_id>/`, `uploads/`, `inbox/<name>/` and the service's records under `control/`. */
  store: Store;
  /** It opens nothing but S3, so no job can read the function's own files. */
  runtime: Runtime;
}

/** Read once for each instance of a function. After a failure, the next invocation tries again. */
export const deployment = once(async (): Promise<Deployment> => {
  // Before the settings, since a plugin may read its key as it loads.
  Object.assign(process.env, await readSecrets());
  process.setSourceMapsEnabled(true);
  const { default: settings } = await import('#deployment');
  const { operator, plugins } = settings;
  const openStore = (location: string): Store => new S3Store(location);
  return {
    settings,
    store: openStore(`s3://${environment('FANMILL_BUCKET')}`),
    runtime: { operator, plugins, env: process.env, clock: systemClock, openStore },
  };
});
