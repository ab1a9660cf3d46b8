import { InvalidJobError, type Job, REVIEW_FIELDS, type ReviewInput } from '#schema';

/** What a resume may raise without the whole job. Whatever is left out stays as it was. */
export interface Amendments extends ReviewInput {
  num_records?: number;
  retry_until?: object;
  budget?: object | null;
  wait_for_provider?: number | string;
  /** Unlike the others it is not kept: a resume waits for batch jobs unless it says otherwise. */
  wait?: boolean;
}

/** The job with these laid over it, as a document that is still to be parsed. */
export function amendJob(job: Job, amendments: Amendments): object {
  const { num_records, retry_until, budget, wait_for_provider, wait } = amendments;
  const run_config = overlaid(job.run_config, { wait_for_provider });
  const amended = { ...job, ...amendReview(job, amendments), run_config, wait, budget: overlaid(job.budget, budget) };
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

/**
 * A pause holds until the resume moves it or brings reviewed rows, so that a run that crashed can't slip past its review.
 * A rerun is never repeated, and it ends the overrides of the stages that it runs.
 */
function amendReview(job: Job, given: ReviewInput): ReviewInput {
  if (!('stages' in job))
    return Object.fromEntries(REVIEW_FIELDS.filter((key) => given[key]).map((key) => [key, given[key]]));
  const { targets, stage_output_overrides: overrides, rerun_from } = given;
  const names = job.stages.map(({ name }) => name);
  const rerun = rerun_from ? names.slice(names.indexOf(rerun_from)) : [];
  const standing = Object.entries(job.stage_output_overrides ?? {}).filter(([name]) => !rerun.includes(name));
  return {
    targets: targets ?? (overrides ? null : job.targets),
    stage_output_overrides: { ...Object.fromEntries(standing), ...overrides } as ReviewInput['stage_output_overrides'],
    rerun_from,
  };
}

function overlaid(stored: object | null, given: object | null | undefined): object | null {
  if (!given) return stored;
  return { ...stored, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}
