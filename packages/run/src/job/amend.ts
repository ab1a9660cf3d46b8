import { InvalidJobError, type Job } from '#schema';

/** What a resume may raise without the whole job. Whatever is left out stays as it was. */
export interface Amendments {
  num_records?: number;
  retry_until?: object;
  budget?: object | null;
  wait_for_provider?: number | string;
  /** Unlike the others it is not kept: a resume waits for batch jobs unless it says otherwise. */
  wait?: boolean;
}

/** The job with these laid over it, as a document that is still to be parsed. */
export function amendJob(job: Job, { num_records, retry_until, budget, wait_for_provider, wait }: Amendments): object {
  const run_config = overlaid(job.run_config, { wait_for_provider });
  const amended = { ...job, run_config, wait, budget: overlaid(job.budget, budget) };
  if (num_records === undefined && retry_until === undefined) return amended;
  if ('stages' in job) {
    const message = 'belongs to a stage; to change a workflow, resume it with the whole job';
    throw new InvalidJobError({ path: num_records === undefined ? 'retry_until' : 'num_records', message });
  }
  return {
    ...amended,
    num_records: num_records ?? job.num_records,
    retry_until: overlaid(job.retry_until, retry_until),
  };
}

function overlaid(stored: object | null, given: object | null | undefined): object | null {
  if (!given) return stored;
  return { ...stored, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}
