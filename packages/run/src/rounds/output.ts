import * as z from 'zod';
import { collect, type Field, mapOrdered, type Row } from '#base';
import type { Store } from '#store';
import type { Planner } from '../context/context.ts';
import { sequenceOf } from '../job/target.ts';
import { readChecked } from '../records/checked.ts';
import { generationKey, publishedKey } from '../records/layout.ts';
import { type Part, readMarker } from '../records/marker.ts';
import { readPart } from '../records/parts.ts';
import { fromRanges } from '../records/ranges.ts';
import { batchCount, type Round, type Segment, type StageState } from '../records/state.ts';
import { indexFrom } from '../records/tally.ts';
import { originOf, originSchema } from '../records/work-row.ts';
import { type LineHead, type LinePage, type Snapshot, type SnapshotProgress, writeSnapshot } from '../rows/snapshot.ts';
import type { StageView } from './kind.ts';

export const READ_AHEAD = 3;
const CALLBACK_FOLDER = 'callback-output';

const headsSchema = z.array(originSchema.extend({ from: z.int() }));

/** A row of a stage's output, with the caller's record that it came from. */
export interface TracedRow {
  row: Row;
  origin: LineHead;
}

/** The round whose parts are the stage's tables. */
export function tableRound(stored: StageState): Round | undefined {
  return stored.rounds.find(({ kind }) => kind === 'rows' || kind === 'merge');
}

/** Changes whenever the stage's output does. */
export function outputRevision(stored: StageState): string {
  const tally = tableRound(stored)?.tally;
  return `${tally?.settled ?? 0} ${tally?.revision ?? 'rows'}`;
}

/** The callback's round, if it has seen the stage's present output. */
function callbackRound(stored: StageState): Round | undefined {
  return stored.rounds.find(({ kind, revision }) => kind === 'callback' && revision === outputRevision(stored));
}

/** Whether the stage has a callback that has yet to see its present output. */
export function isCallbackDue({ stage, stored }: StageView): boolean {
  return stage.on_success !== null && !callbackRound(stored);
}

/** Whether the stage's callback has ever run to its end. */
export function hasCalledBack({ rounds }: StageState): boolean {
  return rounds.some(({ kind }) => kind === 'callback');
}

/** One table of a round. Without a round it is empty. */
export interface Output {
  round: Round | undefined;
  table: number;
  folder: string;
  fields: Field[];
}

export function tablesOf(stored: StageState): Output[] {
  return stored.tables.map((table, index) => ({ ...table, round: tableRound(stored), table: index }));
}

/** What the stage passes on: the table that its `output` selects, or the rows that its callback last picked from that. */
export function outputOf({ state, index, stage, stored }: StageView): Output {
  if (stage.on_success === null) return tablesOf(stored)[stored.selected] as Output;
  const round = stored.rounds.find(({ kind }) => kind === 'callback');
  return { round, table: 0, folder: CALLBACK_FOLDER, fields: state.outline[index]?.fields ?? [] };
}

/** Its tables, and what its callback picked from them unless that is out of date. */
export function publishedTables(view: StageView): Output[] {
  return [...tablesOf(view.stored), ...(callbackRound(view.stored) ? [outputOf(view)] : [])];
}

export function rowsIn({ round, table }: Output): number {
  return round?.tally.table_rows[table] ?? 0;
}

export interface OutputPart {
  batch: number;
  generation: number;
  part: Part;
  /** Its name once it is published, within the stage's folder. */
  name: string;
}

export function partsOf(store: Store, output: Output): Promise<OutputPart[]> {
  return collect(partsFrom(store, output, 0));
}

export async function* partsFrom(store: Store, output: Output, from: number): AsyncGenerator<OutputPart> {
  const { round, table, folder } = output;
  if (!round) return;
  for await (const { batch, generation, parts } of indexFrom(store, round, from)) {
    const part = parts[table];
    if (part) yield { batch, generation, part, name: publishedKey(folder, batch, batchCount(round)) };
  }
}

/** The position in the stage of each row of a part. */
export async function positionsIn(store: Store, { round, table }: Output, one: OutputPart): Promise<number[]> {
  const { kind, id } = round as Round;
  if (kind === 'callback') return (await pickedHeads(store, one.part)).map(({ from }) => from);
  return fromRanges((await readMarker(store, id, one.batch, one.generation)).parts[table]?.positions ?? []);
}

function pickedHeads(store: Store, { key }: Part): Promise<LineHead[]> {
  return readChecked(store, `${key}.origins`, headsSchema);
}

/** The least and the greatest of those. Only a callback's rows may be out of order. */
export async function spanIn(store: Store, output: Output, one: OutputPart): Promise<[number, number]> {
  if (output.round?.kind !== 'callback') return one.part.span;
  const positions = (await positionsIn(store, output, one)).sort((a, b) => a - b);
  return [positions[0] as number, positions.at(-1) as number];
}

/** Reads a stage's output from a batch on, and finds each row's origin through the stage's own input. */
export async function* traceOutput(
  store: Store,
  view: StageView,
  { output = outputOf(view), fromBatch = 0 } = {},
): AsyncGenerator<{ batch: number; rows: TracedRow[] }> {
  const sequence = sequenceOf(store, view);
  const originsOf = async (one: OutputPart): Promise<LineHead[]> => {
    if (output.round?.kind === 'callback') return pickedHeads(store, one.part);
    const rows = await sequence.at(await positionsIn(store, output, one));
    return rows.map((row) => ({ from: row.position, ...originOf(row) }));
  };
  const parts = (await partsOf(store, output)).filter(({ batch }) => batch >= fromBatch);
  yield* mapOrdered(parts, READ_AHEAD, async (one) => {
    const [rows, origins] = await Promise.all([readPart(store, one.part.key, one.part, output.fields), originsOf(one)]);
    return { batch: one.batch, rows: rows.map((row, at) => ({ row, origin: origins[at] as LineHead })) };
  });
}

/** Writes the snapshot that the stage after this one reads, across deadlines. */
export async function writeNextInput(
  { store, generation, checkpoints }: Planner,
  { index }: StageView,
  read: (from: number | undefined) => AsyncIterable<LinePage<number>>,
): Promise<Segment> {
  const name = `input-${index + 1}`;
  const { segment } = await checkpoints.run<SnapshotProgress<number>, Snapshot>(name, (resumption) =>
    writeSnapshot({ store, prefix: generationKey(generation, name), read, ...resumption }),
  );
  return segment;
}
