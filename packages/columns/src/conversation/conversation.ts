import { counted, type Value } from '#base';
import type { Message, ModelReplies } from '#models';
import { type CellDetail, CellError, type RefusedReply, type RunConfig } from '#schema';
import type { Cell } from '../column.ts';
import type { Tools } from '../tools/tools.ts';
import { type ReplyFormat, Unusable } from './reply-format.ts';
import { splitThinking } from './thinking.ts';

type Reply = ModelReplies['chat'];

export interface Rules {
  alias: string;
  format: ReplyFormat;
  tools: Tools | null;
  runConfig: RunConfig;
}

interface Answer {
  value: Value;
  /** The conversation that led to it. Most columns never ask. */
  trace: () => Message[];
}

/** How many turns past its limit a model is told to stop calling tools, before the row is lost. */
const REFUSED_TURNS = 2;
const TOOL_REFUSAL = 'This call was not run: no tool turns are left. Give your final answer now, without tools.';
const PROMPT_CUT =
  'Ollama seems to have cut a prompt to fit its context window; start it with a larger OLLAMA_CONTEXT_LENGTH';
const EMPTY = new Unusable('was empty', 'That reply was empty. Give your answer.');
const NO_ANSWER = new Unusable('held reasoning and no answer', 'That reply held only reasoning. Give your answer.');

export function textMessage(role: Message['role'], text: string): Message {
  return { role, content: [{ type: 'text', text }] };
}

/**
 * Talks to the model until a reply is usable. A bad reply is first corrected in the same conversation; when the
 * corrections run out, the conversation restarts from the opening or from the latest tool results.
 */
export async function converse(opening: Message[], rules: Rules, cell: Cell): Promise<Answer> {
  const refused: RefusedReply[] = [];
  try {
    return await talk(opening, rules, cell, refused);
  } catch (error) {
    if (error instanceof CellError) error.addDetail({ ...promptsOf(opening), replies: refused });
    throw error;
  }
}

async function talk(opening: Message[], rules: Rules, cell: Cell, refused: RefusedReply[]): Promise<Answer> {
  const { alias, format, tools, runConfig } = rules;
  const triesPerStart = runConfig.max_conversation_correction_steps + 1;
  const maxTries = triesPerStart * (runConfig.max_conversation_restarts + 1);
  const offered = tools && { tools: await tools.definitions(cell.signal) };
  const expect = format.expect && { expect: format.expect };
  let restartPoint = opening;
  let messages = opening;
  let toolTurns = 0;
  let tries = 0;
  for (;;) {
    const reply = await cell.callModel(alias, { kind: 'chat', messages, ...offered, ...expect });
    messages = [...messages, assistantMessage(reply)];
    let value: Value | Unusable;
    try {
      checkFinish(reply, format, cell);
      if (reply.tool_calls?.length) {
        messages = restartPoint = [...messages, ...(await answerToolCalls(reply, ++toolTurns, tools, cell))];
        continue;
      }
      value = await read(reply, format);
    } catch (error) {
      if (error instanceof CellError) refused.push(refusedReply(reply, error.message));
      throw error;
    }
    if (!(value instanceof Unusable)) {
      return { value, trace: () => messages.map((message) => withThinkingApart(message, format)) };
    }
    refused.push(refusedReply(reply, value.reason()));
    if (++tries === maxTries) {
      throw new CellError('invalid_output', value.reason(`after ${counted(tries, 'try', 'tries')}`));
    }
    cell.countCorrection();
    messages = tries % triesPerStart === 0 ? restartPoint : [...messages, textMessage('user', value.complaint)];
  }
}

function read(reply: Reply, format: ReplyFormat): ReturnType<ReplyFormat['read']> {
  const { thinking, answer } = splitThinking(reply.text, format.language);
  if (answer.trim() === '') return thinking || reply.reasoning ? NO_ANSWER : EMPTY;
  return format.read(format.keepsThinking ? reply.text : answer);
}

function checkFinish(reply: Reply, format: ReplyFormat, cell: Cell): void {
  if (reply.finish === 'filtered') throw new CellError('content_filtered', 'the reply was refused or filtered');
  if (reply.prompt_cut) cell.warn('prompt_cut', PROMPT_CUT);
  if (reply.finish === 'unknown') return checkUnknownFinish(format, cell);
  if (reply.finish !== 'length') return;
  if (splitThinking(reply.text).answer.trim() === '' && !reply.tool_calls?.length) {
    throw new CellError('truncated', 'the reply reached the token limit before its answer began; raise max_tokens');
  }
  if (!format.keepsCutOff || reply.tool_calls?.length) {
    throw new CellError('truncated', 'the reply was cut off at the token limit; raise max_tokens');
  }
  cell.warn('truncated_text', 'a reply was cut off at the token limit and kept; raise max_tokens');
}

/** JSON shows by itself whether it is whole. Other text is treated as if it were cut off. */
function checkUnknownFinish(format: ReplyFormat, cell: Cell): void {
  const doubt = 'ended for a reason that is not known to mean that it is complete';
  if (!format.keepsCutOff && format.expect?.format !== 'json') throw new CellError('truncated', `the reply ${doubt}`);
  cell.warn('unknown_finish', `a reply ${doubt}`);
}

function assistantMessage({ text, reasoning, signed_reasoning, tool_calls, echo }: Reply): Message {
  const message = textMessage('assistant', text);
  if (reasoning) message.reasoning_content = reasoning;
  if (signed_reasoning) message.signed_reasoning = signed_reasoning;
  if (tool_calls?.length) message.tool_calls = tool_calls;
  if (echo) message.echo = echo;
  return message;
}

/** For the trace and the reasoning column. The model itself is sent its own words back as it wrote them. */
function withThinkingApart(message: Message, format: ReplyFormat): Message {
  if (message.role !== 'assistant' || format.keepsThinking) return message;
  const { thinking, answer } = splitThinking(textOf(message), format.language);
  const reasoning = [message.reasoning_content, thinking].filter(Boolean).join('\n\n');
  return { ...message, ...textMessage('assistant', answer), ...(reasoning && { reasoning_content: reasoning }) };
}

function textOf({ content }: Message): string {
  return content.map((part) => (part.type === 'text' ? part.text : `[${part.type}]\n`)).join('');
}

function promptsOf(opening: Message[]): CellDetail {
  const said = (role: Message['role']): string =>
    opening.flatMap((message) => (message.role === role ? [textOf(message)] : [])).join('\n\n');
  return { ...(said('system') && { system_prompt: said('system') }), prompt: said('user') };
}

function refusedReply({ text, refusal, reasoning, tool_calls = [] }: Reply, refused: string): RefusedReply {
  const calls = tool_calls.map((call) => `[calls ${call.function.name} with ${call.function.arguments}]`);
  return { text: [text, refusal, ...calls].filter(Boolean).join('\n'), ...(reasoning && { reasoning }), refused };
}

async function answerToolCalls(reply: Reply, turn: number, tools: Tools | null, cell: Cell): Promise<Message[]> {
  const calls = reply.tool_calls ?? [];
  if (!tools) throw new CellError('tool_error', 'the model called a tool, and none was offered');
  if (turn > tools.maxTurns + REFUSED_TURNS) {
    throw new CellError(
      'tool_error',
      `the model kept calling tools past the limit of ${counted(tools.maxTurns, 'turn')}`,
    );
  }
  const results = turn > tools.maxTurns ? [] : await tools.run(calls, turn, cell);
  return calls.map(({ id }, index) => {
    const result = results[index] ?? TOOL_REFUSAL;
    const message: Message =
      typeof result === 'string' ? textMessage('tool', result) : { role: 'tool', content: result };
    return { ...message, tool_call_id: id };
  });
}
