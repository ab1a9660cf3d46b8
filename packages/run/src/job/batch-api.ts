import { hasBatchApi } from '#models';
import type { Job, ModelConfig, Provider, Warning } from '#schema';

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
