import { type Field, type PlainRow, toPlain } from '#base';
import {
  type ExplainTarget,
  type Explanation,
  type FilteredRow,
  InvalidJobError,
  type Result,
  type Score,
  type TerminalFailure,
  type UnresolvedSlot,
} from '#schema';
import type { EndedRun, RunHandle } from '../backend.ts';
import { exportToFile } from '../exporting/export.ts';
import type { Exported, ExportOptions } from '../exporting/options.ts';
import { queryFor } from './explain.ts';
import { type Listing, listing } from '../listing.ts';
import type { Environment } from '../options.ts';
import type { Projection } from '../projection.ts';
import type { Pushed, PushOptions } from '../push/options.ts';
import type { ComparedScore, ScoreOptions } from '../score/options.ts';

export interface Profile {
  column_statistics: PlainRow[];
  /** The distributions of judges' scores, where the config has profilers. */
  column_profiles: PlainRow[];
}

/** A run's data set and its result. Nothing here calls a model. */
export interface Run {
  /** As it stood when the run ended, or was opened. */
  readonly result: Result;
  /** The run folder or URL, which `open` and `resume` take. Null for a preview. */
  readonly location: string | null;
  /** The data set in order, or one stage's output. An integer past 2^53 is a `bigint`. */
  rows: (stage?: string) => Listing<PlainRow>;
  fields: (stage?: string) => Promise<Field[]>;
  /** Every row of the whole run that failed for good, whether or not capture was on. */
  failures: () => Listing<TerminalFailure>;
  /** The slots that `retry_until` or `record_selection` left unresolved, each with its last attempt. */
  unresolved: () => Listing<UnresolvedSlot>;
  /** The rows that were removed on purpose, each with its cause, and for a duplicate the row that stays. */
  filtered: () => Listing<FilteredRow>;
  /** What became of one record, by its id or its row. For a lost row it holds the prompt, the replies and the errors. */
  explain: (target: ExplainTarget) => Promise<Explanation>;
  /** Measures the rows against your own labels. A run that has ended keeps the score for its report. */
  score: (options: ScoreOptions) => Promise<Score>;
  /** Scores this run and another by the same labels, and says whether they differ by more than chance. */
  compareScores: (other: Run, options: ScoreOptions) => Promise<ComparedScore>;
  /** Null until the run, or the stage, has ended. */
  profile: (stage?: string) => Promise<Profile | null>;
  /** Writes the data set as one JSON Lines, CSV, Parquet or Excel file, on disk or under `s3://`. */
  export: (file: string, options?: ExportOptions) => Promise<Exported>;
  /** The run as it now stands, as one self-contained HTML page. With `file`, it is written there too. */
  report: (file?: string) => Promise<string>;
  /** Uploads a finished run's data set and a card to the Hugging Face Hub, as the repository `owner/name`. */
  push: (repo: string, options?: PushOptions) => Promise<Pushed>;
  /** Asks a run that is still going to stop. False if it has already ended. */
  cancel: () => Promise<boolean>;
}

export interface Preview extends Run {
  readonly records: PlainRow[];
  /** What the full run would take. Null when its size is unknown. */
  readonly projection: Projection | null;
}

/** Keyed by a run's `score` function, which survives `{...run}`, as the object itself does not. */
const HANDLES = new WeakMap<Run['score'], RunHandle>();

export function runOf({ result, handle }: EndedRun, env?: Environment): Run {
  const score: Run['score'] = async (options) => (await import('../score/index.ts')).score(handle, options);
  HANDLES.set(score, handle);
  return {
    result,
    location: handle.location,
    rows: (stage) => listing(() => plainRows(handle, stage)),
    fields: (stage) => handle.fields(stage),
    failures: () => listing(() => handle.failures('run')),
    unresolved: () => listing(() => handle.unresolved()),
    filtered: () => listing(() => handle.filtered()),
    explain: async (target) => handle.explain(queryFor(target)),
    score,
    async compareScores(other, options) {
      const second = HANDLES.get(other?.score);
      if (!second) throw new InvalidJobError({ path: 'other', message: 'must be a run, as `open` gives it' });
      return (await import('../score/index.ts')).compare(handle, second, options);
    },
    async profile(stage) {
      const metadata = await handle.metadata(stage);
      if (!metadata) return null;
      const { column_statistics, column_profiles } = metadata as Partial<Profile>;
      return { column_statistics: column_statistics ?? [], column_profiles: column_profiles ?? [] };
    },
    export: (file, options = {}) => exportToFile(handle, file, options),
    report: async (file) => (await import('../report/index.ts')).report(handle, file),
    push: async (repo, options = {}) => (await import('../push/index.ts')).push(handle, repo, options, env),
    cancel: () => handle.cancel(),
  };
}

async function* plainRows(handle: RunHandle, stage: string | undefined): AsyncGenerator<PlainRow> {
  for await (const page of handle.rows(stage)) {
    for (const row of page) yield toPlain(row);
  }
}
