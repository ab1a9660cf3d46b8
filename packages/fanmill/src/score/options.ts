import type { ReadOptions, Score } from '#schema';

export interface ScoreOptions {
  /** The labels: a file, read as a seed is, or the rows themselves. */
  against: string | object[];
  /** For each of the run's columns, or paths into a struct, the column that holds its labels. */
  columns: Record<string, string>;
  /** The labels' column of ids. By default, the one named like the run's `seed_id_column`. */
  id_column?: string | undefined;
  /** By default, the last. */
  stage?: string | undefined;
  read_options?: ReadOptions | undefined;
}

/** Two runs on the rows that both have. A lost row is not right. */
export interface Comparison {
  rows: number;
  only_first_right: number;
  only_second_right: number;
  /** Of an exact two-sided sign test on those two. */
  p_value: number;
  /** Whether it is below 0.05. */
  significant: boolean;
}

/** The first run's score, with the second's beside it. */
export interface ComparedScore extends Score {
  second: Score;
  comparison: Record<string, Comparison>;
}
