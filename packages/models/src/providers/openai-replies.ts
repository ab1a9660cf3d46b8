import * as z from 'zod';
import type { PlainRow } from '#base';
import { parseOften } from '#schema';
import type { Exchange, Finish, Tokens, ToolCall } from '../contract.ts';
import { chatReply, failure, MALFORMED } from './client.ts';
import { faultOfError, statusWithin } from './error-body.ts';
import { endingOf, unanswered } from './finish.ts';
import { billing, tokensOf } from './openai-usage.ts';

const opaque = z.record(z.string(), z.unknown()).transform((fields) => fields as PlainRow);
const looseText = z.string().nullish().catch(null);
const link = z.union([z.string(), z.object({ url: z.string() }).transform(({ url }) => url)]);
const part = z.object({
  type: z.string().optional(),
  text: looseText,
  refusal: looseText,
  /** Mistral's reasoning. */
  thinking: z
    .union([z.string(), z.array(z.object({ text: looseText }))])
    .nullish()
    .catch(null),
  image_url: link.nullish(),
  b64_json: looseText,
});
const toolCall = z.object({
  id: looseText,
  function: z.object({ name: z.string(), arguments: z.unknown().optional() }),
  extra_content: opaque.nullish().catch(null),
});

const message = z.object({
  content: z.union([z.string(), z.array(part)]).nullish(),
  refusal: looseText,
  reasoning: looseText,
  reasoning_content: looseText,
  /** OpenRouter's, with the signatures of Claude and Gemini. */
  reasoning_details: z.array(opaque).nullish().catch(null),
  /** Gemini's sign that the content opens with its reasoning, in `<thought>` tags. */
  extra_content: z
    .object({ google: z.object({ thought: z.boolean() }) })
    .nullish()
    .catch(null),
  tool_calls: z.array(toolCall).nullish(),
  images: z.array(z.union([z.string(), part])).nullish(),
});
const choice = z.object({
  message: message.nullish(),
  finish_reason: looseText,
  /** OpenRouter's upstream's own reason, which it reports as `stop` if it does not know it. */
  native_finish_reason: looseText,
  error: z.unknown().optional(),
});
const completion = billing.extend({ choices: z.array(choice).nullish() });

type Completion = { message: z.output<typeof message>; finish: Finish; tokens: Tokens };

function readCompletion(json: unknown, now: number): Completion | Exchange {
  const { data } = parseOften(completion, json);
  if (!data) return MALFORMED;
  const tokens = tokensOf(data);
  const first = data.choices?.[0];
  if (!first) return unanswered(tokens);
  if (first.error) {
    const fault = faultOfError({ status: statusWithin(first), headers: {}, body: first }, now);
    return { ok: false, fault, billed: { tokens, images: 0 } };
  }
  const finish = finishOf(first);
  if (finish === 'failed' || (!first.message && finish === 'stop')) return unanswered(tokens, first.finish_reason);
  return { message: first.message ?? {}, finish, tokens };
}

function finishOf({ message, finish_reason, native_finish_reason }: z.output<typeof choice>): Finish | 'failed' {
  const parts = Array.isArray(message?.content) ? message.content : [];
  if (message?.refusal || parts.some(({ type }) => type === 'refusal')) return 'filtered';
  const [stated, upstream] = [endingOf(finish_reason), endingOf(native_finish_reason)];
  return stated === 'stop' && upstream !== 'unknown' ? upstream : stated;
}

function textOf({ content }: Completion['message']): string {
  if (!Array.isArray(content)) return content ?? '';
  return content.map(({ type, text }) => (type === 'text' ? (text ?? '') : '')).join('');
}

function refusalOf({ refusal, content }: Completion['message']): string {
  return refusal || (Array.isArray(content) ? content : []).map((item) => item.refusal ?? '').join('');
}

/** Without Gemini's sign, the same tags may be ones that the prompt asked for. */
function withThoughtApart(given: Completion['message']): Completion['message'] {
  const match =
    given.extra_content?.google.thought && /^\s*<thought>([^]*?)(?:<\/thought>|$)([^]*)/.exec(textOf(given));
  return match ? { ...given, content: match[2], reasoning_content: match[1] } : given;
}

function reasoningOf({ reasoning, reasoning_content, content }: Completion['message']): string {
  const inParts = (Array.isArray(content) ? content : []).flatMap(({ thinking }) =>
    Array.isArray(thinking) ? thinking.map(({ text }) => text) : thinking,
  );
  return reasoning || reasoning_content || inParts.join('');
}

/** The fields to send back in place of `reasoning_content`, where the reasoning came in another form. */
function fieldsToEcho(given: Completion['message']): PlainRow | undefined {
  const { reasoning, reasoning_content, reasoning_details } = given;
  if (reasoning_details?.length) return { reasoning_details };
  if (reasoning_content) return undefined;
  if (reasoning) return { reasoning };
  if (reasoning_content === '') return { reasoning_content };
  return reasoningOf(given) ? {} : undefined;
}

function toolCallOf({ id, function: called, extra_content }: z.output<typeof toolCall>, index: number): ToolCall {
  const text = typeof called.arguments === 'string' ? called.arguments : JSON.stringify(called.arguments ?? {});
  return {
    id: id || `call_${index}`,
    type: 'function',
    function: { name: called.name, arguments: text },
    ...(extra_content && { extra_content }),
  };
}

export function readChat(json: unknown, now: number): Exchange {
  const read = readCompletion(json, now);
  if ('ok' in read) return read;
  const { finish, tokens } = read;
  const message = withThoughtApart(read.message);
  const reply = chatReply(textOf(message), finish, reasoningOf(message), (message.tool_calls ?? []).map(toolCallOf));
  const refusal = refusalOf(message);
  if (refusal) reply.refusal = refusal;
  // A thought that came in the text goes back in no field.
  const fields = reply.tool_calls && (message === read.message ? fieldsToEcho(message) : {});
  if (fields) reply.echo = { fields };
  return { ok: true, reply, tokens };
}

const packedVector = z
  .base64()
  .transform((text) => Buffer.from(text, 'base64'))
  .refine((bytes) => bytes.length % 4 === 0)
  .transform((bytes) => Array.from({ length: bytes.length / 4 }, (_, index) => bytes.readFloatLE(4 * index)));
const embeddingList = billing.extend({
  data: z.array(z.object({ index: z.int().nullish(), embedding: z.union([z.array(z.number()), packedVector]) })),
});

export function readEmbeddings(json: unknown): Exchange {
  const { data: list } = embeddingList.safeParse(json);
  if (!list) return MALFORMED;
  const embeddings = list.data.sort((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  return { ok: true, reply: { embeddings }, tokens: tokensOf(list) };
}

const imageList = billing.extend({ data: z.array(z.object({ b64_json: looseText, url: looseText })) });

/** Here and in `readChatImages`, an image is still as it was sent: base64, a data URI or a link. */
export function readImages(json: unknown): Exchange {
  const { data: list } = imageList.safeParse(json);
  if (!list) return MALFORMED;
  const images = list.data.flatMap(({ b64_json, url }) => b64_json || url || []);
  return { ok: true, reply: { images }, tokens: tokensOf(list) };
}

/** Text that is nothing but an image: a link, a data URI, or the base64 of a PNG, JPEG, GIF or WebP file. */
const WHOLE_IMAGE = /^(?:https?:\/\/|data:image\/|iVBORw0KGg|\/9j\/|R0lGOD|UklGR)\S+$/;
const INLINE_IMAGES = /data:image\/[\w.+-]+;base64,[A-Za-z0-9+/]+=*/g;

export function readChatImages(json: unknown, now: number): Exchange {
  const read = readCompletion(json, now);
  if ('ok' in read) return read;
  const { message, finish, tokens } = read;
  const parts = [...(message.images ?? []), ...(Array.isArray(message.content) ? message.content : [])];
  const attached = parts.flatMap((item) => (typeof item === 'string' ? item : item.image_url || item.b64_json || []));
  const text = textOf(message).trim();
  const images = attached.length > 0 ? attached : WHOLE_IMAGE.test(text) ? [text] : (text.match(INLINE_IMAGES) ?? []);
  if (images.length === 0 && finish === 'filtered') {
    return { ...failure('content_filtered', 'no image was made'), billed: { tokens, images: 0 } };
  }
  return { ok: true, reply: { images }, tokens };
}
