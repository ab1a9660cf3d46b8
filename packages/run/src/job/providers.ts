/** A stage's models as the operator's providers serve them: the checks, and the connection. */
import { checkModels, createGateway, type Findings, type Gateway, hasBatchApi, listedModels } from '#models';
import { type Job, type ModelConfig, type Problem, type Provider, stagesOf, type Warning } from '#schema';
import type { Runtime } from '../contract.ts';
import { pathIn } from './paths.ts';

type Site = Runtime & { simulate: boolean };

export async function checkProviders(job: Job, index: number, models: ModelConfig[], site: Site): Promise<Problem[]> {
  const { operator, env, simulate, clock } = site;
  const needsPrices = job.budget?.max_cost_usd != null;
  const listed = needsPrices ? await listedModels(models, operator.providers, clock) : undefined;
  const faults = checkModels(models, { providers: operator.providers, env, simulate, needsPrices, listed });
  return faults.map(({ alias, message }) => {
    const at = stagesOf(job)[index]?.config.model_configs.findLastIndex((model) => model.alias === alias) ?? -1;
    return { path: at < 0 ? `model alias "${alias}"` : pathIn(job, index, `config.model_configs[${at}]`), message };
  });
}

/** Somebody who asks for the batch price should hear which calls won't get it. */
export function fullPriceWarnings(job: Job, models: ModelConfig[], providers: readonly Provider[]): Warning[] {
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

export function gatewayFor(models: ModelConfig[], job: Job, site: Site, findings?: Findings): Gateway {
  const { operator, env, clock, transport, simulate } = site;
  return createGateway({
    models,
    providers: operator.providers,
    env,
    admission: job.run_config.request_admission,
    waitForProviderMs: (job.run_config.wait_for_provider ?? 0) * 1000,
    onNotice: (message) => site.onEvent?.({ type: 'notice', message }),
    downloadHosts: operator.download_hosts,
    simulate,
    clock,
    findings,
    sharedLimits: site.sharedLimits,
    transport,
  });
}
