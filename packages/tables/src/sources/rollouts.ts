import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import * as z from 'zod';
import { BOOL, counted, type Field, INT, JSON_TEXT, mapOrdered, type PlainValue, type Row, STRING, sum } from '#base';
import { LIMITS, type SeedSource } from '#schema';
import type { StoredObject } from '#store';
import { bytesOf } from '../byte-source.ts';
import { isTooDeep, isTooLarge, mebibytes } from '../cells.ts';
import { badSeed } from '../format.ts';
import { profileOf } from '../profile.ts';
import { atif } from '../rollouts/atif.ts';
import { claudeCode } from '../rollouts/claude-code.ts';
import { codex } from '../rollouts/codex.ts';
import { hermes } from '../rollouts/hermes.ts';
import { pi } from '../rollouts/pi.ts';
import { jsonObject, MalformedLog, type RolloutFormat, type Trace } from '../rollouts/trace.ts';
import type { SeedOptions, Table } from '../table.ts';
import { numberedPages } from '../values.ts';
import { findDirectory } from './directory.ts';
import type { FoundFiles } from './files.ts';
import { type Folder, fileIn, listFiles, placeOf, readBeside } from './folder.ts';

type Source = Extract<SeedSource, { seed_type: 'agent_rollout' }>;

const FORMATS: Record<Source['format'], RolloutFormat> = {
  atif,
  claude_code: claudeCode,
  codex,
  hermes_agent: hermes,
  pi_coding_agent: pi,
};
const LARGEST_LOG_BYTES = 8 * LIMITS.cellBytes;
const NAMED_IN_NOTE = 5;

const typed = (type: Field['type'], ...names: string[]): Field[] => names.map((name) => ({ name, type }));
const FIELDS = [
  ...typed(STRING, 'trace_id', 'source_kind', 'source_path', 'root_session_id', 'agent_id'),
  ...typed(BOOL, 'is_sidechain'),
  ...typed(STRING, 'cwd', 'project_path', 'git_branch', 'started_at', 'ended_at'),
  ...typed(JSON_TEXT, 'messages', 'source_meta'),
  ...typed(INT, 'message_count', 'tool_call_count'),
  ...typed(STRING, 'final_assistant_message'),
];

interface Survey {
  next: number;
  /** The files that are no sound session, each with why. */
  skipped: [key: string, why: string][];
}

/** The sessions, and the index files that describe them. */
export async function findRollouts(
  source: Source,
  options: Pick<SeedOptions, 'path' | 'openStore'>,
): Promise<FoundFiles & { indexes: StoredObject[] }> {
  const format = FORMATS[source.format];
  const { folder, files } = await findDirectory(source, options);
  const isIndex = (key: string): boolean => posix.basename(key) === format.index?.name;
  const indexes = format.index ? await listFiles(folder, '', source.recursive ? Infinity : 1, isIndex) : [];
  const sessions = files.filter(({ key }) => format.isSession(key));
  if (sessions.length > 0) return { folder, files: sessions, indexes };
  throw badSeed(
    `${options.path}.path`,
    `No file in ${folder.location} is named as ${source.format} names its sessions. Check the format.`,
  );
}

/** One row for each session that a coding agent logged. A malformed one is left out, with a note. */
export async function rolloutTable(source: Source, options: SeedOptions): Promise<Table> {
  const format = FORMATS[source.format];
  const { folder, files, indexes } = await findRollouts(source, options);
  const index = new Map<string, Row>();
  const notes: string[] = [];
  for (const file of indexes) {
    const entries = await orFault(async () => format.index?.entries(jsonObject(await textIn(folder, file))) ?? []);
    if (typeof entries === 'string') notes.push(`${placeOf(folder, file.key)} is not read, since ${entries}.`);
    else for (const [session, entry] of entries) index.set(session, entry);
  }
  const read = (file: StoredObject): Promise<Row | string> =>
    orFault(async () => {
      const trace = format.read({ text: await textIn(folder, file), name: posix.basename(file.key), index });
      return rowOf(trace, source.format, placeOf(folder, file.key));
    });

  return {
    name: folder.location,
    async inspect({ checkpoint, shouldPause } = {}) {
      const survey = structuredClone(checkpoint ?? { next: 0, skipped: [] }) as unknown as Survey;
      for (const file of files.slice(survey.next)) {
        const row = await read(file);
        if (typeof row === 'string') survey.skipped.push([file.key, row]);
        survey.next++;
        if (shouldPause?.()) return { done: false, checkpoint: survey as unknown as PlainValue };
      }
      const { skipped } = survey;
      const named = skipped
        .slice(0, NAMED_IN_NOTE)
        .map(([key, why]) => `${key} (${why})`)
        .join(', ');
      const leftOut = `${counted(skipped.length, 'file')} in ${folder.location} can't be read as ${source.format}: ${named}${skipped.length > NAMED_IN_NOTE ? ', …' : ''}.`;
      if (skipped.length === files.length) throw badSeed(`${options.path}.path`, leftOut);
      const remarks = {
        notes: [...(skipped.length > 0 ? [`${leftOut} They give no rows.`] : []), ...notes.slice(0, NAMED_IN_NOTE)],
      };
      return profileOf(
        FIELDS,
        files.length - skipped.length,
        remarks,
        skipped.map(([key]) => key),
      );
    },
    async *read({ layout }, cursor) {
      const skipped = new Set(layout as string[]);
      const first = Number(cursor ?? 0);
      const rows = mapOrdered(files.filter(({ key }) => !skipped.has(key)).slice(first), 1, async (file) => {
        const row = await read(file);
        if (typeof row !== 'string') return row;
        throw badSeed(placeOf(folder, file.key), 'The file changed while it was being read. Start the run again.');
      });
      yield* numberedPages(rows, first);
    },
    readBeside: (path) => readBeside(folder, path),
  };
}

async function textIn(folder: Folder, file: StoredObject): Promise<string> {
  if (file.size > LARGEST_LOG_BYTES) throw new MalformedLog(`it is over ${mebibytes(LARGEST_LOG_BYTES)}`);
  const bytes = await bytesOf(fileIn(folder, file));
  if (!isUtf8(bytes)) throw new MalformedLog('it is not UTF-8');
  return new TextDecoder().decode(bytes);
}

/** The result, or else why the file is malformed. */
async function orFault<T>(read: () => Promise<T>): Promise<T | string> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof MalformedLog) return error.message;
    if (error instanceof z.ZodError) return `${error.issues[0]?.path.join('.')} is missing or malformed`;
    if (error instanceof RangeError) return 'it is nested too deeply';
    throw error;
  }
}

function rowOf(
  { session, messages, meta, agent_id = null, cwd = null, ...trace }: Trace,
  kind: string,
  path: string,
): Row {
  const source_meta = Object.fromEntries(Object.entries(meta).filter(([, value]) => value !== undefined)) as Row;
  if (isTooDeep([messages, source_meta], LIMITS.nesting + 1)) throw new MalformedLog('it is nested too deeply');
  if (isTooLarge(messages)) throw new MalformedLog(`its messages are over ${mebibytes(LIMITS.cellBytes)}`);
  const replies = messages
    .filter(({ role }) => role === 'assistant')
    .map(({ content }) => content.flatMap(({ text }) => (typeof text === 'string' && text ? text : [])).join('\n\n'));
  return {
    trace_id: agent_id ? `${session}:${agent_id}` : session,
    source_kind: kind,
    source_path: path,
    root_session_id: session,
    agent_id,
    is_sidechain: trace.is_sidechain ?? false,
    cwd,
    project_path: trace.project_path ?? cwd,
    git_branch: trace.git_branch ?? null,
    started_at: trace.started_at,
    ended_at: trace.ended_at,
    messages,
    source_meta,
    message_count: messages.length,
    tool_call_count: sum(messages, ({ tool_calls = [] }) => tool_calls.length),
    final_assistant_message: replies.findLast(Boolean) ?? null,
  };
}
