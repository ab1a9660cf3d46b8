/** How a stage is named in problems, records and folders. A plain job has one stage, and never names it. */
import type { Job, Stage } from '#schema';

/** Where a stage's field stands in the job, for problems. */
export function pathIn(job: Job, index: number, field: string): string {
  return 'stages' in job ? `stages[${index}].${field}` : field;
}

export function stageKey(job: Job, { name }: Stage): { stage?: string } {
  return 'stages' in job ? { stage: name } : {};
}

/** With its trailing slash; empty for a plain job. */
export function stageFolder(job: Job, index: number): string {
  return 'stages' in job ? `stages/${job.stages[index]?.name}/` : '';
}
