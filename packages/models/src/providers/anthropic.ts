import * as z from 'zod';
import type { PlainRow } from '#base';
import type { Exchange, Fault, SignedReasoning, Tokens, Transport } from '../contract.ts';
import { nativeSchemaOf } from '../native-schema/native-schema.ts';
import {
  chatReply,
  type Connection,
  drawSampling,
  extraBody,
  MALFORMED,
  parseDataUri,
  timeoutOf,
  withParts,
} from './client.ts';
import { endingOf, unanswered } from './finish.ts';
import { JsonApi } from './json-api.ts';
import type { Call, Operation } from './operation.ts';
import { type Dialect, toConversation, toolCallOf } from './turns.ts';

/** The API demands a limit. This is Data Designer's. */
const DEFAULT_MAX_TOKENS = 4096;

const DIALECT: Dialect<PlainRow> = {
  text: (text) => ({ type: 'text', text }),
  media(part) {
    if (part.type !== 'image_url') return null;
    const { url } = part.image_url;
    const inline = parseDataUri(url);
    const source: PlainRow = inline
      ? { type: 'base64', media_type: inline.mediaType.replace('/jpg', '/jpeg'), data: inline.base64 }
      : { type: 'url', url };
    return { type: 'image', source };
  },
  reasoning: (signed): PlainRow =>
    'redacted' in signed
      ? { type: 'redacted_thinking', data: signed.redacted }
      : { type: 'thinking', thinking: signed.text, signature: signed.signature },
  toolUse: (id, name, input) => ({ type: 'tool_use', id, name, input }),
  toolResult: (id, content) => ({ type: 'tool_result', tool_use_id: id, content }),
};

export function anthropicClient(connection: Connection): Transport {
  const api = new JsonApi(connection, anthropicHeaders(connection));
  const version = api.basePath.endsWith('/v1') ? '' : '/v1';
  return async (model, request, { random, abort }) => {
    const operation = anthropicOperation({ provider: connection.provider, model, request, random });
    if ('kind' in operation) return { ok: false, fault: operation };
    return api.perform(operation, { timeoutMs: timeoutOf(model), abort }, version);
  };
}

export function anthropicHeaders({ key }: Pick<Connection, 'key'>): Record<string, string> {
  return { 'anthropic-version': '2023-06-01', ...(key && { 'x-api-key': key }) };
}

export function anthropicOperation({ provider, model, request, random }: Call): Operation | Fault {
  if (request.kind !== 'chat') return { kind: 'rejected', detail: `Anthropic's API has no ${request.kind} models` };
  const conversation = toConversation(request.messages, DIALECT);
  if (typeof conversation === 'string')
    return { kind: 'rejected', detail: `Anthropic's API takes no ${conversation} part` };
  const tools = request.tools?.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters,
  }));
  const extra = extraBody(model, provider);
  const native = nativeSchemaOf(provider, model, request);
  const format = native && { type: 'json_schema', schema: native.schema };
  const body = {
    model: model.model,
    max_tokens: model.inference_parameters.max_tokens ?? DEFAULT_MAX_TOKENS,
    system: conversation.system.length > 0 ? conversation.system : undefined,
    messages: conversation.turns,
    tools: tools?.length ? tools : undefined,
    ...drawSampling(model, random),
    ...extra,
    ...(format && { output_config: { format, ...(extra?.output_config as object) } }),
  };
  return { route: '/messages', body, read: readMessage };
}

const count = z.int().min(0);
const messageSchema = z.object({
  content: z.array(
    z.object({
      type: z.string(),
      text: z.string().optional(),
      thinking: z.string().optional(),
      signature: z.string().nullish(),
      data: z.string().optional(),
      id: z.string().default(''),
      name: z.string().default(''),
      input: z.unknown().optional(),
    }),
  ),
  stop_reason: z.string().nullish(),
  usage: z
    .object({
      input_tokens: count,
      output_tokens: count,
      cache_creation_input_tokens: count.nullish(),
      cache_read_input_tokens: count.nullish(),
      cache_creation: z.object({ ephemeral_1h_input_tokens: count }).nullish().catch(null),
      output_tokens_details: z.object({ thinking_tokens: count }).nullish().catch(null),
    })
    .nullish()
    .catch(null),
});

/** Anthropic's `input_tokens` leaves out what the cache read or wrote. */
function tokensOf(usage: z.output<typeof messageSchema>['usage']): Tokens {
  if (!usage) return null;
  const { cache_read_input_tokens: cached, cache_creation_input_tokens: cacheWrite } = usage;
  return withParts(usage.input_tokens + (cached ?? 0) + (cacheWrite ?? 0), usage.output_tokens, {
    cached,
    cacheWrite,
    longCacheWrite: usage.cache_creation?.ephemeral_1h_input_tokens,
    reasoning: usage.output_tokens_details?.thinking_tokens,
  });
}

export function readMessage(json: unknown): Exchange {
  const { data } = messageSchema.safeParse(json);
  if (!data) return MALFORMED;
  const { content, stop_reason, usage } = data;
  const tokens = tokensOf(usage);
  const ending = endingOf(stop_reason);
  if (ending === 'failed') return unanswered(tokens, stop_reason);
  const reply = chatReply(
    content.map(({ text }) => text ?? '').join(''),
    ending,
    content.flatMap(({ thinking }) => thinking || []).join('\n'),
    content.filter(({ type }) => type === 'tool_use').map(({ id, name, input }) => toolCallOf(id, name, input)),
    content.flatMap(signedReasoningIn),
  );
  return { ok: true, reply, tokens };
}

function signedReasoningIn(block: z.output<typeof messageSchema>['content'][number]): SignedReasoning[] {
  if (block.type === 'redacted_thinking' && block.data) return [{ redacted: block.data }];
  return block.type === 'thinking' && block.signature
    ? [{ text: block.thinking ?? '', signature: block.signature }]
    : [];
}
