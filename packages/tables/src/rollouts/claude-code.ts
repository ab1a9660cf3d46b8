import { isRow, type Row, type Value } from '#base';
import {
  distinct,
  jsonLines,
  MalformedLog,
  type Message,
  message,
  objectsIn,
  type RolloutFormat,
  stemOf,
  textBlock,
  textOf,
  timeSpan,
  toolCall,
  toolResult,
  unlessEmpty,
} from './trace.ts';

/** A line for each event. A subagent's session is a file of its own. */
export const claudeCode: RolloutFormat = {
  isSession: (path) => path.endsWith('.jsonl') && !/(?:^|\/)(?:tool-results\/|history\.jsonl$)/.test(path),

  index: {
    name: 'sessions-index.json',
    entries: ({ entries }) => objectsIn(entries).map((entry) => [textOf(entry.sessionId) ?? '', entry]),
  },

  read({ text, name, index }) {
    const records = jsonLines(text);
    const all = (key: string): string[] => distinct(records.map((record) => record[key]));
    const session = all('sessionId')[0] ?? stemOf(name);
    const { projectPath, summary, firstPrompt } = index.get(session) ?? {};
    return {
      session,
      agent_id: all('agentId')[0],
      is_sidechain: records.some(({ isSidechain }) => isSidechain),
      cwd: all('cwd')[0],
      project_path: textOf(projectPath),
      git_branch: all('gitBranch')[0],
      ...timeSpan(all('timestamp')),
      messages: records.flatMap(messagesOf),
      meta: {
        record_count: records.length,
        record_types: distinct(records.map(({ type }) => type ?? 'unknown')).sort(),
        claude_versions: unlessEmpty(all('version').sort()),
        summary: textOf(summary) ?? undefined,
        first_prompt: textOf(firstPrompt) ?? undefined,
      },
    };
  },
};

/** A turn's own message, and then one for each tool result inside it. */
function messagesOf({ type: role, message: turn }: Row): Message[] {
  if (role !== 'user' && role !== 'assistant') return [];
  if (!isRow(turn)) throw new MalformedLog('a turn has no message');
  const blocks = [turn.content ?? []].flat().map(blockOf);
  const ofType = (wanted: string): Row[] => blocks.filter(({ type }) => type === wanted);
  const [thoughts, uses] = role === 'assistant' ? [ofType('thinking'), ofType('tool_use')] : [[], []];
  const said = blocks.filter(
    (block) => block.type !== 'tool_result' && !thoughts.includes(block) && !uses.includes(block),
  );
  const own = message(role, said, {
    reasoning: thoughts.map(({ thinking, text }) => textOf(thinking) ?? text),
    calls: uses.map(({ id, name, input }) => toolCall(id, name, input)),
  });
  const results = ofType('tool_result').map(({ tool_use_id, content }) => toolResult(tool_use_id, content));
  return said.length > 0 || own.reasoning_content || own.tool_calls ? [own, ...results] : results;
}

function blockOf(block: Value): Row {
  if (!isRow(block)) return textBlock(block);
  const type = textOf(block.type);
  if ('text' in block && /^(?:(?:input_|output_)?text)?$/.test(type ?? '')) return textBlock(block.text);
  return type === null ? textBlock(block) : block;
}
