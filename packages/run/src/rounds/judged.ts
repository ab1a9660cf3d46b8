/** What attempts and selections share: a predicate judges each finished row, and the rows wait in parts for a merge. */
import { type Field, getOwn, type Row, setOwn, sum } from '#base';
import { Halt } from '#schema';
import type { Store } from '#store';
import { jsonLines } from '../records/io.ts';
import { spareKey } from '../records/layout.ts';
import { hasRowsToFill, type MarkedPart, type Marker } from '../records/marker.ts';
import { putPart } from '../records/parts.ts';
import type { Round, StageState } from '../records/state.ts';
import { readIndex } from '../records/tally.ts';
import { readWorkRows, type WorkRow } from '../records/work-row.ts';
import type { BatchTry, RoundKind, StageView } from './kind.ts';
import { newRound, partPrefix, readBatch } from './round.ts';
import { partsIn } from './slices.ts';

/** The two parts of a judged batch. */
export const ACCEPTED = 0;
export const UNRESOLVED = 1;

export function attemptsOf(stored: StageState): Round[] {
  return stored.rounds.filter(({ kind }) => kind === 'attempt');
}

export function acceptedOf(stored: StageState): number {
  return sum(attemptsOf(stored), ({ tally }) => tally.accepted);
}

export function candidatesOf(stored: StageState): number {
  return sum(attemptsOf(stored), ({ size }) => size);
}

export function newAttempt(view: StageView, start: number, attempt: number, size: number): Round {
  return newRound(view, `attempt-${start}-${attempt}`, { kind: 'attempt', start, attempt, size });
}

/** The parts of a `RoundKind` that are the same for both. */
export function judgedBy(predicate: string): Pick<RoundKind, 'name' | 'rows' | 'hasWork' | 'write' | 'publishes'> {
  return {
    name: 'attempt',
    rows: readBatch,
    hasWork: hasRowsToFill,
    async write(batch, { done, failed }) {
      const fields = done.length === 0 ? [] : (await batch.compiled()).config.fields;
      const ended = [...done.map((row) => judge(row, predicate, fields)), ...failed];
      return ended.length === 0 ? {} : writeJudged(batch, ended);
    },
    publishes: false,
  };
}

/** Gives a finished row its verdict, and keeps only the stage's own columns. */
function judge(row: WorkRow, predicate: string, fields: readonly Field[]): WorkRow {
  const value = getOwn(row.values, predicate) ?? null;
  if (typeof value !== 'boolean' && value !== null && !Number.isNaN(value)) {
    throw new Halt(
      'invalid_predicate',
      `The predicate "${predicate}" is neither true, false nor null in row ${row.position}. Text and numbers don't count: return a Boolean.`,
    );
  }
  const values: Row = {};
  for (const { name } of fields) setOwn(values, name, getOwn(row.values, name) ?? null);
  return { ...row, values, verdict: value === true ? 'accepted' : value === false ? 'rejected' : 'undecided' };
}

/** Writes the accepted rows, and the unresolved ones, together with those that earlier generations committed. */
async function writeJudged(batch: BatchTry, ended: WorkRow[]): Promise<Partial<Marker>> {
  const { store } = batch.context;
  const earlier = await Promise.all(batch.prior.parts.map(async (part) => (part ? readWorkRows(store, part) : [])));
  const byPosition = new Map([...earlier.flat(), ...ended].map((row) => [row.position, row]));
  const rows = [...byPosition.values()].sort((a, b) => a.position - b.position);
  const having = (verdict: WorkRow['verdict']): WorkRow[] =>
    rows.filter((row) => row.verdict === verdict && !row.failed);
  const write = async (name: string, some: WorkRow[]): Promise<MarkedPart | null> => {
    if (some.length === 0) return null;
    const positions = some.map(({ position }) => position);
    const [key, body] = [`${partPrefix(batch)}.${name}.jsonl`, Buffer.from(jsonLines(some))];
    // It has a spare copy, since later rounds read these very rows and a damaged part could not be made again.
    const [part] = await Promise.all([putPart(store, key, body, positions, false), store.put(spareKey(key), body)]);
    return part;
  };
  const accepted = having('accepted');
  const unresolved = rows.filter(({ verdict }) => verdict !== 'accepted');
  return {
    parts: [await write('accepted', accepted), await write('unresolved', unresolved)],
    accepted: accepted.length,
    rejected: having('rejected').length,
    undecided: having('undecided').length,
  };
}

export async function* unresolvedIn(store: Store, round: Round): AsyncGenerator<WorkRow> {
  for (const part of partsIn(await readIndex(store, round), UNRESOLVED)) yield* await readWorkRows(store, part);
}
