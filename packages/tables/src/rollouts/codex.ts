import { isRow, type Row, type Value } from '#base';
import {
  distinct,
  jsonLines,
  type Message,
  message,
  objectOf,
  objectsIn,
  type RolloutFormat,
  stemOf,
  textOf,
  textsOf,
  timeSpan,
  toolCall,
  toolResult,
  unlessEmpty,
} from './trace.ts';

const CALL = /^(?:function|custom_tool|apply_patch)_call(_output)?$/;

/** A line for each event or item of a response. Reasoning comes before the item that it led to. */
export const codex: RolloutFormat = {
  isSession: (path) => /(?:^|\/)rollout-[^/]*\.jsonl$/.test(path),

  read({ text, name }) {
    const records = jsonLines(text);
    const payloads = (wanted: string): Row[] =>
      objectsIn(records.filter(({ type }) => type === wanted).map(({ payload }) => payload ?? null));
    const head = objectOf(payloads('session_meta').at(-1));
    const { messages, reasoning } = conversationOf(records);
    const span = timeSpan([...records, ...payloads('session_meta')].map(({ timestamp }) => timestamp));
    return {
      session: textOf(head.id) ?? stemOf(name),
      cwd: textOf(head.cwd),
      git_branch: textOf(head.git_branch),
      started_at: textOf(head.timestamp) ?? span.started_at,
      ended_at: span.ended_at,
      messages,
      meta: {
        record_count: records.length,
        record_types: typesOf(records),
        response_item_types: typesOf(payloads('response_item')),
        ...textsOf(head, 'originator', 'cli_version', 'model_provider', 'source'),
        unattached_reasoning: unlessEmpty(reasoning.map(textOf).filter(Boolean)),
      },
    };
  },
};

function typesOf(records: Row[]): string[] {
  return distinct(records.map(({ type }) => textOf(type) ?? 'unknown')).sort();
}

/** The messages, and the reasoning that no message followed. */
function conversationOf(records: Row[]): { messages: Message[]; reasoning: (Value | undefined)[] } {
  const messages: Message[] = [];
  const pending: (Value | undefined)[] = [];
  for (const { type, payload: item } of records) {
    if (!isRow(item)) continue;
    if (type === 'event_msg' && item.type === 'agent_reasoning') pending.push(item.text);
    if (type !== 'response_item') continue;
    const [call, output] = CALL.exec(textOf(item.type) ?? '') ?? [];
    if (item.type === 'reasoning') pending.push(...objectsIn(item.summary).map(({ text }) => text));
    else if (output) messages.push(toolResult(item.call_id, item.output));
    else if (call) {
      const input = 'arguments' in item ? item.arguments : (textOf(item.input) ?? '');
      messages.push(
        message('assistant', '', { reasoning: pending.splice(0), calls: [toolCall(item.call_id, item.name, input)] }),
      );
    } else if (item.type === 'message') {
      const reasoning = pending.splice(0);
      messages.push(message(item.role, item.content, item.role === 'assistant' ? { reasoning } : {}));
    }
  }
  return { messages, reasoning: pending };
}
