import type { PlainRow } from '#base';
import type { ModelConfig, Provider } from '#schema';

function provider(name: string, endpoint: string, api_key: string | null): Provider {
  return { name, endpoint, provider_type: 'openai', api_key, extra_body: null, extra_headers: null, models: {} };
}

/** The providers that Data Designer sets up in a new home folder. */
export const DEFAULT_PROVIDERS: Provider[] = [
  provider('nvidia', 'https://integrate.api.nvidia.com/v1', 'NVIDIA_API_KEY'),
  provider('openai', 'https://api.openai.com/v1', 'OPENAI_API_KEY'),
  provider('openrouter', 'https://openrouter.ai/api/v1', 'OPENROUTER_API_KEY'),
];

export const LOCAL_PROVIDERS = ['ollama', 'llama.cpp'];

/** The providers that a local run has beside the operator's. Each server is found by its own variables. */
export function builtInProviders(env: Readonly<Record<string, string | undefined>>): Provider[] {
  const llamaCpp = endpointOf(env.LLAMA_ARG_HOST, env.LLAMA_ARG_PORT || '8080');
  return [
    provider('ollama', endpointOf(env.OLLAMA_HOST, '11434'), null),
    provider('llama.cpp', llamaCpp, env.LLAMA_API_KEY ? 'LLAMA_API_KEY' : null),
    { ...provider('anthropic', 'https://api.anthropic.com', 'ANTHROPIC_API_KEY'), provider_type: 'anthropic' },
  ];
}

/** The address may be a URL, or a host with or without a port. One that listens everywhere is reached on loopback. */
function endpointOf(given: string | undefined, port: string): string {
  const address = (given ?? '').trim().replace(/(?:\/v1)?\/*$/, '');
  if (address.includes('://')) return `${address}/v1`;
  const host = address.replace(/^(?:0\.0\.0\.0|\[::\])?(?=:\d+$|$)/, '127.0.0.1');
  return `http://${host}${/:\d+$/.test(host) ? '' : `:${port}`}/v1`;
}

function model(alias: string, id: string, parameters: Partial<ModelConfig['inference_parameters']>): ModelConfig {
  return {
    alias,
    model: id,
    provider: alias.slice(0, alias.indexOf('-')),
    inference_parameters: {
      generation_type: 'chat-completion',
      max_parallel_requests: 4,
      timeout: null,
      extra_body: null,
      ...parameters,
    },
    skip_health_check: false,
  };
}

const EMBEDS = { generation_type: 'embedding', encoding_format: 'float' } as const;
const REASONS: { extra_body: PlainRow } = { extra_body: { reasoning_effort: 'medium' } };

/** The aliases that Data Designer gives a config with no models of its own. */
export const DEFAULT_MODEL_CONFIGS: ModelConfig[] = [
  model('nvidia-text', 'nvidia/nemotron-3.5-lightning-30b-a3b', {
    temperature: 1,
    top_p: 0.95,
    extra_body: { chat_template_kwargs: { enable_thinking: false } },
  }),
  model('nvidia-reasoning', 'nvidia/nemotron-3-super-120b-a12b', { temperature: 1, top_p: 0.95, ...REASONS }),
  model('nvidia-vision', 'nvidia/nemotron-3-nano-omni-30b-a3b-reasoning', { temperature: 0.6, top_p: 0.95 }),
  model('nvidia-embedding', 'nvidia/nemotron-3-embed-1b', { ...EMBEDS, extra_body: { input_type: 'query' } }),
  model('openai-text', 'gpt-4.1', { temperature: 0.85, top_p: 0.95 }),
  model('openai-reasoning', 'gpt-5', REASONS),
  model('openai-vision', 'gpt-5', REASONS),
  model('openai-embedding', 'text-embedding-3-large', EMBEDS),
  model('openrouter-text', 'nvidia/nemotron-3-nano-30b-a3b', { temperature: 1, top_p: 1 }),
  model('openrouter-reasoning', 'openai/gpt-oss-20b', { temperature: 0.35, top_p: 0.95 }),
  model('openrouter-vision', 'nvidia/nemotron-3-nano-omni-30b-a3b-reasoning:free', { temperature: 0.6, top_p: 0.95 }),
  model('openrouter-embedding', 'openai/text-embedding-3-large', EMBEDS),
];
