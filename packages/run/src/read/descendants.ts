/** Follows a record through reshapes, where its rows multiply, and join those of other records in groups. */
import { stringifyJson } from '#base';
import type { FilteredRow } from '#schema';
import type { Store } from '#store';
import type { RunView } from '../ledger/run-view.ts';
import type { Origin } from '../records/work-row.ts';
import { StageLineage } from './lineage.ts';
import { filteredByReshape, mergedByReshape, shownFiltered } from './reshaped.ts';

/** What came of a record in one stage. */
export interface Descendants {
  /** The stage's index. */
  index: number;
  positions: number[];
  /** How many of its rows the stage's reshape removed, and the first of them. */
  removed: number;
  filtered: FilteredRow[];
}

/** For each stage from `first` on. At most `most` filtered rows are given for each. */
export async function descendantsOf(
  store: Store,
  run: RunView,
  origins: Origin[],
  first: number,
  most: number,
): Promise<Descendants[]> {
  // The origins that stand for the record: its own, and those of the groups that it has joined.
  const kin = [...origins];
  const isKin = (other: Origin): boolean => kin.some((own) => isPartOf(other, own));
  const found: Descendants[] = [];
  for (let index = first; index < run.state.stages.length; index++) {
    for await (const { into, from } of mergedByReshape(store, run, index)) {
      if (from.some(isKin)) kin.push(into);
    }
    const { positions } = await new StageLineage(store, run, index).find(isKin);
    const stage: Descendants = { index, positions, removed: 0, filtered: [] };
    for await (const note of filteredByReshape(store, run, index)) {
      if (isKin(note.origin) && ++stage.removed <= most) stage.filtered.push(shownFiltered(run, index, note));
    }
    found.push(stage);
  }
  return found;
}

function isPartOf(row: Origin, whole: Origin): boolean {
  if (whole.source_row_index !== null) return row.source_row_index === whole.source_row_index;
  if (whole.ancestor !== undefined) return row.ancestor === whole.ancestor;
  if (!whole.group_key || !row.group_key) return false;
  const follows = (whole.path ?? []).every((index, level) => row.path?.[level] === index);
  return follows && stringifyJson(row.group_key) === stringifyJson(whole.group_key);
}
