import * as z from 'zod';
import { collect, mapOrdered } from '#base';
import { encodeRecords, pagesKey, type RunFile, type RunFolder } from '#run';
import { FanmillError, type FilteredRow, StoreError, type TerminalFailure, type UnresolvedSlot } from '#schema';
import type { FilesPage, RunsPage } from './messages.ts';
import { isRunId, runPrefix } from './names.ts';
import { decodeCursor, type Page, pageOf, pageOfLines, type PageQuery } from './pages.ts';
import { readEntry, runIds } from './registry.ts';
import type { Runs } from './runs.ts';

export const LINK_SECONDS = 3_600;
const READS_AT_ONCE = 16;

export async function runsPage(runs: Runs, { limit, cursor }: PageQuery): Promise<RunsPage> {
  const ids = runIds(runs.host.store, decodeCursor(z.string().refine(isRunId), cursor));
  const { items, next_cursor } = await pageOf(ids, limit, (runId) => runId);
  const listed = await collect(mapOrdered(items, READS_AT_ONCE, (runId) => summaryOf(runs, runId)));
  return { runs: listed.flat(), next_cursor };
}

/** Empty for a run that was deleted or damaged, which must not hide the others. */
async function summaryOf(runs: Runs, runId: string): Promise<RunsPage['runs']> {
  try {
    const { run_id, status, counts, error, started_at, ended_at } = await (await runs.open(runId)).result();
    const { source } = await readEntry(runs.host.store, runId);
    return [{ run_id, status, counts, error, started_at, ended_at, source }];
  } catch (error) {
    if (error instanceof FanmillError && !(error instanceof StoreError)) return [];
    throw error;
  }
}

export async function failuresPage(
  folder: RunFolder,
  query: PageQuery & { scope: 'run' | 'invocation' },
): Promise<Page<'failures', TerminalFailure>> {
  const isWholeRun = query.scope === 'run' || (await folder.invocation()).generation === 1;
  const key = isWholeRun ? 'failures.jsonl' : await spooled(folder, 'failures', () => folder.failures('invocation'));
  const { items, next_cursor } = await pageOfLines(folder.store, key, query);
  return { failures: items as TerminalFailure[], next_cursor };
}

export async function unresolvedPage(folder: RunFolder, query: PageQuery): Promise<Page<'unresolved', UnresolvedSlot>> {
  const key = await spooled(folder, 'unresolved', () => folder.unresolved());
  const { items, next_cursor } = await pageOfLines(folder.store, key, query);
  return { unresolved: items as UnresolvedSlot[], next_cursor };
}

export async function filteredPage(folder: RunFolder, query: PageQuery): Promise<Page<'filtered', FilteredRow>> {
  const key = await spooled(folder, 'filtered', () => folder.filtered());
  const { items, next_cursor } = await pageOfLines(folder.store, key, query);
  return { filtered: items as FilteredRow[], next_cursor };
}

/** For a run that has just ended. Its steps have written its other pages. */
export async function spoolFiltered(folder: RunFolder): Promise<void> {
  await spooled(folder, 'filtered', () => folder.filtered());
}

/** The key of a file of records to page through. It is written here only if the run's end has not brought it. */
async function spooled(
  folder: RunFolder,
  name: Parameters<typeof pagesKey>[0],
  records: () => AsyncIterable<unknown>,
): Promise<string> {
  const key = pagesKey(name, (await folder.invocation()).generation);
  if ((await folder.store.stat(key)) || (await folder.result()).status === 'running') return key;
  await folder.store.putStream(key, encodeRecords(records()));
  return key;
}

export async function filesPage(runs: Runs, runId: string, query: PageQuery & { work: boolean }): Promise<FilesPage> {
  const folder = await runs.open(runId);
  const after = decodeCursor(z.string(), query.cursor);
  const files = query.work ? folder.store.list('_work/', after) : folder.files(after);
  return linked(runs, runId, await pageOf(files, query.limit, ({ key }) => key));
}

export async function partsPage(
  runs: Runs,
  runId: string,
  query: PageQuery & { stage?: string; processor?: string },
): Promise<FilesPage> {
  const folder = await runs.open(runId);
  const parts = folder.parts(query.stage, decodeCursor(z.int().min(0), query.cursor), query.processor);
  return linked(runs, runId, await pageOf(parts, query.limit, ({ next }) => next));
}

async function linked({ host }: Runs, runId: string, page: Page<'items', RunFile>): Promise<FilesPage> {
  const files = page.items.map(async ({ key, size }) => ({
    path: key,
    size,
    url: await host.links.download(`${runPrefix(runId)}/${key}`, LINK_SECONDS),
  }));
  return { files: await Promise.all(files), next_cursor: page.next_cursor };
}
