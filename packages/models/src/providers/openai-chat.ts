/** Requests to Chat Completions. */
import type { ChatRequest, ContentPart, Message, ToolDefinition } from '../contract.ts';
import { hostOf, isOpenAiService } from '../hosts.ts';
import { nativeSchemaOf } from '../native-schema/native-schema.ts';
import { drawSampling, extraBody, SCHEMA_NAME } from './client.ts';
import { readChat } from './openai-replies.ts';
import type { Call, Operation } from './operation.ts';
import { isOllama, markPromptCut } from './prompt-cut.ts';

export function chatOperation(call: Call<ChatRequest>): Operation {
  const { provider, model, request, random } = call;
  // OpenAI's newer models refuse `max_tokens`, and many compatible servers know nothing else.
  const limitField = provider.max_tokens_field ?? (isOpenAiService(provider) ? 'max_completion_tokens' : 'max_tokens');
  const native = nativeSchemaOf(provider, model, request);
  const body = {
    model: model.model,
    messages: wireMessages(call),
    ...drawSampling(model, random),
    [limitField]: model.inference_parameters.max_tokens ?? undefined,
    tools: request.tools?.length ? request.tools.map(wireTool) : undefined,
    response_format: native ? { type: 'json_schema', json_schema: { name: SCHEMA_NAME, ...native } } : undefined,
    ...extraBody(model, provider),
  };
  const read = (json: unknown, now: number) =>
    isOllama(provider, json) ? markPromptCut(readChat(json, now), request) : readChat(json, now);
  return { route: '/chat/completions', body, read };
}

function wireTool({ name, description, parameters }: ToolDefinition): object {
  return { type: 'function', function: { name, description, parameters } };
}

function wireMessages(call: Call<ChatRequest>): object[] {
  const { messages } = call.request;
  const wired: object[] = [];
  let toolImages: ContentPart[] = [];
  for (const [index, message] of messages.entries()) {
    const { role, content, tool_calls, tool_call_id } = message;
    if (role !== 'tool') {
      wired.push({ role, content: wireContent(content), ...reasoningOf(message, call), tool_calls });
      continue;
    }
    // A tool's message can hold only text, and nothing may come between the results of one turn.
    const images = content.filter(({ type }) => type !== 'text');
    const texts = content.map((part) => (part.type === 'text' ? part : text('(An image, which follows.)')));
    wired.push({ role, content: wireContent(texts), tool_call_id });
    if (images.length > 0) toolImages.push(text(`From the tool call ${tool_call_id}:`), ...images);
    if (toolImages.length > 0 && messages[index + 1]?.role !== 'tool') {
      wired.push({ role: 'user', content: toolImages });
      toolImages = [];
    }
  }
  return wired;
}

function text(text: string): ContentPart {
  return { type: 'text', text };
}

/** A turn of tool calls alone has no text, and servers refuse an empty list of parts or an empty part. */
function wireContent(content: ContentPart[]): ContentPart[] | '' {
  return content.every((part) => part.type === 'text' && part.text === '') ? '' : content;
}

/**
 * Reasoning goes back with the tool calls that it led to, in the field that it came in: Groq refuses any other.
 * DeepSeek V4 wants the field on every turn, even if empty, while R1 refuses it on a finished one.
 */
function reasoningOf(message: Message, { provider, model, request }: Call<ChatRequest>): object | undefined {
  const { role, reasoning_content, tool_calls, echo } = message;
  if (role !== 'assistant') return undefined;
  const isDeepSeek = hostOf(provider) === 'api.deepseek.com' || /deepseek-(?:v[4-9]|flash|pro)/i.test(model.model);
  const isLoopOfReasoning = request.messages.some((turn) => turn.tool_calls && turn.reasoning_content && !turn.echo);
  const wantsAlways = (isDeepSeek || isLoopOfReasoning) && !/r1|reasoner/i.test(model.model);
  if (echo?.fields) return echo.fields;
  if (wantsAlways) return { reasoning_content: reasoning_content ?? '' };
  return tool_calls && { reasoning_content };
}
