import { type Provider, resolveKey } from '#schema';
import type { GatewayOptions, Transport } from '../contract.ts';
import type { HttpClient } from '../http/client.ts';
import type { Connection } from './client.ts';
import { maskerOf } from './masking.ts';

const CLIENTS: Record<Provider['provider_type'], () => Promise<(connection: Connection) => Transport>> = {
  openai: async () => (await import('./openai.ts')).openAiClient,
  anthropic: async () => (await import('./anthropic.ts')).anthropicClient,
  bedrock: async () => (await import('./bedrock.ts')).bedrockClient,
};

type NetworkOptions = Pick<GatewayOptions, 'providers' | 'env' | 'clock' | 'downloadHosts'>;

/** The real providers. Each one's code is loaded at its first request. */
export class Network {
  readonly #options: NetworkOptions;
  readonly #clients = new Map<string, Transport | Promise<Transport>>();
  #http: Promise<HttpClient> | undefined;

  constructor(options: NetworkOptions) {
    this.#options = options;
  }

  readonly send: Transport = (model, request, options) => {
    let client = this.#clients.get(model.provider);
    if (!client) this.#clients.set(model.provider, (client = this.#connect(model.provider)));
    if (client instanceof Promise) return client.then((loaded) => loaded(model, request, options));
    return client(model, request, options);
  };

  async close(): Promise<void> {
    await (await this.#http)?.close();
  }

  async #connect(name: string): Promise<Transport> {
    const { providers, env, clock, downloadHosts } = this.#options;
    const provider = providers.find((candidate) => candidate.name === name);
    if (!provider) throw new Error(`The gateway was given no provider "${name}".`);
    this.#http ??= import('../http/client.ts').then(({ openHttp }) => openHttp(clock, env));
    const [create, http] = await Promise.all([CLIENTS[provider.provider_type](), this.#http]);
    const key = resolveKey(provider.api_key, env);
    const [send, mask] = [create({ provider, key, http, clock, downloadHosts }), maskerOf(provider, key)];
    const client: Transport = (model, request, options) => send(model, request, options).then(mask);
    this.#clients.set(name, client);
    return client;
  }
}
