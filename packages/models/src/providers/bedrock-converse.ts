import type {
  AudioFormat,
  ContentBlock,
  ConverseCommandInput,
  ConverseCommandOutput,
  ImageFormat,
  SystemContentBlock,
  Tool,
  ToolResultContentBlock,
  ToolUseBlock,
  VideoFormat,
} from '@aws-sdk/client-bedrock-runtime';
import { getOwn, type Random, stringifyJson } from '#base';
import type { ModelConfig, Provider } from '#schema';
import type { ChatRequest, ContentPart, Exchange, SignedReasoning, Tokens, ToolDefinition } from '../contract.ts';
import { nativeSchemaOf } from '../native-schema/native-schema.ts';
import { chatReply, drawSampling, extraBody, parseDataUri, SCHEMA_NAME, withParts } from './client.ts';
import { endingOf, unanswered } from './finish.ts';
import { type Dialect, toConversation, toolCallOf } from './turns.ts';

type Document = ToolUseBlock['input'];

/** Keys of `extra_body` that belong to Converse itself. All others are the model's own fields. */
const CONVERSE_FIELDS = new Set([
  'additionalModelResponseFieldPaths',
  'guardrailConfig',
  'outputConfig',
  'performanceConfig',
  'requestMetadata',
  'serviceTier',
]);
const FORMAT_OF_SUBTYPE: Record<string, string> = { jpg: 'jpeg', quicktime: 'mov' };

/** Converse takes media as bytes, and fetches no link. */
function inlineMedia(url: string): { format: string; source: { bytes: Uint8Array } } | null {
  const inline = parseDataUri(url);
  if (!inline) return null;
  const subtype = inline.mediaType.split('/')[1] ?? '';
  return {
    format: getOwn(FORMAT_OF_SUBTYPE, subtype) ?? subtype,
    source: { bytes: Buffer.from(inline.base64, 'base64') },
  };
}

const DIALECT: Dialect<ContentBlock> = {
  text: (text) => ({ text }),
  media(part) {
    if (part.type === 'audio_url') return null;
    if (part.type === 'input_audio') {
      const { format, data } = part.input_audio;
      return { audio: { format: format as AudioFormat, source: { bytes: Buffer.from(data, 'base64') } } };
    }
    const media = inlineMedia(part.type === 'image_url' ? part.image_url.url : part.video_url.url);
    if (!media) return null;
    return part.type === 'image_url'
      ? { image: { ...media, format: media.format as ImageFormat } }
      : { video: { ...media, format: media.format as VideoFormat } };
  },
  reasoning: (signed) => ({
    reasoningContent:
      'redacted' in signed ? { redactedContent: Buffer.from(signed.redacted, 'base64') } : { reasoningText: signed },
  }),
  toolUse: (toolUseId, name, input) => ({ toolUse: { toolUseId, name, input: input as Document } }),
  toolResult: (toolUseId, content) => ({ toolResult: { toolUseId, content: content as ToolResultContentBlock[] } }),
};

/** The request, or the type of a part that Converse can't take. */
export function converseInput(
  model: ModelConfig,
  provider: Provider,
  request: ChatRequest,
  random: Random,
): ConverseCommandInput | ContentPart['type'] {
  const conversation = toConversation(request.messages, DIALECT);
  if (typeof conversation === 'string') return conversation;
  const { temperature, top_p } = drawSampling(model, random);
  const { inferenceConfig, additionalModelRequestFields, ...extra } = extraBody(model, provider) ?? {};
  const fields = (isOwn: boolean): object =>
    Object.fromEntries(Object.entries(extra).filter(([key]) => CONVERSE_FIELDS.has(key) === isOwn));
  const modelFields = { ...fields(false), ...(additionalModelRequestFields as object) };
  const native = nativeSchemaOf(provider, model, request);
  const jsonSchema = native && { name: SCHEMA_NAME, schema: stringifyJson(native.schema) };
  const textFormat = jsonSchema && ({ type: 'json_schema', structure: { jsonSchema } } as const);
  return {
    ...fields(true),
    ...(textFormat && { outputConfig: { textFormat, ...(extra.outputConfig as object) } }),
    modelId: model.model,
    system: conversation.system.length > 0 ? (conversation.system as SystemContentBlock[]) : undefined,
    messages: conversation.turns,
    inferenceConfig: {
      maxTokens: model.inference_parameters.max_tokens ?? undefined,
      temperature,
      topP: top_p,
      ...(inferenceConfig as object),
    },
    toolConfig: request.tools?.length ? { tools: request.tools.map(toolOf) } : undefined,
    additionalModelRequestFields: Object.keys(modelFields).length > 0 ? modelFields : undefined,
  };
}

function toolOf({ name, description, parameters }: ToolDefinition): Tool {
  return {
    toolSpec: {
      name,
      description: description || undefined,
      inputSchema: { json: parameters as NonNullable<Document> },
    },
  };
}

/** Bedrock's `inputTokens` leaves out what the cache read or wrote. */
function tokensOf(usage: ConverseCommandOutput['usage']): Tokens {
  if (usage?.inputTokens === undefined) return null;
  const { cacheReadInputTokens: cached = 0, cacheWriteInputTokens: cacheWrite = 0 } = usage;
  const longCacheWrite = usage.cacheDetails?.find(({ ttl }) => ttl === '1h')?.inputTokens;
  const input = usage.inputTokens + cached + cacheWrite;
  return withParts(input, usage.outputTokens ?? 0, { cached, cacheWrite, longCacheWrite });
}

export function readConverseOutput({ output, stopReason, usage }: ConverseCommandOutput): Exchange {
  const tokens = tokensOf(usage);
  const finish = endingOf(stopReason);
  if (finish === 'failed' || (!output?.message && finish === 'stop')) return unanswered(tokens, stopReason);
  const content = output?.message?.content ?? [];
  const reply = chatReply(
    content.map(({ text }) => text ?? '').join(''),
    finish,
    content.flatMap(({ reasoningContent }) => reasoningContent?.reasoningText?.text || []).join('\n'),
    content.flatMap(({ toolUse }) =>
      toolUse ? toolCallOf(toolUse.toolUseId ?? '', toolUse.name ?? '', toolUse.input) : [],
    ),
    content.flatMap(signedReasoningIn),
  );
  return { ok: true, reply, tokens };
}

function signedReasoningIn({ reasoningContent }: ContentBlock): SignedReasoning[] {
  const { reasoningText, redactedContent } = reasoningContent ?? {};
  if (redactedContent) return [{ redacted: Buffer.from(redactedContent).toString('base64') }];
  return reasoningText?.signature ? [{ text: reasoningText.text ?? '', signature: reasoningText.signature }] : [];
}
