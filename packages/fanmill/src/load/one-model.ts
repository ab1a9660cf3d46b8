import { LOCAL_PROVIDERS } from '#models';
import { allStagesOf, type Config, InvalidJobError, type Job, type ModelConfig, modelConfigSchema } from '#schema';

/** A local server takes a few requests at a time, and the rest would wait in its queue until they time out. */
const MOST_LOCAL_REQUESTS = 4;

/** Points every chat alias of a job at `PROVIDER/MODEL`. `defaults` serve a config that has no models of its own. */
export function pointAtModel(job: Job, choice: string, defaults: readonly ModelConfig[]): void {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(choice.trim()) ?? [];
  if (!provider || !model) {
    throw new InvalidJobError({ path: 'model', message: 'must be PROVIDER/MODEL, such as ollama/qwen3:8b' });
  }
  for (const { config } of allStagesOf(job)) {
    const models = config.model_configs.length > 0 ? config.model_configs : withNamedAliases(defaults, config);
    config.model_configs = models.map((given) =>
      given.inference_parameters.generation_type === 'chat-completion' ? repointed(given, provider, model) : given,
    );
  }
}

function withNamedAliases(defaults: readonly ModelConfig[], { columns, profilers }: Config): ModelConfig[] {
  const users = [...columns.filter(({ column_type }) => column_type.startsWith('llm-')), ...profilers];
  const named = new Set(users.flatMap((user) => ('model_alias' in user && user.model_alias) || []));
  for (const { alias } of defaults) named.delete(alias);
  return [...defaults, ...Array.from(named, (alias) => modelConfigSchema.parse({ alias, model: '?', provider: '?' }))];
}

/** `extra_body` and `timeout` were chosen for the model that is replaced, and go with it. */
function repointed(given: ModelConfig, provider: string, model: string): ModelConfig {
  if (given.provider === provider && given.model === model) return given;
  const { max_parallel_requests: wanted } = given.inference_parameters;
  const max_parallel_requests = LOCAL_PROVIDERS.includes(provider) ? Math.min(wanted, MOST_LOCAL_REQUESTS) : wanted;
  const inference_parameters = {
    ...given.inference_parameters,
    extra_body: null,
    timeout: null,
    max_parallel_requests,
  };
  return { ...given, provider, model, inference_parameters };
}
