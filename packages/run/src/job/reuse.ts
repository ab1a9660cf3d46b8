/** Checks `reuse_from` and `refresh`, as far as that needs no look at the earlier run. */
import { sep } from 'node:path';
import { suggest } from '#base';
import { InvalidJobError, type Job, type Problem, allStagesOf } from '#schema';
import type { Store } from '#store';
import { RunExistsError } from './errors.ts';

export function checkRefresh(job: Job): Problem[] {
  if (job.refresh.length > 0 && job.reuse_from === null) {
    return [{ path: 'refresh', message: 'applies only with an earlier run to reuse. Name one, or remove this.' }];
  }
  const generated = allStagesOf(job)
    .flatMap(({ config }) => config.columns)
    .filter(({ column_type }) => column_type !== 'seed-dataset')
    .map(({ name }) => name);
  return job.refresh
    .filter((name) => !generated.includes(name))
    .map((name) => ({ path: 'refresh', message: `the job generates no column "${name}".${suggest(name, generated)}` }));
}

/** The earlier run is never written to. */
export function checkApart({ location }: Store, { reuse_from }: Job): void {
  if (reuse_from === null) return;
  const advice = 'which is only read. Choose another folder for the new run.';
  if (location === reuse_from) throw new RunExistsError({ path: location, message: `is the run to reuse, ${advice}` });
  if ([sep, '/'].some((slash) => location.startsWith(reuse_from + slash))) {
    throw new InvalidJobError({ path: location, message: `is inside the run to reuse, ${advice}` });
  }
}
