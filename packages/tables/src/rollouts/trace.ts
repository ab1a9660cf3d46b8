/** One session of a coding agent, in the chat form that Data Designer gives it whichever agent logged it. */
import * as z from 'zod';
import { getOwn, isRow, parseJson, type Row, stringifyJson, type Value } from '#base';
import { pythonText } from '#template';

export type Message = {
  role: string;
  content: Row[];
  reasoning_content?: string;
  tool_calls?: Row[];
  tool_call_id?: string;
};

export interface Trace {
  session: string;
  messages: Message[];
  /** Members that are undefined are left out. */
  meta: Record<string, Value | undefined>;
  started_at: string | null;
  ended_at: string | null;
  agent_id?: string | null;
  is_sidechain?: boolean;
  cwd?: string | null;
  project_path?: string | null;
  git_branch?: string | null;
}

export interface LogFile {
  text: string;
  /** Without its folders. */
  name: string;
  /** What the folder's index files say of each session, by its id. */
  index: ReadonlyMap<string, Row>;
}

export interface RolloutFormat {
  /** Whether the file at this path in the folder is a session. */
  isSession(path: string): boolean;
  /** Files of this name describe the sessions beside them. */
  index?: { name: string; entries(document: Row): [session: string, entry: Row][] };
  /** Throws a `MalformedLog` or a `ZodError` for a file that is no session of this format. */
  read(file: LogFile): Trace;
}

/** Its message never quotes the log. */
export class MalformedLog extends Error {}

export const anyValue = z.custom<Value>().optional();
export const anyObject = z.custom<Row>(isRow, 'expected an object');
export const identifier = z.string().min(1);

const ROLES = ['user', 'assistant', 'system', 'tool'];

export function jsonObject(text: string, what = 'it'): Row {
  try {
    return anyObject.parse(parseJson(text));
  } catch {
    throw new MalformedLog(`${what} is not a JSON object`);
  }
}

export function jsonLines(text: string): Row[] {
  const records = text.split('\n').flatMap((line, at) => (line.trim() ? [jsonObject(line, `line ${at + 1}`)] : []));
  if (records.length === 0) throw new MalformedLog('it is empty');
  return records;
}

export function stemOf(name: string): string {
  return name.replace(/\.\w+$/, '');
}

/** Any value as text. Null for none, and for empty text. */
export function textOf(value: Value | undefined): string | null {
  return value === null || value === undefined || value === ''
    ? null
    : typeof value === 'string'
      ? value
      : pythonText(value);
}

export function objectOf(value: Value | undefined): Row {
  return isRow(value) ? value : {};
}

export function objectsIn(value: Value | undefined): Row[] {
  return Array.isArray(value) ? value.filter(isRow) : [];
}

/** The texts among these values, each once, in the order of their first appearance. */
export function distinct(values: (Value | undefined)[]): string[] {
  return [...new Set(values.map(textOf).filter((text) => text !== null))];
}

/** Undefined for an empty list or object, so that it is left out. */
export function unlessEmpty<T extends Value[] | Row>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

/** Those of an object's members that hold something, as text. */
export function textsOf(object: Row, ...keys: string[]): Trace['meta'] {
  return Object.fromEntries(keys.map((key) => [key, textOf(object[key]) ?? undefined]));
}

export function textBlock(value: Value | undefined): Row {
  return { type: 'text', text: textOf(value) ?? '' };
}

export function message(
  role: Value | undefined,
  content: Value | undefined,
  { reasoning = [], calls = [] }: { reasoning?: (Value | undefined)[]; calls?: Row[] } = {},
): Message {
  const named = role === 'developer' ? 'system' : ROLES.find((known) => known === role);
  if (!named) throw new MalformedLog('a message has an unknown role');
  const blockOf = (block: Value): Row =>
    isRow(block) && 'type' in block ? block : textBlock(isRow(block) && 'text' in block ? block.text : block);
  const blocks = Array.isArray(content) ? content.map(blockOf) : (content ?? null) === null ? [] : [textBlock(content)];
  const reasoning_content = reasoning.map(textOf).filter(Boolean).join('\n\n');
  return {
    role: named,
    content: blocks,
    ...(reasoning_content && { reasoning_content }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

export function toolResult(id: Value | undefined, content: Value | undefined): Message {
  return { ...message('tool', content), tool_call_id: required(id, "a tool's result names no call") };
}

export function toolCall(id: Value | undefined, name: Value | undefined, input: Value | undefined): Row {
  const called = { name: required(name, 'a tool call has no name'), arguments: jsonText(input) };
  return { id: required(id, 'a tool call has no id'), type: 'function', function: called };
}

function required(value: Value | undefined, fault: string): string {
  if (typeof value === 'string' && value !== '') return value;
  throw new MalformedLog(fault);
}

/** Content that is neither text nor a list of blocks becomes JSON text. */
export function plainContent(content: Value | undefined): Value {
  return Array.isArray(content) ? content : jsonText(content ?? '');
}

/** Text as it is, and any other value as Python's `json.dumps` writes it with sorted keys. */
export function jsonText(value: Value | undefined): string {
  const write = (item: Value): string => {
    if (Array.isArray(item)) return `[${item.map(write).join(', ')}]`;
    if (typeof item === 'number') return pythonText(item);
    if (!isRow(item)) return stringifyJson(item);
    const members = Object.keys(item)
      .sort()
      .map((key) => `${write(key)}: ${write(getOwn(item, key) ?? null)}`);
    return `{${members.join(', ')}}`;
  };
  const escape = (letter: string): string => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return typeof value === 'string' ? value : write(value ?? {}).replace(/[^ -~]/g, escape);
}

/** The earliest and latest of some ISO times, as they were written. One without a zone is in UTC. */
export function timeSpan(values: (Value | undefined)[]): Pick<Trace, 'started_at' | 'ended_at'> {
  const times = distinct(values)
    .filter((text) => /^\d{4}-\d\d-\d\d/.test(text))
    .map((text) => ({ text, at: Date.parse(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text) }))
    .filter(({ at }) => !Number.isNaN(at))
    .sort((a, b) => a.at - b.at);
  return { started_at: times[0]?.text ?? null, ended_at: times.at(-1)?.text ?? null };
}
