/** The rows that were removed on purpose. */
import type { FilteredRow } from '#schema';
import type { Store } from '#store';
import { stageKey } from '../job/paths.ts';
import { stageCounts } from '../ledger/counts.ts';
import { type RunView, viewStages } from '../ledger/run-view.ts';
import { plainOrigin } from '../records/work-row.ts';
import { type Output, tablesOf } from '../rounds/output.ts';
import { outputFinder } from '../rounds/output-finder.ts';
import { fatesOf } from './fates.ts';
import { filteredByReshape, shownFiltered } from './reshaped.ts';

/** For each stage, those that its reshape removed and then those that its ledger counts. */
export async function* filteredOf(store: Store, run: RunView): AsyncGenerator<FilteredRow> {
  for (const view of viewStages(run)) {
    const { index, stage, stored, policy } = view;
    for await (const note of filteredByReshape(store, run, index)) yield shownFiltered(run, index, note);
    if (stageCounts(view).filtered === 0) continue;
    const givenToCallback =
      stage.on_success && (await outputFinder(store, tablesOf(stored)[stored.selected] as Output));
    const otherwise = policy.scope(stored).surplus > 0 ? 'surplus' : 'processor';
    for await (const { row, state } of fatesOf(store, run, index)) {
      if (state !== 'filtered') continue;
      const cause = givenToCallback && (await givenToCallback(row.position)) ? 'callback' : otherwise;
      yield { ...stageKey(run.job, stage), ...plainOrigin(row), cause };
    }
  }
}
