import type { Field } from '#base';
import {
  compileCallback,
  compileConfig,
  type CompileContext,
  type CompiledConfig,
  compilePipeline,
  type Pipeline,
} from '#columns';
import { checkModels, createGateway, type Findings, type Gateway, hasBatchApi, listedModels } from '#models';
import type { Reshape } from '#reshape';
import { inputsOf } from '#scheduler';
import {
  InvalidJobError,
  type Job,
  type ModelConfig,
  type Problem,
  type Provider,
  type Stage,
  stagesOf,
  type Warning,
} from '#schema';
import type { Runtime, StageOutline } from '../contract.ts';
import { problemsOf } from './errors.ts';
import { checkGate } from './gate.ts';
import { checkKept } from './kept.ts';
import { pathIn } from './paths.ts';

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
    ...(await checkProviders(job, index, config, options)),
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
    seed_columns: (seed ?? []).map(({ name }) => name),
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

async function checkProviders(
  job: Job,
  index: number,
  config: CompiledConfig,
  options: CompileOptions,
): Promise<Problem[]> {
  const { operator, env, simulate, clock } = options;
  const needsPrices = job.budget?.max_cost_usd != null;
  const listed = needsPrices ? await listedModels(config.models, operator.providers, clock) : undefined;
  const own = (stagesOf(job)[index] as Stage).config.model_configs;
  return checkModels(config.models, { providers: operator.providers, env, simulate, needsPrices, listed }).map(
    ({ alias, message }) => {
      const at = own.findLastIndex((model) => model.alias === alias);
      return { path: at < 0 ? `model alias "${alias}"` : pathIn(job, index, `config.model_configs[${at}]`), message };
    },
  );
}

/** Somebody who asks for the batch price should hear which calls won't get it. */
function fullPriceWarnings(job: Job, models: ModelConfig[], providers: readonly Provider[]): Warning[] {
  if (!job.batch_api) return [];
  return models.flatMap(({ alias, provider: name, inference_parameters }) => {
    const provider = providers.find((candidate) => candidate.name === name);
    if (!provider) return [];
    const isImage = inference_parameters.generation_type === 'image';
    if (hasBatchApi(provider) && !isImage) return [];
    const why = isImage ? 'images are not made through batch APIs' : `provider "${name}" does not have batch_api: true`;
    const message = `The alias "${alias}" is called directly, at the full price: ${why}.`;
    return [{ code: 'no_batch_api', column: null, message, count: 1 }];
  });
}

export function gatewayFor(
  models: ModelConfig[],
  job: Job,
  runtime: Runtime,
  simulate: boolean,
  findings?: Findings,
): Gateway {
  const { operator, env, clock, transport } = runtime;
  return createGateway({
    models,
    providers: operator.providers,
    env,
    admission: job.run_config.request_admission,
    waitForProviderMs: (job.run_config.wait_for_provider ?? 0) * 1000,
    onNotice: (message) => runtime.onEvent?.({ type: 'notice', message }),
    downloadHosts: operator.download_hosts,
    simulate,
    clock,
    findings,
    sharedLimits: runtime.sharedLimits,
    transport,
  });
}
