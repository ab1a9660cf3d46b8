/** OpenAI's Responses API. Nothing is stored at OpenAI, so each request carries the whole conversation. */
import * as z from 'zod';
import { isRow, type PlainRow, type PlainValue } from '#base';
import type { ChatRequest, ContentPart, Exchange, Fault, Message, ToolCall } from '../contract.ts';
import { nativeSchemaOf } from '../native-schema/native-schema.ts';
import { chatReply, drawSampling, extraBody, MALFORMED, SCHEMA_NAME } from './client.ts';
import { faultOfError } from './error-body.ts';
import { endingOf, unanswered } from './finish.ts';
import { billing, tokensOf } from './openai-usage.ts';
import type { Call, Operation } from './operation.ts';

/** These refuse a request for encrypted reasoning. */
const DOES_NOT_REASON = /^(?:ft:)?(?:chat)?gpt-[34]|-chat\b/;

export function responsesOperation({ provider, model, request, random }: Call<ChatRequest>): Operation | Fault {
  const parts = request.messages.flatMap(({ content }) => content);
  const foreign = parts.find(({ type }) => type !== 'text' && type !== 'image_url');
  if (foreign) return { kind: 'rejected', detail: `the Responses API takes no ${foreign.type} part` };
  const tools = request.tools?.map((tool) => ({ type: 'function', ...tool, strict: false }));
  const native = nativeSchemaOf(provider, model, request);
  const { text, ...extra } = inResponsesTerms(extraBody(model, provider) ?? {});
  const textOptions = { ...(native && { format: { type: 'json_schema', name: SCHEMA_NAME, ...native } }), ...text };
  const body = {
    model: model.model,
    input: request.messages.flatMap(itemsOf),
    ...drawSampling(model, random),
    max_output_tokens: model.inference_parameters.max_tokens ?? undefined,
    tools: tools?.length ? tools : undefined,
    include: tools?.length && !DOES_NOT_REASON.test(model.model) ? ['reasoning.encrypted_content'] : undefined,
    text: Object.keys(textOptions).length > 0 ? textOptions : undefined,
    store: false,
    ...extra,
  };
  return { route: '/responses', body, read: readResponse };
}

/** A config's `extra_body` is mostly written for Chat Completions. */
function inResponsesTerms(given: PlainRow): { text: object } {
  const { reasoning_effort, verbosity, response_format, max_tokens, max_completion_tokens, ...body } = given;
  const { json_schema, ...format } = fieldsOf(response_format);
  const limit = max_completion_tokens ?? max_tokens;
  return {
    ...body,
    ...(limit && { max_output_tokens: limit }),
    ...(reasoning_effort && { reasoning: { effort: reasoning_effort, ...fieldsOf(body.reasoning) } }),
    text: {
      ...(verbosity && { verbosity }),
      ...(response_format && { format: { ...format, ...fieldsOf(json_schema) } }),
      ...fieldsOf(body.text),
    },
  };
}

function fieldsOf(value: PlainValue | undefined): PlainRow {
  return isRow(value) ? (value as PlainRow) : {};
}

function itemsOf({ role, content, tool_calls = [], tool_call_id, echo }: Message): object[] {
  if (echo?.output) return echo.output;
  const text = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  if (role === 'tool') {
    const output = content.every(({ type }) => type === 'text') ? text : content.map(inputPart);
    return [{ type: 'function_call_output', call_id: tool_call_id, output }];
  }
  if (role !== 'assistant') return [{ role, content: content.map(inputPart) }];
  const calls = tool_calls.map(({ id, function: called }) => ({ type: 'function_call', call_id: id, ...called }));
  return text ? [{ role, content: text }, ...calls] : calls;
}

function inputPart(part: ContentPart): object {
  if (part.type === 'image_url') return { type: 'input_image', image_url: part.image_url.url, detail: 'auto' };
  return { type: 'input_text', text: part.type === 'text' ? part.text : '' };
}

const optionalText = z.string().optional();
const parts = z
  .array(z.looseObject({ type: optionalText, text: optionalText, refusal: optionalText.nullable() }))
  .nullish();
const outputItem = z.looseObject({
  type: z.string(),
  phase: z.string().nullish(),
  content: parts,
  summary: parts,
  call_id: z.string().nullish(),
  name: z.string().nullish(),
  arguments: z.unknown().optional(),
});
type OutputItem = z.output<typeof outputItem>;

const response = billing.extend({
  status: z.string().nullish(),
  incomplete_details: z.object({ reason: z.string().nullish() }).nullish(),
  error: z.looseObject({ code: z.unknown().optional() }).nullish(),
  output: z.array(outputItem),
});

/** A failed response has a code and no status of its own. Every other code is about the request. */
const STATUS_OF_CODE = new Map<unknown, number>([
  ['server_error', 500],
  ['vector_store_timeout', 504],
  ['rate_limit_exceeded', 429],
]);

export function readResponse(json: unknown, now: number): Exchange {
  const { data } = response.safeParse(json);
  if (!data) return MALFORMED;
  const { status, error, output } = data;
  const tokens = tokensOf(data);
  if (error) {
    const fault = faultOfError({ status: STATUS_OF_CODE.get(error.code) ?? 400, headers: {}, body: error }, now);
    return { ok: false, fault, billed: { tokens, images: 0 } };
  }
  if (status && status !== 'completed' && status !== 'incomplete') return unanswered(tokens, status);
  const reason = status === 'incomplete' ? (data.incomplete_details?.reason ?? status) : 'stop';
  const refused = output.flatMap(({ content }) => content ?? []).find(({ type }) => type === 'refusal');
  const ending = refused ? 'filtered' : endingOf(reason);
  if (ending === 'failed') return unanswered(tokens, reason);
  const toolCalls = output.filter(({ type }) => type === 'function_call').map(toolCallOf);
  // Commentary is what the model says on its way to the answer.
  const answers = output.filter(({ type, phase }) => type === 'message' && phase !== 'commentary');
  const thoughts = output.filter(({ type }) => type === 'reasoning');
  const reply = chatReply(textsOf(answers).join(''), ending, textsOf(thoughts).join('\n'), toolCalls);
  if (refused?.refusal) reply.refusal = refused.refusal;
  if (toolCalls.length > 0) reply.echo = { output: output as PlainRow[] };
  return { ok: true, reply, tokens };
}

function textsOf(items: OutputItem[]): string[] {
  return items
    .flatMap(({ content, summary }) => (content?.length ? content : (summary ?? [])))
    .flatMap(({ text }) => text || []);
}

function toolCallOf({ call_id, name, arguments: given }: OutputItem): ToolCall {
  const text = typeof given === 'string' ? given : '{}';
  return { id: call_id ?? '', type: 'function', function: { name: name ?? '', arguments: text } };
}
