import { getOwn } from '#base';
import type { ChatRequest, Exchange, Fault, Transport } from '../contract.ts';
import { isAzure, isOpenAiService } from '../hosts.ts';
import type { Bounds } from '../http/client.ts';
import { downloadImage } from '../http/download.ts';
import { type Connection, drawsFromTextAlone, extraBody, parseDataUri, timeoutOf } from './client.ts';
import { JsonApi } from './json-api.ts';
import { chatOperation } from './openai-chat.ts';
import { readChatImages, readEmbeddings, readImages } from './openai-replies.ts';
import { responsesOperation } from './openai-responses.ts';
import type { Call, Operation } from './operation.ts';

/** OpenAI's models that Chat Completions does not serve, and those that it serves only without tools. */
const ONLY_IN_RESPONSES = /-(?:pro|deep-research)\b|codex|^computer-use/;
const TOOLS_ONLY_IN_RESPONSES = /^gpt-(?:5\.(?:[4-9]|\d\d)|[6-9])/;

export function openAiClient(connection: Connection): Transport {
  const { provider } = connection;
  const api = new JsonApi(connection, openAiHeaders(connection));
  /** The models that the server itself has sent to the Responses API, as under a deployment's own name. */
  const redirected = new Set<string>();
  return async (model, request, { random, abort }) => {
    const bounds = { timeoutMs: timeoutOf(model), abort };
    const perform = (operation: Operation | Fault): Exchange | Promise<Exchange> =>
      'kind' in operation ? { ok: false, fault: operation } : api.perform(operation, bounds);
    const call = { provider, model, request, random };
    if (request.kind !== 'chat') return inlineImages(await perform(openAiOperation(call)), connection, bounds);
    const key = request.tools?.length ? `${model.model} with tools` : model.model;
    if (!redirected.has(key)) {
      const operation = openAiOperation(call);
      const exchange = await perform(operation);
      if (exchange.ok || chosenApi(call) || !pointsToResponses(operation, exchange.fault)) return exchange;
      redirected.add(key);
    }
    return perform(responsesOperation({ ...call, request }));
  };
}

/** Azure takes a key as `api-key`, and only an Entra token as a bearer. A gateway before it may want either. */
export function openAiHeaders({ provider, key }: Pick<Connection, 'provider' | 'key'>): Record<string, string> {
  if (!key) return {};
  const bearer = { authorization: `Bearer ${key}` };
  if (/^eyJ[\w-]+\.[\w-]+\./.test(key)) return bearer;
  if (isAzure(provider)) return { 'api-key': key };
  const looksLikeAzure = /[?&]api-version=|\/openai\/deployments\//.test(provider.endpoint ?? '');
  return looksLikeAzure ? { ...bearer, 'api-key': key } : bearer;
}

export function openAiOperation(call: Call): Operation | Fault {
  const { provider, model, request } = call;
  const bodyOf = (fields: object): object => ({ model: model.model, ...fields, ...extraBody(model, provider) });
  switch (request.kind) {
    case 'chat': {
      const chat = { ...call, request };
      return usesResponses(chat) ? responsesOperation(chat) : chatOperation(chat);
    }
    case 'embedding': {
      const { encoding_format = 'float', dimensions } = model.inference_parameters;
      const body = bodyOf({ input: request.input, encoding_format, dimensions: dimensions ?? undefined });
      return { route: '/embeddings', body, read: readEmbeddings };
    }
    case 'image': {
      const { prompt, context } = request;
      if (drawsFromTextAlone(model))
        return { route: '/images/generations', body: bodyOf({ prompt }), read: readImages };
      const messages = [{ role: 'user', content: [...context, { type: 'text', text: prompt }] }];
      return { route: '/chat/completions', body: bodyOf({ messages }), read: readChatImages };
    }
  }
}

function chosenApi({ provider, model }: Call): Call['provider']['api'] {
  return getOwn(provider.models, model.model)?.api ?? provider.api;
}

function usesResponses(call: Call<ChatRequest>): boolean {
  const chosen = chosenApi(call);
  if (chosen) return chosen === 'responses';
  const id = call.model.model;
  const isNeeded = ONLY_IN_RESPONSES.test(id) || (!!call.request.tools?.length && TOOLS_ONLY_IN_RESPONSES.test(id));
  return isNeeded && isOpenAiService(call.provider);
}

/** OpenAI gives this error no code. */
function pointsToResponses(tried: Operation | Fault, { message = '' }: Fault): boolean {
  const isChat = 'route' in tried && tried.route === '/chat/completions';
  return isChat && /^(?:function tools|this model is only supported) .*v1\/responses/i.test(message);
}

/** Turns each link and data URI into plain base64. */
async function inlineImages(
  exchange: Exchange,
  { http, downloadHosts }: Connection,
  bounds: Bounds,
): Promise<Exchange> {
  if (!exchange.ok || !('images' in exchange.reply)) return exchange;
  const { reply, tokens } = exchange;
  const images: string[] = [];
  for (const source of reply.images) {
    const inline = parseDataUri(source)?.base64 ?? (source.includes(':') ? null : source);
    const image = inline ?? (await downloadImage(http, source, downloadHosts, bounds));
    if (typeof image === 'string') images.push(image);
    else if (Buffer.isBuffer(image)) images.push(image.toString('base64'));
    else return { ok: false, fault: image, billed: { tokens, images: reply.images.length } };
  }
  return { ok: true, reply: { images }, tokens };
}
