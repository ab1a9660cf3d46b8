import { type Field, namesOf } from '#base';
import {
  compileCallback,
  compileConfig,
  type CompileContext,
  type CompiledConfig,
  compilePipeline,
  type Pipeline,
} from '#columns';
import type { Reshape } from '#reshape';
import { inputsOf } from '#scheduler';
import { InvalidJobError, type Job, type Stage, stagesOf } from '#schema';
import type { Runtime, StageOutline } from '../contract.ts';
import { problemsOf } from './errors.ts';
import { checkGate } from './gate.ts';
import { checkKept } from './kept.ts';
import { pathIn } from './paths.ts';
import { checkProviders, fullPriceWarnings } from './providers.ts';

export interface CompiledStage {
  index: number;
  stage: Stage;
  reshape: Reshape | null;
  config: CompiledConfig;
  pipeline: Pipeline;
  callback: ReturnType<typeof compileCallback> | null;
  outline: StageOutline;
}

export type CompileOptions = Runtime & { today: string; simulate: boolean; seedUnknown?: boolean };

/** Builds a stage's columns and outputs. Throws with every problem that its config has. */
export async function compileStage(
  job: Job,
  index: number,
  inputFields: readonly Field[] | null,
  options: CompileOptions,
): Promise<CompiledStage> {
  const stage = stagesOf(job)[index] as Stage;
  const reshape = await compileStageReshape(job, index, inputFields, options.seedUnknown ?? false);
  const seedFields = reshape?.fields ?? inputFields;
  const context: CompileContext = {
    ...options,
    path: pathIn(job, index, 'config'),
    seedFields,
    retrying: stage.retry_until !== null,
    runConfig: job.run_config,
  };
  const config = await compileConfig(stage.config, context);
  config.warnings.push(...fullPriceWarnings(job, config.models, options.operator.providers));
  const problems = [
    ...checkGate(job, index, config),
    ...checkKept(job, index, config),
    ...(await checkProviders(job, index, config.models, options)),
  ];
  try {
    const pipeline = compilePipeline(stage, config, context);
    const selected = pipeline.tables[pipeline.selected]?.fields ?? [];
    const callback = stage.on_success === null ? null : compileCallback(stage.on_success, selected, context);
    const outline = outlineOf(stage, config, seedFields, callback?.fields ?? selected);
    if (problems.length === 0) return { index, stage, reshape, config, pipeline, callback, outline };
  } catch (error) {
    problems.push(...problemsOf(error));
  }
  throw new InvalidJobError(problems);
}

/** Null for a stage without one, for which `#reshape` is not loaded. `isOpen` says that the seed has not been read. */
async function compileStageReshape(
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

function outlineOf(stage: Stage, config: CompiledConfig, seed: readonly Field[] | null, fields: Field[]): StageOutline {
  return {
    name: stage.name,
    seed_columns: namesOf(seed ?? []),
    columns: config.columns.map((column) => ({
      name: column.name,
      column_type: column.config.column_type,
      outputs: [...column.outputs],
      inputs: inputsOf(column),
      drop: column.config.drop,
    })),
    fields,
    model_aliases: config.models.map(({ alias }) => alias),
    num_records: stage.num_records,
  };
}
