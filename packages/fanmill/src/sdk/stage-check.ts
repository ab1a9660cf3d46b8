import { firstRepeat, namesOf, suggest } from '#base';
import { checkStages } from '#run';
import { allStagesOf, InvalidJobError, type Job, type Stage } from '#schema';

/**
 * Refuses a workflow's last stage for what shows without its seed, plugins or templates, so that `addStage` can throw
 * at the line that is wrong. The plan checks everything again.
 */
export function checkLastStage(job: Job, hasConfig: boolean): void {
  const stages = allStagesOf(job);
  const index = stages.length - 1;
  const stage = stages[index] as Stage;
  const prefix = `stages[${index}].`;
  const problems = checkStages(job).filter(({ path }) => path.startsWith(prefix));
  const faults = hasConfig && {
    output: outputFault(stage),
    output_processors: processorsFault(stage),
    'retry_until.predicate_column': predicateFault(stage),
  };
  for (const [field, message] of Object.entries(faults || {})) {
    if (message) problems.push({ path: prefix + field, message });
  }
  if (problems.length > 0) throw new InvalidJobError(problems);
}

function processorNames({ config, output_processors }: Stage): string[] {
  return [...config.processors, ...output_processors].map(({ name }) => name);
}

function outputFault(stage: Stage): string | null {
  const outputs = ['final', ...processorNames(stage).map((name) => `processor:${name}`)];
  return outputs.includes(stage.output) ? null : `names no processor of this stage.${suggest(stage.output, outputs)}`;
}

function processorsFault(stage: Stage): string | null {
  const repeated = firstRepeat(processorNames(stage));
  return repeated === undefined ? null : `repeats the processor name "${repeated}"`;
}

function predicateFault({ retry_until, config: { columns } }: Stage): string | null {
  if (!retry_until) return null;
  const name = retry_until.predicate_column;
  const owner = columns.find((column) => column.name === name);
  if (!owner) {
    // Only its plugin knows a custom column's side effects.
    if (columns.some(({ column_type }) => column_type === 'custom')) return null;
    return `names no generated column.${suggest(name, namesOf(columns))}`;
  }
  if (owner.column_type === 'custom' || (owner.column_type === 'expression' && owner.dtype === 'bool')) return null;
  return `"${name}" is never Boolean; name an expression with dtype: bool`;
}
