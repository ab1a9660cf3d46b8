import type { PlainRow, PlainValue } from '#base';
import { MISSING } from './numbers.ts';
import type { ScoreSketch } from './scores.ts';
import { describeFrequencies, histogramOf } from './frequencies.ts';

/** One judge column, in the shape of Data Designer's judge score profiler. */
export function judgeProfile(column: string, scores: readonly ScoreSketch[], summaries: PlainRow): PlainRow {
  const byScore = (describe: (score: ScoreSketch) => PlainValue): PlainRow =>
    Object.fromEntries(scores.map((score) => [score.name, describe(score)]));
  return {
    column_name: column,
    summaries,
    score_distributions: {
      distribution_types: byScore(({ tally }) => (tally?.length ? 'categorical' : 'unknown')),
      distributions: byScore(({ tally }) => describeFrequencies(tally) ?? MISSING),
      histograms: byScore(({ tally }) => (tally ? histogramOf(tally) : MISSING)),
    },
  };
}
