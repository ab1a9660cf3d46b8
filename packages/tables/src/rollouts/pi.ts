import { isRow, type Row, type Value } from '#base';
import {
  distinct,
  jsonLines,
  MalformedLog,
  type Message,
  message,
  objectOf,
  plainContent,
  type RolloutFormat,
  textOf,
  timeSpan,
  toolCall,
  toolResult,
  unlessEmpty,
} from './trace.ts';

/** A header, then a tree of entries. The session is the branch that ends in the last one. */
export const pi: RolloutFormat = {
  isSession: (path) => path.endsWith('.jsonl'),

  read({ text }) {
    const [header = {}, ...entries] = jsonLines(text);
    const session = textOf(header.id);
    if (header.type !== 'session' || !session) throw new MalformedLog('it does not begin with a session header');
    const branch = lastBranch(entries);
    const turnOf = (entry: Row, role: string): Row | undefined =>
      entry.type === 'message' && objectOf(entry.message).role === role ? objectOf(entry.message) : undefined;
    const models = branch.map((entry) =>
      entry.type === 'model_change' ? entry.modelId : turnOf(entry, 'assistant')?.model,
    );
    const parents = entries.map(({ parentId }) => parentId).filter(Boolean);
    return {
      session,
      cwd: textOf(header.cwd),
      ...timeSpan([header, ...entries].map(({ timestamp }) => timestamp)),
      messages: branch.flatMap(messagesOf),
      meta: {
        record_count: entries.length + 1,
        entry_types: distinct(branch.map(({ type }) => textOf(type) ?? 'unknown')).sort(),
        stop_reasons: distinct(branch.map((entry) => turnOf(entry, 'assistant')?.stopReason)),
        session_version: header.version ?? undefined,
        models_used: unlessEmpty(distinct(models)),
        has_branches: new Set(parents).size < parents.length || undefined,
        bash_execution_count: branch.filter((entry) => turnOf(entry, 'bashExecution')).length || undefined,
        parent_session: textOf(header.parentSession) ?? undefined,
      },
    };
  },
};

function lastBranch(entries: Row[]): Row[] {
  const byId = new Map(entries.filter(({ id }) => id).map((entry) => [entry.id, entry]));
  const branch = new Set<Row>();
  for (let entry = entries.at(-1); entry && !branch.has(entry); entry = byId.get(entry.parentId)) branch.add(entry);
  return [...branch].reverse();
}

function messagesOf(entry: Row): Message[] {
  const turn = entry.type === 'message' ? objectOf(entry.message) : entry;
  switch (entry.type === 'message' ? `message:${textOf(turn.role)}` : entry.type) {
    case 'message:user':
      return [message('user', plainContent(turn.content))];
    case 'message:assistant':
      return [reply([turn.content ?? []].flat())];
    case 'message:toolResult':
      return [toolResult(turn.toolCallId, plainContent(turn.content))];
    case 'message:bashExecution':
      return turn.excludeFromContext ? [] : shellCommand(`bash_${textOf(entry.id) ?? 'unknown'}`, turn);
    case 'message:custom':
    case 'custom_message':
      return turn.display ? [message('system', plainContent(turn.content))] : [];
    case 'message:compactionSummary':
    case 'message:branchSummary':
    case 'compaction':
    case 'branch_summary':
      return turn.summary ? [message('system', textOf(turn.summary))] : [];
    default:
      return [];
  }
}

function reply(content: Value[]): Message {
  const blocks = content.map((block): Row => (isRow(block) ? block : { type: 'text', text: block }));
  const ofType = (wanted: string): Row[] => blocks.filter(({ type }) => type === wanted);
  const said = ofType('text').flatMap(({ text }) => textOf(text) ?? []);
  return message('assistant', said.join('\n\n'), {
    reasoning: ofType('thinking').map(({ thinking }) => thinking),
    calls: ofType('toolCall').map(({ id, name, arguments: input }) => toolCall(id, name, input)),
  });
}

/** A command that the user ran reads as a call of a `bash` tool, and its result. */
function shellCommand(id: string, { command, output, exitCode }: Row): Message[] {
  const result = [textOf(output), textOf(exitCode) && `[exit code: ${textOf(exitCode)}]`].filter(Boolean).join('\n');
  return [
    message('assistant', '', { calls: [toolCall(id, 'bash', { command: textOf(command) ?? '' })] }),
    toolResult(id, result),
  ];
}
