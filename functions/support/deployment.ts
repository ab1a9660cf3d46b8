import { systemClock } from '#base';
import settings from '#deployment';
import type { Runtime } from '#run';
import { S3Store, type Store } from '#store';

export { settings };

/** What the infrastructure tells a function, besides its secrets. The steps don't know the state machine. */
export function environment(name: 'FANMILL_BUCKET' | 'FANMILL_STATE_MACHINE_ARN'): string {
  const value = process.env[name];
  if (!value) throw new Error(`The environment variable ${name} is not set.`);
  return value;
}

/** The whole bucket: `runs/<run_id>/`, `uploads/`, `inbox/<name>/` and the service's records under `control/`. */
export function bucketStore(): Store {
  return new S3Store(`s3://${environment('FANMILL_BUCKET')}`);
}

/** The runtime opens nothing but S3, so no job can read the function's own files. */
export function deployedRuntime(): Runtime {
  return {
    operator: settings.operator,
    plugins: settings.plugins,
    env: process.env,
    clock: systemClock,
    openStore: (location) => new S3Store(location),
  };
}
