import { hash } from 'node:crypto';
import { getOwn, once } from '#base';
import { CellError, Halt, type ModelConfig, type Provider, resolveKey } from '#schema';
import type { Exchange, Fault, GatewayOptions, ModelRequest } from '../contract.ts';
import { hasBatchApi } from '../hosts.ts';
import { openHttp } from '../http/client.ts';
import type { StreamTransport } from '../http/wire.ts';
import { nativeSchemaOf } from '../native-schema/native-schema.ts';
import { loadTariff, type Tariff } from '../prices.ts';
import { faultOfError } from '../providers/error-body.ts';
import { serialise } from '../providers/json-api.ts';
import { maskerOf } from '../providers/masking.ts';
import { judgeResponse, type Operation } from '../providers/operation.ts';
import { rowError, runError } from '../recovery/errors.ts';
import { estimateInputTokens, usageOf } from '../usage.ts';
import { ANTHROPIC } from './anthropic.ts';
import type { BatchApi, BatchGateway, Line } from './contract.ts';
import { OPENAI } from './openai.ts';
import { Rest } from './rest.ts';
import type { Vendor } from './vendor.ts';

const VENDORS: Partial<Record<Provider['provider_type'], Vendor>> = { openai: OPENAI, anthropic: ANTHROPIC };
/** A line that fails in passing goes into this many waves in all. */
const MOST_TRIES = 3;
/** Dense text, such as digits or code, takes more tokens than its size suggests. */
const INPUT_MARGIN = 1.5;
/** Stands for the longest reply where the config sets no `max_tokens`. On Anthropic it is the limit that is sent. */
const UNBOUNDED_OUTPUT = 4_096;

export interface BatchGatewayOptions extends Pick<GatewayOptions, 'models' | 'providers' | 'env' | 'clock'> {
  /** Stands in for the network. */
  transport?: StreamTransport | undefined;
}

interface Target {
  model: ModelConfig;
  provider: Provider;
  vendor: Vendor;
  tariff: () => Promise<Tariff>;
}

export async function createBatchGateway(options: BatchGatewayOptions): Promise<BatchGateway> {
  const { clock, env } = options;
  const http = await openHttp(clock, env);
  const transport = options.transport ?? ((request, bounds) => http.stream(request, bounds));
  const targets = new Map<string, Target>();
  for (const model of options.models) {
    const provider = options.providers.find(({ name }) => name === model.provider);
    const vendor = provider && VENDORS[provider.provider_type];
    if (!vendor) continue;
    targets.set(model.alias, { model, provider, vendor, tariff: once(() => loadTariff(provider, model.model, clock)) });
  }

  return {
    async lineFor(alias, request, random) {
      const target = targets.get(alias);
      // An image may come as a link, which would have lapsed by the time that the job ends.
      if (!target || !hasBatchApi(target.provider) || request.kind === 'image') return null;
      const { provider, model, vendor } = target;
      const operation = vendor.operationOf({ provider, model, request, random });
      if ('kind' in operation) throw rowError(operation, 1);
      const { route } = operation;
      return {
        group: hash('sha1', JSON.stringify([provider.name, model.model, route])).slice(0, 12),
        route,
        body: serialise(operation.body),
        inputs: request.kind === 'embedding' ? request.input.length : 0,
        hasNativeSchema: nativeSchemaOf(provider, model, request) !== null,
        most: mostUsedBy(model, request, await target.tariff()),
      };
    },
    errorAfter(faults) {
      const last = faults.at(-1);
      const isPassing = last?.kind === 'unavailable' || last?.kind === 'timeout';
      if (!last || (isPassing && faults.length < MOST_TRIES)) return null;
      const { kind, message, detail } = rowError(last, faults.length);
      // It has had its further tries, so it gets no salvage round.
      return new CellError(kind, message, { detail });
    },
    async apiOf(alias) {
      const target = targets.get(alias);
      if (!target) throw new Halt('unknown_model', `The alias "${alias}" has batch jobs, but no provider for them.`);
      return apiOf(target, await target.tariff(), { ...options, transport });
    },
    close: () => http.close(),
  };
}

function mostUsedBy(model: ModelConfig, request: ModelRequest, tariff: Tariff): Line['most'] {
  const input = Math.ceil(estimateInputTokens(request) * INPUT_MARGIN);
  const output = request.kind === 'embedding' ? 0 : (model.inference_parameters.max_tokens ?? UNBOUNDED_OUTPUT);
  return { tokens: input + output, cost: tariff({ tokens: { input, output }, images: 0, isBatch: true }) ?? 0 };
}

function apiOf(
  { model, provider, vendor }: Target,
  tariff: Tariff,
  { env, clock, transport }: BatchGatewayOptions & { transport: StreamTransport },
): BatchApi {
  const key = resolveKey(provider.api_key, env);
  const maskExchange = maskerOf(provider, key);
  const mask = (fault: Fault): Fault => (maskExchange({ ok: false, fault }) as Exchange & { ok: false }).fault;
  const rest = new Rest({ provider, headers: vendor.headersFor({ provider, key }), transport, clock, mask });
  const client = vendor.clientOf(rest, (body) => mask(faultOfError({ status: 400, headers: {}, body }, clock.now())));
  return {
    ...client,
    async *results(job, route, abort) {
      const read = getOwn(vendor.readers, route) as Operation['read'];
      for await (const { id, response } of client.results(job, abort)) {
        if (!response) {
          yield { id };
          continue;
        }
        const exchange = maskExchange(judgeResponse({ read }, { ...response, headers: {} }, clock.now()));
        const usage = usageOf(exchange, tariff, { isBatch: true });
        yield exchange.ok ? { id, reply: exchange.reply, usage } : { id, fault: exchange.fault, usage };
      }
    },
    haltFor: (fault, requests) => haltFor(model, fault, requests),
  };
}

function haltFor(model: ModelConfig, fault: Fault, requests: number): Halt {
  const { kind, detail } = fault;
  const where = `The batch API of provider "${model.provider}"`;
  const target = `model "${model.model}" (alias "${model.alias}")`;
  if (fault.remedy || kind === 'quota' || kind === 'auth') return runError(model, fault, { requests, ms: 0 });
  if (kind === 'throttled') {
    return new Halt('throttled', `${where} has had no room for ${target} for a day. Check the account's queue.`);
  }
  if (kind === 'unavailable' || kind === 'timeout') {
    return new Halt(
      'provider_outage',
      `${where} keeps failing for ${target}: ${detail}. Check its status, and resume.`,
    );
  }
  return new Halt(
    'batch_refused',
    `${where} refuses the requests for ${target}: ${detail}. Check that it serves this model with these ` +
      'inference_parameters, and resume; or call the model directly, with batch_api: false on the provider.',
  );
}
