import type { ModelPrice, PriceOptions, Usage } from '@pydantic/genai-prices';
import { type Clock, getOwn } from '#base';
import type { ModelConfig, Provider } from '#schema';
import type { TokenCounts, Tokens } from './contract.ts';

/** What one request is billed for. */
export interface Billed {
  tokens: Tokens;
  images: number;
  /** It went through the provider's batch API. */
  isBatch?: boolean;
}

/** The price in US dollars of a request to one model. Null when it is not known. */
export type Tariff = (billed: Billed) => number | null;

type OwnPrices = Provider['models'][string];

/** A model's entry in the bundled price list. */
interface Listing {
  rates: ModelPrice;
  costOf(tokens: TokenCounts, images: number): number;
}

const BATCH_FACTOR = 0.5;
/** Only their makers serve these, so whatever stands between passes the list price on. */
const CLOSED_MODEL = /^(?:gpt-(?:\d|image)|chatgpt-|o\d(?:-|$)|claude-|gemini-|text-embedding-(?:3|ada))/;

/** The providers file's prices, over those of the bundled list. */
export async function loadTariff(provider: Provider | undefined, model: string, clock: Clock): Promise<Tariff> {
  const own = (provider && getOwn(provider.models, model)) ?? {};
  const listing = await findListing(provider, model, clock);
  const isOwn = Object.keys(own).some((field) => field.includes('usd_per'));
  if (!isOwn && !listing) return () => null;
  // A price for each image is the whole price, so no listed rate is added to it.
  const rates = own.usd_per_image === undefined ? listing?.rates : undefined;
  return ({ tokens, images, isBatch }) => {
    const counts = tokens ?? { input: 0, output: 0 };
    const cost = listing && !isOwn ? listing.costOf(counts, images) : ownCost(own, rates ?? {}, counts, images);
    return isBatch ? cost * BATCH_FACTOR : cost;
  };
}

/** Those of the models that the bundled list has a price for. */
export async function listedModels(
  models: readonly ModelConfig[],
  providers: readonly Provider[],
  clock: Clock,
): Promise<Set<ModelConfig>> {
  const listed = new Set<ModelConfig>();
  for (const model of models) {
    const provider = providers.find(({ name }) => name === model.provider);
    if (await findListing(provider, model.model, clock)) listed.add(model);
  }
  return listed;
}

/** The list takes a twentieth of a second to load, so that is left undone for a local server's open model. */
async function findListing(provider: Provider | undefined, model: string, clock: Clock): Promise<Listing | null> {
  const places: PriceOptions[] = [];
  if (provider?.provider_type === 'bedrock') places.push({ providerId: 'aws' });
  else if (provider?.endpoint?.startsWith('https://')) places.push({ providerApiUrl: provider.endpoint });
  // Gemini lists its models, and takes them, with this prefix.
  const id = model.replace(/^models\/(?=gem)/, '');
  if (CLOSED_MODEL.test(id)) places.push({});
  if (places.length === 0) return null;
  const { calcPrice } = await import('@pydantic/genai-prices');
  for (const place of places) {
    const quote = (usage: Usage, priceContext?: Record<string, string>) =>
      calcPrice(usage, id, { ...place, priceContext, timestamp: new Date(clock.now()) });
    const found = quote({});
    if (!found) continue;
    const statesCost = found.provider.id === 'openrouter';
    return {
      rates: found.model_price,
      costOf(tokens, images) {
        if (statesCost && tokens.statedCost !== undefined) return tokens.statedCost;
        const tier = tokens.serviceTier ? { service_tier: tokens.serviceTier } : undefined;
        return quote(usageOf(tokens, images), tier)?.total_price ?? 0;
      },
    };
  }
  return null;
}

/** The parts of the input, cut down to fit: the list refuses counts that contradict each other. */
function splitInput({ input, ...parts }: TokenCounts): Record<'cached' | 'written' | 'writtenLong' | 'fresh', number> {
  const cached = Math.min(parts.cached ?? 0, input);
  const written = Math.min(parts.cacheWrite ?? 0, input - cached);
  const writtenLong = Math.min(parts.longCacheWrite ?? 0, written);
  return { cached, written, writtenLong, fresh: input - cached - written };
}

function usageOf(tokens: TokenCounts, images: number): Usage {
  const { cached, written, writtenLong, fresh } = splitInput(tokens);
  const reasoning = Math.min(tokens.reasoning ?? 0, tokens.output);
  return {
    input_tokens: tokens.input,
    cache_read_tokens: cached,
    cache_write_tokens: written,
    cache_write_1h_tokens: writtenLong,
    input_audio_tokens: Math.min(tokens.audio ?? 0, fresh),
    cache_audio_read_tokens: 0,
    output_tokens: tokens.output,
    output_reasoning_tokens: reasoning,
    output_image_tokens: images > 0 ? tokens.output - reasoning : 0,
  };
}

/** A cache price that the operator leaves out keeps its listed ratio to the input price, or else equals it. */
function ownCost(own: OwnPrices, rates: ModelPrice, tokens: TokenCounts, images: number): number {
  const listed = (name: string): number | undefined => {
    const rate = rates[`${name}_mtok`];
    if (typeof rate !== 'object') return rate;
    return rate.tiers.findLast(({ start }) => tokens.input > start)?.price ?? rate.base;
  };
  const ratio = (name: string, base: string): number => (listed(name) ?? 0) / (listed(base) || Infinity) || 1;
  const input = own.input_usd_per_million_tokens ?? listed('input') ?? 0;
  const read = own.cached_input_usd_per_million_tokens ?? input * ratio('cache_read', 'input');
  const write = own.cache_write_usd_per_million_tokens ?? input * ratio('cache_write', 'input');
  const output = own.output_usd_per_million_tokens ?? listed('output') ?? 0;
  const { cached, written, writtenLong, fresh } = splitInput(tokens);
  const writes = written - writtenLong + writtenLong * ratio('cache_write_1h', 'cache_write');
  const perMillion = fresh * input + cached * read + writes * write + tokens.output * output;
  return perMillion / 1e6 + images * (own.usd_per_image ?? 0);
}
