/** Holds a run's rows against the user's own labels, joined by the id of the record that each row came from. */
import { asText, mapValues } from '#base';
import {
  InvalidJobError,
  type Result,
  type Score,
  type ScoreRequest,
  scoreSchema,
  type Stage,
  stagesOf,
  StoreError,
} from '#schema';
import type { Store } from '#store';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import { encodeChecked, readChecked } from '../records/checked.ts';
import { unlessDamaged } from '../records/io.ts';
import { generationKey } from '../records/layout.ts';
import { StageLineage } from './lineage.ts';
import { outcomesOf } from './outcomes.ts';
import { predictionAt } from './prediction.ts';
import { ScoreSheet } from './score-sheet.ts';

/** How many of each list the saved score keeps. */
const ITEMS_SAVED = 100;

/** `stage` is the index of the stage whose output is scored. */
export async function scoreRun(
  store: Store,
  run: RunView,
  request: ScoreRequest,
  { stage, status }: { stage: number; status: Result['status'] },
): Promise<Omit<Score, 'run_id' | 'saved'>> {
  const { against, ids } = request;
  const columns = request.columns.map((column) => {
    const fields = run.state.outline[stage]?.fields ?? [];
    const prediction = predictionAt(column.predicted, fields, stagesOf(run.job).slice(0, stage + 1));
    return { ...column, prediction, sheet: new ScoreSheet(prediction) };
  });
  const rowsOf = ids.map(() => 0);
  for await (const outcome of outcomesOf(store, run, ids, stage, status)) {
    const id = ids[outcome.record] as string;
    (rowsOf[outcome.record] as number)++;
    for (const { labels, prediction, sheet } of columns) {
      const label = labels[outcome.record]?.trim();
      if (!label) continue;
      if ('row' in outcome) sheet.add(id, label, prediction.read(outcome.row));
      else sheet.addLost(label, { id, ...outcome.lost });
    }
  }
  if (rowsOf.every((rows) => rows === 0)) throw await noneMatches(store, run, request);

  const isLabelled = (record: number): boolean => columns.some(({ labels }) => labels[record]?.trim());
  const unmatched_ids = ids.filter((_, record) => rowsOf[record] === 0 && isLabelled(record));
  const scores = columns.map(({ predicted, truth, labels, sheet }) => {
    if (sheet.rows === 0)
      throw new InvalidJobError({ path: against, message: `"${truth}" is blank for each of the run's records` });
    const unlabelled = labels.filter((label, record) => !label?.trim() && rowsOf[record] !== 0).length;
    return [predicted, { truth, ...sheet.score(), unlabelled }] as const;
  });
  return {
    against,
    ...stageKey(run.job, stagesOf(run.job)[stage] as Stage),
    columns: Object.fromEntries(scores),
    unmatched_ids,
    unmatched: unmatched_ids.length,
    repeated: rowsOf.filter((rows, record) => rows > 1 && isLabelled(record)).length,
  };
}

async function noneMatches(store: Store, run: RunView, { against, ids }: ScoreRequest): Promise<InvalidJobError> {
  const own = await new StageLineage(store, run, 0).headAt(0);
  const example =
    own && ids[0] !== undefined ? ` Its first is "${ids[0]}", and the run's is "${asText(own.seed_record_id)}".` : '';
  return new InvalidJobError({ path: against, message: `none of its ids is that of a row of the run.${example}` });
}

/** A score belongs to the generation that it measured, so a resume leaves it behind. */
function scoreKey(generation: number): string {
  return generationKey(generation, 'score.json');
}

/** Keeps a score for the report, with the first of its rows. False if the store is only for reading. */
export async function saveScore(store: Store, generation: number, score: Omit<Score, 'saved'>): Promise<boolean> {
  const columns = mapValues(score.columns, (column) => ({
    ...column,
    disagreements: column.disagreements.slice(0, ITEMS_SAVED),
    lost_rows: column.lost_rows.slice(0, ITEMS_SAVED),
  }));
  const saved: Score = { ...score, columns, unmatched_ids: score.unmatched_ids.slice(0, ITEMS_SAVED), saved: true };
  try {
    return await store.put(scoreKey(generation), encodeChecked(saved));
  } catch (error) {
    if (error instanceof StoreError) return false;
    throw error;
  }
}

export async function findScore(store: Store, generation: number): Promise<Score | null> {
  return (await unlessDamaged(readChecked(store, scoreKey(generation), scoreSchema))) ?? null;
}
