/** Checks a stage's `reshape`. The package that does the work is loaded only for a job that has one. */
import type { Field } from '#base';
import type { Reshape } from '#reshape';
import { InvalidJobError, type Job, type Problem, type Stage, stagesOf } from '#schema';
import { pathIn } from './paths.ts';

/** Null for a stage without one. `isOpen` says that the seed has not been read. */
export async function compileStageReshape(
  job: Job,
  index: number,
  fields: readonly Field[] | null,
  isOpen: boolean,
): Promise<Reshape | null> {
  const stages = stagesOf(job);
  const steps = stages[index]?.reshape;
  if (!steps) return null;
  const path = pathIn(job, index, 'reshape');
  if (!fields) {
    const message = 'has no rows to work on. Give this stage a seed_config, or move the reshape to a later stage.';
    throw new InvalidJobError({ path, message });
  }
  const { compileReshape } = await import('#reshape');
  const earlier = stages.slice(0, index).flatMap(({ reshape }) => reshape ?? []);
  return compileReshape(steps, { fields, isOpen, earlier, path });
}

/** What shows without the stage's input. */
export function reshapeProblems(job: Job, index: number): Problem[] {
  const { reshape, config } = stagesOf(job)[index] as Stage;
  if (!reshape || !config.record_selection) return [];
  const message = "can't be used together with record_selection, which draws rows of its own. Give each its own stage.";
  return [{ path: pathIn(job, index, 'reshape'), message }];
}
