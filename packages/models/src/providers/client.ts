import type { Clock, PlainRow, Random } from '#base';
import type { ModelConfig, Provider } from '#schema';
import type { Exchange, Fault, ModelReplies, SignedReasoning, TokenCounts, TokenParts, ToolCall } from '../contract.ts';
import type { HttpClient } from '../http/client.ts';

/** What a provider's client is built from. */
export interface Connection {
  provider: Provider;
  key: string | null;
  http: HttpClient;
  clock: Clock;
  downloadHosts: readonly string[] | null;
}

export function failure(kind: Fault['kind'], detail: string): Exchange & { ok: false } {
  return { ok: false, fault: { kind, detail } };
}

/** Proxies and overloaded servers send these now and then, so they are tried again. */
export const MALFORMED = failure('unavailable', 'a reply that is not what the API describes');

/** What a native schema is called, where the API wants a name. */
export const SCHEMA_NAME = 'response';

/** As in Data Designer, the model's name decides which route makes its images. This one takes no context. */
export function drawsFromTextAlone({ model }: ModelConfig): boolean {
  return /dall-e-|dalle|stable-diffusion|sd[-_]|imagen|gpt-image-/i.test(model);
}

/** By default ten minutes, as in OpenAI's and Anthropic's own SDKs: a reasoning model or a CPU can take that long. */
export function timeoutOf(model: ModelConfig): number {
  return (model.inference_parameters.timeout ?? 600) * 1000;
}

/** Each is drawn anew for every request; one that the config leaves unset is undefined. */
export function drawSampling(model: ModelConfig, random: Random): Record<'temperature' | 'top_p', number | undefined> {
  const { temperature, top_p } = model.inference_parameters;
  return { temperature: draw(temperature, random), top_p: draw(top_p, random) };
}

function draw(setting: ModelConfig['inference_parameters']['temperature'], random: Random): number | undefined {
  if (setting == null || typeof setting === 'number') return setting ?? undefined;
  const { params } = setting;
  if ('low' in params) return params.low + random() * (params.high - params.low);
  const weights = params.weights ?? params.values.map(() => 1);
  let left = random() * weights.reduce((sum, weight) => sum + weight);
  return params.values.find((_, index) => (left -= weights[index] ?? 0) < 0) ?? params.values.at(-1);
}

/** The provider's `extra_body` over the model's, less what would swap the model or change the form of the reply. */
export function extraBody(model: ModelConfig, provider: Provider): PlainRow | undefined {
  const own = model.inference_parameters.extra_body;
  if (!own && !provider.extra_body) return undefined;
  const { models: _models, ...allowed } = own ?? {};
  const {
    model: _model,
    modelId: _id,
    stream: _stream,
    stream_options: _options,
    ...body
  } = { ...allowed, ...provider.extra_body };
  if (model.inference_parameters.generation_type === 'chat-completion') delete body.n;
  return body;
}

export function chatReply(
  text: string,
  finish: ModelReplies['chat']['finish'],
  reasoning: string | null | undefined,
  toolCalls: ToolCall[],
  signed: SignedReasoning[] = [],
): ModelReplies['chat'] {
  // Some servers say `stop` beside tool calls, and some `tool_calls` beside none.
  const isComplete = finish === 'stop' || finish === 'tool_calls';
  const reply: ModelReplies['chat'] = {
    text,
    finish: isComplete ? (toolCalls.length > 0 ? 'tool_calls' : 'stop') : finish,
  };
  if (reasoning) reply.reasoning = reasoning;
  if (toolCalls.length > 0) reply.tool_calls = toolCalls;
  if (toolCalls.length > 0 && signed.length > 0) reply.signed_reasoning = signed;
  return reply;
}

/** Parts that are zero or unknown are left out. */
export function withParts(
  input: number,
  output: number,
  parts: { [Part in keyof TokenParts]: number | null | undefined },
): TokenCounts {
  const tokens: TokenCounts = { input, output };
  let part: keyof TokenParts;
  for (part in parts) if (parts[part]) tokens[part] = parts[part] as number;
  return tokens;
}

export function parseDataUri(url: string): { mediaType: string; base64: string } | null {
  const match = /^data:([^;,]*)(?:;[^;,]*)*;base64,/.exec(url);
  return match && { mediaType: match[1] as string, base64: url.slice(match[0].length) };
}
