/** Copies what an earlier run can give into a run that is being admitted. All of it is read before any model is called. */
import { forEachParallel, getOwn, type Row, setOwn, stringifyJson } from '#base';
import {
  bucketsFor,
  type CellCosts,
  cellCostsOf,
  copyFiled,
  type Definition,
  fileRows,
  type KeyedPages,
  type Matching,
  type PastRow,
} from '#reuse';
import { allStagesOf } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { cellCountsOf } from '../ledger/reuse.ts';
import { encodeChecked, readCheckedLines } from '../records/checked.ts';
import { readBytes } from '../records/io.ts';
import { MEDIA } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import { type EarlierStage, type Manifest, readManifest, type ReuseState } from '../records/reuse.ts';
import type { State } from '../records/state.ts';
import { stageUsage } from '../records/tally.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { retrySummary } from '../rounds/summary.ts';
import { readingEarlier, type SourceRun } from './earlier.ts';
import { keysOf, matchingBetween } from './keys.ts';
import { PastStage } from './past-stage.ts';
import { definitionsAsBegun } from './recipes.ts';
import { cutOffColumns, reuseWarnings } from './warnings.ts';
import { reuseKey, type Site, storeFor, workplaceAt } from './workplace.ts';

const SAMPLE_ROWS = 100;

export type Taker = Pick<RunContext, 'store' | 'runtime' | 'job' | 'generation' | 'checkpoints'>;

export function siteOf({ store, runtime, checkpoints }: Taker): Site {
  return { store, scratch: runtime.scratch, checkpoints, uniqueName: () => uniqueName(runtime) };
}

/** `state` is the new run's, and gets the warnings. */
export async function takeEarlier(context: Taker, earlier: SourceRun, state: State): Promise<ReuseState> {
  const { store, job, runtime, generation } = context;
  const matching = matchingBetween(earlier, { job, state });
  const manifest: Manifest = { matching, images: reuseKey(generation, 'earlier', ''), stages: {} };
  const costs: Record<string, CellCosts> = {};
  for (const { name } of allStagesOf(job)) {
    const index = earlier.state.stages.findIndex((stage) => stage.name === name && stage.rounds.length > 0);
    const taking = matching && { earlier, index, name, state, matching, manifest };
    const taken = taking && (await readingEarlier(() => (index < 0 ? passOnStage : takeStage)(context, taking)));
    if (!taken) continue;
    setOwn(manifest.stages, name, taken.stage);
    setOwn(costs, name, taken.costs);
  }
  state.warnings.push(...reuseWarnings(earlier, { job, state }, manifest));
  const key = reuseKey(generation, 'matched', `manifest.${uniqueName(runtime)}.json`);
  await store.put(key, encodeChecked(manifest));
  const refreshed = allStagesOf(job).flatMap(({ name: stage, config }) =>
    config.columns.filter(({ name }) => job.refresh.includes(name)).map(({ name: column }) => ({ stage, column })),
  );
  const isSameSeed = earlier.state.random_seed === state.random_seed;
  return {
    from: earlier.store.location,
    refresh: job.refresh,
    refreshed: [...(isSameSeed ? (earlier.state.reuse?.refreshed ?? []) : []), ...refreshed],
    manifest: key,
    costs,
  };
}

interface Taking {
  earlier: SourceRun;
  /** The stage's place in the earlier run, and its name. */
  index: number;
  name: string;
  state: State;
  matching: Matching;
  manifest: Manifest;
}

interface Taken {
  stage: EarlierStage;
  costs: CellCosts;
}

/** For a stage that the earlier run never began: if that run itself reused another, takes what it copied from there. */
async function passOnStage(
  context: Taker,
  { earlier, name, state, matching, manifest }: Taking,
): Promise<Taken | null> {
  const { reuse, random_seed } = earlier.state;
  const given = reuse && (await readManifest(earlier.store, reuse));
  const stage = getOwn(given?.stages ?? {}, name);
  if (!stage || !given || stringifyJson(given.matching) !== stringifyJson(matching)) return null;
  const prefix = reuseKey(context.generation, 'earlier', `given-${Object.keys(manifest.stages).length}`);
  const site = siteOf(context);
  const source = { read: (key: string) => readCheckedLines(earlier.store, key) };
  const filed = await copyFiled(source, workplaceAt(site), stage.filed, prefix);
  if (stage.definitions.some(({ type }) => type === 'image')) {
    for await (const { key } of earlier.store.list(`${given.images}images/`)) {
      const copy = manifest.images + key.slice(given.images.length);
      await storeFor(site, copy).put(copy, await readBytes(earlier.store, key));
    }
  }
  return {
    stage: { ...stage, filed, draws: random_seed === state.random_seed ? stage.draws : null },
    costs: getOwn(reuse.costs, name) ?? {},
  };
}

async function takeStage(context: Taker, taking: Taking): Promise<Taken> {
  const { earlier, index, state, matching, manifest } = taking;
  const site = siteOf(context);
  const past = await PastStage.open(earlier, index);
  const { stored, definitions, held } = past;
  const keys = keysOf(earlier, index, matching);
  const imageColumns = definitions.filter(({ type }) => type === 'image').map(({ name }) => name);
  const pages: KeyedPages = {
    count: held.pages,
    async read(page) {
      const { given, past: rows } = await past.read(page);
      await copyImages(earlier, imagesIn(rows, imageColumns), storeFor(site, manifest.images), manifest.images);
      return (await keys(given)).map((key, at) => [key, stringifyJson(rows[at])]);
    },
  };
  const sample = await sampleOf(past);
  const rowBytes = stringifyJson(sample).length / Math.max(1, sample.length);
  const buckets = bucketsFor(Math.max(held.rows, state.stages[0]?.target ?? 0), rowBytes);
  const prefix = reuseKey(context.generation, 'earlier', String(index));
  const filed = await fileRows(workplaceAt(site), prefix, pages, buckets);
  const retry = retrySummary(viewStage(earlier.job, earlier.state, index));
  return {
    stage: {
      definitions: withCutOffDoubts(definitions, taking),
      filed,
      draws: earlier.state.random_seed === state.random_seed ? past.draws : null,
      unheld: definitions.filter(({ outputs }) => !outputs.every((name) => held.keeps(name))).map(({ name }) => name),
      processed: held.isProcessed,
      reshape: stored.reshape?.counts ?? [],
      pass_rate: retry && retry.candidates > 0 ? retry.accepted / retry.candidates : null,
    },
    costs: cellCostsOf({
      definitions,
      metered: cellCountsOf(stored),
      inherited: getOwn(earlier.state.reuse?.costs ?? {}, stored.name) ?? {},
      usage: stageUsage(stored),
      rows: retry?.candidates ?? held.rows,
      sample,
    }),
  };
}

/** A reply that was cut off before a retry raised `max_tokens` is not what the raised limit gives. */
function withCutOffDoubts(definitions: Definition[], { earlier, index, name }: Taking): Definition[] {
  const cutOff = cutOffColumns(earlier, name);
  const begun = definitionsAsBegun(earlier, index);
  return definitions.map((column, at) =>
    cutOff.includes(column.name) && begun[at]?.parts.model !== column.parts.model
      ? { ...column, doubt: 'kept cut-off replies, and changed max_tokens on the way' }
      : column,
  );
}

async function sampleOf(stage: PastStage): Promise<Row[]> {
  if (stage.held.pages === 0) return [];
  const { given, past } = await stage.read(0);
  return given.slice(0, SAMPLE_ROWS).map(({ values }, at) => ({ ...values, ...past[at]?.cells }));
}

function imagesIn(rows: PastRow[], columns: string[]): Set<string> {
  const cells = columns.flatMap((name) => rows.map((row) => getOwn(row.cells, name)));
  return new Set(cells.flatMap((cell) => (Array.isArray(cell) ? (cell as string[]) : [])));
}

/** An image is among the earlier run's own, or else among those that it copied from a run before it and never used. */
async function copyImages(earlier: SourceRun, paths: Set<string>, target: Store, prefix: string): Promise<void> {
  const { store, state } = earlier;
  await forEachParallel(paths, 16, async (path) => {
    const isOwn = !state.reuse || (await store.stat(MEDIA + path));
    const folder = isOwn ? MEDIA : (await readManifest(store, state.reuse as ReuseState)).images;
    await target.put(prefix + path, await readBytes(store, folder + path));
  });
}
