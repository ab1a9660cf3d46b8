import type { Provider } from '#schema';

const AZURE_HOST = /\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)$|\.azure-api\.net$/;

/** Every request asks. */
const hosts = new WeakMap<Provider, string>();

export function hostOf(provider: Provider): string {
  let host = hosts.get(provider);
  if (host === undefined) hosts.set(provider, (host = URL.parse(provider.endpoint ?? '')?.hostname ?? ''));
  return host;
}

export function isOpenAi(provider: Provider): boolean {
  return /(?:^|\.)api\.openai\.com$/.test(hostOf(provider));
}

export function isAzure(provider: Provider): boolean {
  return AZURE_HOST.test(hostOf(provider));
}

/** It serves OpenAI's current API, as against being compatible with it. Azure's older routes lag behind. */
export function isOpenAiService(provider: Provider): boolean {
  return isOpenAi(provider) || (isAzure(provider) && /\/openai\/v1\b/.test(provider.endpoint ?? ''));
}

export function hasBatchApi(provider: Provider): boolean {
  if (provider.provider_type === 'bedrock') return false;
  const isOwnEndpoint =
    provider.provider_type === 'openai' ? isOpenAi(provider) : hostOf(provider) === 'api.anthropic.com';
  return provider.batch_api ?? isOwnEndpoint;
}
