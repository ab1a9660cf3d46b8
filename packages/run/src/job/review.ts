/** What `targets` and `rerun_from` make of a run, as pure functions. */
import { allStagesOf, type Job, stagesOf, sumUsage, type Warning } from '#schema';
import { type State, wavesOut } from '../records/state.ts';
import { stageUsage } from '../records/tally.ts';
import { ResumeMismatchError } from './errors.ts';

/** The state without the stages that the job is to run again. What they cost is still counted. */
export function withoutRerun(state: State, job: Job): State {
  const first = 'stages' in job ? job.stages.findIndex(({ name }) => name === job.rerun_from) : -1;
  if (first < 0) return state;
  const [kept, dropped] = [state.stages.slice(0, first), state.stages.slice(first)];
  if (wavesOut({ ...state, stages: dropped }).some(({ jobs }) => jobs.length > 0)) {
    const message =
      'would abandon batch jobs that are still running, and billed. End them first with `fanmill cancel`.';
    throw new ResumeMismatchError({ path: 'rerun_from', message });
  }
  const isKept = ([name]: [string, unknown]): boolean => kept.some((stage) => stage.name === name);
  return {
    ...state,
    stages: kept,
    open: state.open && state.open.stage < first ? state.open : null,
    miscounted: state.miscounted.filter(({ stage }) => stage < first),
    bindings: state.bindings?.slice(0, first),
    overrides: Object.fromEntries(Object.entries(state.overrides ?? {}).filter(isKept)),
    set_aside: {
      usage: sumUsage(state.set_aside?.usage ?? {}, ...dropped.map(stageUsage)),
      to_move: [...(state.set_aside?.to_move ?? []), ...dropped.map(({ name }) => name)],
      generation: state.generation,
    },
  };
}

/** A run's data set is its last stage's, so it can't end before a stage that has begun. */
export function checkTargets(state: State, job: Job): void {
  const past = state.stages[stagesOf(job).length];
  if (!past) return;
  const message = `the later stage "${past.name}" has begun. Leave targets out, or add --rerun-from ${past.name}.`;
  throw new ResumeMismatchError({ path: 'targets', message });
}

export function pauseWarnings(job: Job): Warning[] {
  const [last, all] = [stagesOf(job).at(-1)?.name as string, allStagesOf(job)];
  if (stagesOf(job).length === all.length) return [];
  const message =
    `The run ends after "${last}". To go on, resume it with --stage-output ${last}=FILE for reviewed rows, ` +
    `or with --targets ${all.at(-1)?.name} for the rows as they are.`;
  return [{ code: 'paused', stage: last, column: null, message, count: 1 }];
}
