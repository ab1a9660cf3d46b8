import * as z from 'zod';
import { mapValues, signTest } from '#base';
import { type ColumnScore, InvalidJobError, parseWith, type Score, type ScoreRequest } from '#schema';
import type { RunHandle } from '../backend.ts';
import { readLabels } from './labels.ts';
import type { ComparedScore, Comparison, ScoreOptions } from './options.ts';

const optionsSchema = z.strictObject({
  against: z.custom<string | object[]>(
    (given) => Array.isArray(given) || (typeof given === 'string' && given !== ''),
    'must be a file or a list of rows',
  ),
  columns: z.record(z.string(), z.string()).refine((columns) => Object.keys(columns).length > 0, 'must name a column'),
  id_column: z.string().optional(),
  stage: z.string().optional(),
  read_options: z.unknown().optional(),
});

export async function score(handle: RunHandle, options: ScoreOptions): Promise<Score> {
  return handle.score(await requestFor([handle], options));
}

/** Scores two runs, and says whether they differ by more than chance. */
export async function compare(first: RunHandle, second: RunHandle, options: ScoreOptions): Promise<ComparedScore> {
  const request = await requestFor([first, second], options);
  const scores = [await first.score(request), await second.score(request)] as const;
  if (scores.some(({ repeated }) => repeated > 0)) {
    const message =
      "has several rows for one record, so its rows can't be paired with another run's. Score each run alone.";
    throw new InvalidJobError({ path: (scores[0].repeated > 0 ? first : second).location ?? 'the preview', message });
  }
  const unmatched = new Set(scores.flatMap(({ unmatched_ids }) => unmatched_ids));
  const columns = Object.fromEntries(request.columns.map((column) => [column.predicted, column]));
  const comparison = mapValues(columns, ({ predicted, labels }) => {
    const shared = request.ids.filter((id, at) => labels[at] !== null && !unmatched.has(id));
    const [one, other] = scores.map(({ columns }) => missedIn(columns[predicted] as ColumnScore));
    return compared(shared, one as Set<string>, other as Set<string>);
  });
  return { ...scores[0], second: scores[1], comparison };
}

async function requestFor(handles: RunHandle[], options: ScoreOptions): Promise<ScoreRequest> {
  parseWith(optionsSchema, options, 'options');
  const idColumns = await Promise.all(handles.map((handle) => handle.idColumn()));
  if (!idColumns.includes(null)) return readLabels(options, options.id_column ?? (idColumns[0] as string));
  throw new InvalidJobError({
    path: handles[idColumns.indexOf(null)]?.location ?? 'the preview',
    message: 'has no seed_id_column, by which labels are joined. Give the job one, or pass --id-column to create.',
  });
}

function missedIn({ disagreements, lost_rows }: ColumnScore): Set<string> {
  return new Set([...disagreements, ...lost_rows].map(({ id }) => id));
}

function compared(ids: string[], firstMissed: Set<string>, secondMissed: Set<string>): Comparison {
  const only_first_right = ids.filter((id) => !firstMissed.has(id) && secondMissed.has(id)).length;
  const only_second_right = ids.filter((id) => firstMissed.has(id) && !secondMissed.has(id)).length;
  const p_value = signTest(only_first_right, only_second_right);
  return { rows: ids.length, only_first_right, only_second_right, p_value, significant: p_value < 0.05 };
}
