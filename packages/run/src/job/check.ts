import { counted, type Field, suggest } from '#base';
import { allStagesOf, InvalidJobError, type Job, LIMITS, type Problem, stagesOf, type Warning } from '#schema';
import type { Runtime } from '../contract.ts';
import type { CompiledStage } from './compile.ts';
import { problemsOf } from './errors.ts';
import { checkCandidateBound, futileRetries } from './gate.ts';
import { type OverrideFields, overrideFor } from './overrides.ts';
import { pathIn, stageKey } from './paths.ts';
import { pauseWarnings } from './review.ts';
import { generatedNames } from './seed.ts';

/** What is wrong with the stages as such, before any seed, plugin or provider is looked at. */
export function checkStages(job: Job): Problem[] {
  const stages = stagesOf(job);
  const problems: Problem[] = [];
  if (stages.length > LIMITS.stages) {
    problems.push({ path: 'stages', message: `a workflow may have at most ${counted(LIMITS.stages, 'stage')}.` });
  }
  stages.forEach((stage, index) => {
    const problem = (field: string, message: string): number =>
      problems.push({ path: pathIn(job, index, field), message });
    // Some file systems can't tell letter case apart.
    if (stages.findIndex(({ name }) => name.toLowerCase() === stage.name.toLowerCase()) < index) {
      problem('name', `there is a stage "${stage.name}" already. Give each stage a name of its own.`);
    }
    if (index === 0 && (stage.selection_strategy || stage.sampling_strategy !== 'ordered')) {
      const field = stage.selection_strategy ? 'selection_strategy' : 'sampling_strategy';
      problem(field, "says how to read the stage before, and the first has none. Put it in the config's seed_config.");
    }
    if (stage.reshape && stage.config.record_selection) {
      problem(
        'reshape',
        "can't be used together with record_selection, which draws rows of its own. Give each its own stage.",
      );
    }
    try {
      if (!stage.reshape) checkCandidateBound(job, index, stage.num_records ?? 1);
    } catch (error) {
      problems.push(...problemsOf(error));
    }
  });
  problems.push(...checkRefresh(job));
  if (job.seed_id_column !== null && !stages[0]?.config.seed_config) {
    const message = 'names a column of the seed, and this job has no seed. Give it one, or remove this.';
    problems.push({ path: 'seed_id_column', message });
  }
  return problems;
}

/** Checks `refresh`, as far as that needs no look at the earlier run. */
function checkRefresh(job: Job): Problem[] {
  if (job.refresh.length > 0 && job.reuse_from === null) {
    return [{ path: 'refresh', message: 'applies only with an earlier run to reuse. Name one, or remove this.' }];
  }
  const generated = generatedNames(allStagesOf(job));
  return job.refresh
    .filter((name) => !generated.includes(name))
    .map((name) => ({ path: 'refresh', message: `the job generates no column "${name}".${suggest(name, generated)}` }));
}

/** Compiles each stage against the output of the one before, or what overrides that. */
export async function compileStages(
  job: Job,
  seedFields: readonly Field[] | null,
  compile: (index: number, seedFields: readonly Field[] | null) => Promise<CompiledStage>,
  overrides?: OverrideFields,
): Promise<CompiledStage[]> {
  const compiled: CompiledStage[] = [];
  const problems = checkStages(job);
  try {
    for (const index of stagesOf(job).keys()) {
      const input = overrideFor(job, overrides, index) ?? compiled.at(-1)?.outline;
      compiled.push(await compile(index, input?.fields ?? seedFields));
    }
  } catch (error) {
    problems.push(...problemsOf(error));
  }
  if (problems.length > 0) throw new InvalidJobError(problems);
  return compiled;
}

/** What the user should hear of before the run. */
export function warningsOf(job: Job, compiled: CompiledStage[], seedNotes: string[], runtime: Runtime): Warning[] {
  return [
    ...pauseWarnings(job),
    ...(runtime.jobNotes ?? []).map((message) => ({ code: 'job_note', column: null, message, count: 1 })),
    ...seedNotes.map((message) => ({ code: 'seed_note', column: null, message, count: 1 })),
    ...compiled.flatMap(({ stage, config, pipeline, outline }) =>
      [...config.warnings, ...pipeline.warnings, ...futileRetries(stage, outline)].map((warning) => ({
        ...warning,
        ...stageKey(job, stage),
      })),
    ),
  ];
}
