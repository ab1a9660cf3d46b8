/** How two runs differ, row by row, matched as a run that reuses another would match them. */
import { getOwn, mapOrdered, parseJson, range, stringifyJson } from '#base';
import {
  bucketsFor,
  type ComparedRow,
  type ComparedStage,
  Comparison,
  fileRows,
  MatchReader,
  matchRows,
  mediaMarksOf,
} from '#reuse';
import {
  type ChangedCell,
  type Diff,
  FanmillError,
  InvalidJobError,
  type StageDiff,
  stagesOf,
  totalUsage,
} from '#schema';
import type { Store } from '#store';
import type { RunFolder } from '../contract.ts';
import { sequenceOf } from '../job/target.ts';
import { runUsage } from '../ledger/counts.ts';
import { viewRun } from '../ledger/run-view.ts';
import { readImage } from '../records/media.ts';
import type { WorkRow } from '../records/work-row.ts';
import type { SourceRun } from '../reuse/earlier.ts';
import { keysOf, matchingBetween } from '../reuse/keys.ts';
import { keyPages } from '../reuse/match.ts';
import { definitionsIn } from '../reuse/recipes.ts';
import { reuseKey, withScratch, workplaceAt } from '../reuse/workplace.ts';
import { holdsCells } from '../rounds/altered.ts';
import { HeldRows } from '../rounds/held.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { Checkpoints } from '../rows/checkpoints.ts';

export type Change = ChangedCell & { stage: string; column: string };

export interface DiffOptions {
  signal?: AbortSignal | undefined;
  /** Is given every changed cell, in pages, and must read them all. */
  changes?: ((pages: AsyncIterable<Change[]>) => Promise<void>) | undefined;
}

export async function diffRuns(first: RunFolder, second: RunFolder, options: DiffOptions = {}): Promise<Diff> {
  const [a, b] = [await open(first.store), await open(second.store)];
  const [namesA, namesB] = [a, b].map(({ job }) => stagesOf(job).map(({ name }) => name)) as [string[], string[]];
  const pairs = namesB.flatMap((name, index): [number, number][] =>
    namesA.includes(name) ? [[namesA.indexOf(name), index]] : [],
  );
  const shared = pairs.length;
  if (namesA.at(-1) !== namesB.at(-1)) pairs.push([namesA.length - 1, namesB.length - 1]);
  const stages: StageDiff[] = [];
  await withScratch(async (scratch) => {
    async function* changes(): AsyncGenerator<Change[]> {
      for (const [inA, inB] of pairs) {
        const sides = [await sideOf(a, inA, options.signal), await sideOf(b, inB, options.signal)] as const;
        stages.push(yield* compare(...sides, scratch.child(String(stages.length))));
      }
    }
    await (options.changes ?? drain)(changes());
  });
  const { name: _, ...last } = stages.at(-1) as StageDiff;
  const isWorkflow = 'stages' in a.job || 'stages' in b.job;
  return { ...last, stages: isWorkflow ? stages.slice(0, shared) : [], usage: { a: usageOf(a), b: usageOf(b) } };
}

async function drain(pages: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of pages);
}

async function open(store: Store): Promise<SourceRun> {
  const run = await viewRun(store);
  if (run) return { ...run, store };
  throw new InvalidJobError({ path: store.location, message: 'never began its rows, so it has none to compare.' });
}

function usageOf({ state }: SourceRun): Diff['usage']['a'] {
  const { requests, total_tokens, cost_usd } = totalUsage(runUsage(state));
  return { requests, total_tokens, cost_usd: requests === 0 ? 0 : cost_usd };
}

/** One stage of one run. If it has not begun, it has no rows. */
interface Side {
  run: SourceRun;
  index: number;
  rows: number;
  pages: number;
  read(page: number): Promise<{ given: WorkRow[]; rows: ComparedRow[] }>;
}

async function sideOf(run: SourceRun, index: number, signal: AbortSignal | undefined): Promise<Side> {
  const { store, job, state } = run;
  if (index >= state.stages.length)
    return { run, index, rows: 0, pages: 0, read: async () => ({ given: [], rows: [] }) };
  const view = viewStage(job, state, index);
  const held = await HeldRows.open(store, view);
  const sequence = sequenceOf(store, { job, state, index });
  const media = [...new Set(definitionsIn(run, index).flatMap((definition) => definition.media))];
  const predicate = view.policy.gate?.settings.predicate_column;
  async function read(number: number): Promise<{ given: WorkRow[]; rows: ComparedRow[] }> {
    if (signal?.aborted) throw new FanmillError('cancelled', 'The comparison was cancelled.');
    const page = await held.page(number);
    const [given, produced] = await Promise.all([sequence.between(page.start, page.end), held.produced(page)]);
    const lost = new Set(page.marker.failures.map(({ seed_row_index }) => seed_row_index));
    if (predicate !== undefined && produced.size < given.length) {
      for (const [position, cells] of await held.cells(page)) if (getOwn(cells, predicate) !== true) lost.add(position);
    }
    const rows: ComparedRow[] = [];
    for (const { position, seed_record_id: id, values: seed } of given) {
      const isProduced = produced.has(position);
      const values = isProduced ? { ...seed, ...produced.get(position) } : {};
      const marks = media.length > 0 && { media: await mediaMarksOf(values, media, (path) => readImage(store, path)) };
      rows.push({ position, id, isProduced, isLost: !isProduced && lost.has(position), values, ...marks });
    }
    return { given, rows };
  }
  return { run, index, rows: held.rows, pages: held.pages, read };
}

async function* compare(a: Side, b: Side, scratch: Store): AsyncGenerator<Change[], StageDiff> {
  const comparison = new Comparison(columnsOf(a), columnsOf(b));
  const stage = b.run.state.outline[b.index]?.name ?? '';
  const matches = await match(a, b, scratch, (row) => comparison.add(row, null));
  for await (const { rows } of mapOrdered(range(0, b.pages), 3, (page) => b.read(page))) {
    const lines = (await matches?.at(rows.map(({ position }) => position))) ?? [];
    const changed = rows.flatMap((row, at) => comparison.add(lines[at] ? decode(lines[at]) : null, row));
    yield changed.map((cell) => ({ stage, ...cell }));
  }
  return comparison.result(stage);
}

function columnsOf({ run, index }: Side): ComparedStage {
  const tables = run.state.stages[index]?.tables.filter(holdsCells) ?? [];
  return {
    columns: tables.flatMap(({ fields }) => fields.map(({ name }) => name)),
    definitions: definitionsIn(run, index),
  };
}

function decode(line: string): ComparedRow {
  return parseJson(line) as unknown as ComparedRow;
}

/** Puts the first run's rows in the second's order. Null if no row can be in both. */
async function match(
  a: Side,
  b: Side,
  scratch: Store,
  onUnmatched: (row: ComparedRow) => void,
): Promise<MatchReader | null> {
  const matching = matchingBetween(a.run, b.run);
  if (!matching || a.rows === 0 || b.rows === 0) {
    for (const page of range(0, a.pages)) for (const row of (await a.read(page)).rows) onUnmatched(row);
    return null;
  }
  const place = workplaceAt({
    store: scratch,
    checkpoints: new Checkpoints(null, () => false),
    uniqueName: () => 'diff',
  });
  const keys = keysOf(a.run, a.index, matching);
  async function read(page: number): Promise<[number, string][]> {
    const { given, rows } = await a.read(page);
    return (await keys(given)).map((key, at) => [key, stringifyJson(rows[at])]);
  }
  const buckets = bucketsFor(Math.max(a.rows, b.rows));
  const earlier = await fileRows(place, reuseKey(0, 'earlier', 'rows'), { count: a.pages, read }, buckets);
  const matched = await matchRows(place, {
    prefix: reuseKey(0, 'matched', 'rows'),
    scratch: reuseKey(0, 'joining', 'rows'),
    earlier,
    later: keyPages(b.run, b.index, matching, b.rows),
    rows: b.rows,
    onUnmatched: (line) => onUnmatched(decode(line)),
  });
  return new MatchReader(place, matched);
}
