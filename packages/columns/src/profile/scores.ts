import { getOwn, isRow, type Value } from '#base';
import { hashNumber } from './hash.ts';
import { mergeFrequencies, type Frequencies, frequenciesOf } from './frequencies.ts';

const LONGEST_REASONING = 400;
/** The sample is full as long as about one position in this many became a row. */
const SPARSEST = 16;

export type Sample = { rank: number; score: string; reasoning: string };

/** One score of a judge column. Its samples are the `sample_size` rows whose positions hash lowest. */
export type ScoreSketch = { name: string; tally: Frequencies; sample_size: number; samples: Sample[] };

function lowest(samples: Sample[], size: number): Sample[] {
  return samples.sort((a, b) => a.rank - b.rank).slice(0, size);
}

/**
 * A row's rank must beat most of those before it to be in the final sample. Leaving out the rest means that late
 * batches, which are nearly all of them, carry no text.
 */
function mayBeSampled(rank: number, position: number, size: number): boolean {
  return (rank / 2 ** 32) * (position + 1) < SPARSEST * size;
}

export function sketchScore(
  name: string,
  cells: readonly Value[],
  positions: readonly number[],
  sampleSize: number,
): ScoreSketch {
  const scores: string[] = [];
  const samples: Sample[] = [];
  cells.forEach((cell, index) => {
    const verdict = isRow(cell) ? getOwn(cell, name) : null;
    if (!isRow(verdict) || (typeof verdict.score !== 'string' && typeof verdict.score !== 'number')) return;
    const { reasoning } = verdict;
    const score = String(verdict.score);
    scores.push(score);
    const position = positions[index] as number;
    const rank = hashNumber(position) >>> 0;
    if (typeof reasoning === 'string' && mayBeSampled(rank, position, sampleSize)) {
      samples.push({ rank, score, reasoning: shortened(reasoning) });
    }
  });
  return { name, tally: frequenciesOf(scores), sample_size: sampleSize, samples: lowest(samples, sampleSize) };
}

function shortened(text: string): string {
  return text.length <= LONGEST_REASONING
    ? text
    : `${text.slice(0, LONGEST_REASONING).replace(/[\ud800-\udbff]$/, '')}…`;
}

export function mergeScores(a: ScoreSketch, b: ScoreSketch | undefined): ScoreSketch {
  if (!b) return a;
  return {
    ...a,
    tally: mergeFrequencies(a.tally, b.tally),
    samples: lowest([...a.samples, ...b.samples], a.sample_size),
  };
}
