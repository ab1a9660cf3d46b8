import { getOwn, messageOf, suggest } from '#base';
import { type ModelConfig, type Provider, resolveKey } from '#schema';
import type { GatewayOptions } from './contract.ts';

interface CheckOptions extends Pick<GatewayOptions, 'providers' | 'env' | 'simulate'> {
  /** The run has a cost budget. */
  needsPrices: boolean;
  /** The models whose price is known without the providers file. */
  listed?: ReadonlySet<ModelConfig> | undefined;
}

/** Body fields that pick the model: OpenAI's, OpenRouter's fallback list, and Bedrock's. */
const MODEL_FIELDS = ['model', 'models', 'modelId'];
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e]*$/;

/** Everything about these models that can be known to be wrong without calling them. */
export function checkModels(
  models: readonly ModelConfig[],
  options: CheckOptions,
): { alias: string; message: string }[] {
  return models.flatMap((model) =>
    Array.from(problemsOf(model, options), (message) => ({ alias: model.alias, message })),
  );
}

function* problemsOf(model: ModelConfig, options: CheckOptions): Iterable<string> {
  const { providers, env, simulate, needsPrices, listed } = options;
  const provider = providers.find(({ name }) => name === model.provider);
  yield* bodyProblems(model);
  if (needsPrices && !listed?.has(model) && (provider || simulate)) yield* priceProblems(model, provider);
  if (simulate) return;
  if (provider) {
    yield* operationProblems(model, provider);
    yield* connectionProblems(provider, env);
  } else {
    const names = providers.map(({ name }) => name);
    yield `there is no provider "${model.provider}"; add it to the providers file, or use --simulate.${suggest(model.provider, names)}`;
  }
}

function* bodyProblems({ model, inference_parameters: { extra_body } }: ModelConfig): Iterable<string> {
  for (const field of MODEL_FIELDS) {
    if (extra_body?.[field] != null && extra_body[field] !== model) {
      yield `extra_body can't choose the model; remove "${field}" from it and set \`model\` instead`;
    }
  }
  if (extra_body?.stream) yield 'replies are not streamed; remove "stream" from extra_body';
}

function* priceProblems(model: ModelConfig, provider: Provider | undefined): Iterable<string> {
  const prices = (provider && getOwn(provider.models, model.model)) ?? {};
  const type = model.inference_parameters.generation_type;
  if (type === 'image' && prices.usd_per_image !== undefined) return;
  const needed = ['input_usd_per_million_tokens', 'output_usd_per_million_tokens'] as const;
  const missing = needed.slice(0, type === 'embedding' ? 1 : 2).filter((field) => prices[field] === undefined);
  if (missing.length === 0) return;
  const fields = type === 'image' ? 'usd_per_image' : missing.join(' and ');
  yield `a cost budget needs the price of "${model.model}"; give ${fields} under models["${model.model}"] of provider "${model.provider}"`;
}

function* operationProblems(model: ModelConfig, { name, provider_type, api, models }: Provider): Iterable<string> {
  const type = model.inference_parameters.generation_type;
  if (provider_type !== 'openai' && (api ?? getOwn(models, model.model)?.api)) {
    yield `provider "${name}" is of type ${provider_type}, and \`api\` chooses between OpenAI's APIs; remove it`;
  }
  if (provider_type !== 'openai' && type !== 'chat-completion') {
    yield `provider "${name}" is of type ${provider_type}, which serves chat models only; use an OpenAI-compatible provider for ${type} models`;
  }
}

function* connectionProblems(provider: Provider, env: CheckOptions['env']): Iterable<string> {
  const subject = `provider "${provider.name}"`;
  if (provider.endpoint === null ? provider.provider_type !== 'bedrock' : !isWebAddress(provider.endpoint)) {
    yield `${subject} needs an endpoint that starts with http:// or https:// and holds no user name or password`;
  }
  if (provider.batch_api && provider.provider_type === 'bedrock') {
    yield `${subject} is of type bedrock, whose batch API is not supported; remove batch_api from it`;
  }
  for (const [name, value] of Object.entries(provider.extra_headers ?? {})) {
    if (!HEADER_NAME.test(name) || !HEADER_VALUE.test(value)) {
      yield `${subject} has a header ${JSON.stringify(name)} in extra_headers that HTTP can't carry; use printable ASCII`;
    }
  }
  try {
    if (!HEADER_VALUE.test(resolveKey(provider.api_key, env) ?? '')) {
      yield `the key of ${subject} holds a line break or a character outside ASCII; copy it again`;
    }
  } catch (error) {
    yield `${subject} has no key: ${messageOf(error)}. Set it, or use --simulate`;
  }
}

function isWebAddress(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

/** Aliases that share a provider and a model id share their limits. */
export function groupByRoute(
  models: readonly ModelConfig[],
): { models: [ModelConfig, ...ModelConfig[]]; cap: number }[] {
  const groups = new Map<string, ReturnType<typeof groupByRoute>[number]>();
  for (const model of models) {
    const key = JSON.stringify([model.provider, model.model]);
    const cap = model.inference_parameters.max_parallel_requests;
    const group = groups.get(key);
    groups.set(
      key,
      group ? { models: [...group.models, model], cap: Math.min(group.cap, cap) } : { models: [model], cap },
    );
  }
  return [...groups.values()];
}

/** The most requests that these models may have in flight together. */
export function parallelLimit(models: readonly ModelConfig[]): number {
  return groupByRoute(models).reduce((sum, { cap }) => sum + cap, 0);
}
