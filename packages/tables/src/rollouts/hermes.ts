import * as z from 'zod';
import type { Row } from '#base';
import {
  anyObject,
  distinct,
  jsonLines,
  jsonObject,
  jsonText,
  type LogFile,
  type Message,
  message,
  objectOf,
  objectsIn,
  plainContent,
  type RolloutFormat,
  stemOf,
  textOf,
  textsOf,
  toolCall,
  toolResult,
  type Trace,
  unlessEmpty,
} from './trace.ts';

// biome-ignore format: a list of names
const INDEXED = [
  'session_key', 'display_name', 'platform', 'chat_type', 'input_tokens', 'output_tokens', 'cache_read_tokens',
  'cache_write_tokens', 'total_tokens', 'last_prompt_tokens', 'estimated_cost_usd', 'cost_status', 'memory_flushed',
];

const logSchema = z.object({ messages: z.array(anyObject) });
const turnSchema = z.object({ tool_calls: z.array(anyObject).nullish() });

/** Its command line logs a session as one document, and its gateway as a line for each message. */
export const hermes: RolloutFormat = {
  isSession: (path) => /\.jsonl$|(?:^|\/)session_[^/]*\.json$/.test(path),

  index: {
    name: 'sessions.json',
    entries: (document) =>
      Object.entries(document).map(([session_key, entry]) => [
        textOf(typeof entry === 'string' ? entry : objectOf(entry).session_id) ?? '',
        { session_key, ...objectOf(entry) },
      ]),
  },

  read: (file) => (file.name.endsWith('.json') ? commandLineLog(file) : gatewayTranscript(file)),
};

function commandLineLog({ text, name }: LogFile): Trace {
  const log = jsonObject(text);
  const turns = logSchema.parse(log).messages;
  const system = textOf(log.system_prompt);
  const tools = objectsIn(log.tools);
  return {
    session: textOf(log.session_id) ?? stemOf(name).replace(/^session_/, ''),
    started_at: textOf(log.session_start),
    ended_at: textOf(log.last_updated),
    messages: [...(system ? [message('system', system)] : []), ...turns.map(messageOf)],
    meta: {
      record_count: turns.length,
      session_format: 'cli_session_log',
      available_tool_count: toolNames(tools).length,
      available_tool_names: toolNames(tools),
      finish_reasons: finishReasons(turns),
      ...textsOf(log, 'model', 'base_url', 'platform'),
      ...(system && { has_system_prompt: true, system_prompt_chars: Array.from(system).length }),
      tools: tools.length > 0 ? jsonText(log.tools) : undefined,
    },
  };
}

function gatewayTranscript({ text, name, index }: LogFile): Trace {
  const turns = jsonLines(text);
  const entry = index.get(stemOf(name)) ?? {};
  return {
    session: stemOf(name),
    started_at: textOf(entry.created_at),
    ended_at: textOf(entry.updated_at),
    messages: turns.map(messageOf),
    meta: {
      record_count: turns.length,
      session_format: 'gateway_transcript',
      finish_reasons: finishReasons(turns),
      tool_names_used: toolNames(turns.flatMap(({ tool_calls }) => objectsIn(tool_calls))),
      ...Object.fromEntries(INDEXED.map((key) => [key, entry[key]])),
      origin: unlessEmpty(objectOf(entry.origin)),
    },
  };
}

function messageOf(turn: Row): Message {
  const content = plainContent(turn.content);
  if (turn.role === 'tool') return toolResult(turn.tool_call_id, content);
  const calls = (turnSchema.parse(turn).tool_calls ?? []).map((call) => {
    const called = { ...call, ...objectOf(call.function) };
    return toolCall(textOf(call.id) ?? call.call_id, called.name, called.arguments);
  });
  return message(turn.role, content, { reasoning: [turn.reasoning], calls });
}

function toolNames(tools: Row[]): string[] {
  return distinct(tools.map((tool) => objectOf(tool.function).name));
}

function finishReasons(turns: Row[]): string[] {
  return distinct(turns.filter(({ role }) => role === 'assistant').map(({ finish_reason }) => finish_reason));
}
