import type { Store } from '#store';
import { stageFolder } from '../job/paths.ts';
import { viewRun, viewStages } from '../ledger/run-view.ts';
import { partsFrom, tablesOf } from '../rounds/output.ts';

/** The committed parts whose public files are up to date, and so hold the same bytes. */
export async function* publishedCopies(store: Store): AsyncGenerator<{ part: string; published: string }> {
  const run = await viewRun(store);
  for (const { index, stored } of run ? viewStages(run) : []) {
    if (!run || stored.published_by !== run.state.generation) continue;
    for (const table of tablesOf(stored)) {
      for await (const { part, name } of partsFrom(store, table, 0)) {
        yield { part: part.key, published: stageFolder(run.job, index) + name };
      }
    }
  }
}
