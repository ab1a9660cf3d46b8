import type { Clock, Field, Random, Row, Value } from '#base';
import type { ModelReplies, ModelRequest } from '#models';
import type { Filler } from '#scheduler';
import type { ColumnConfig, ModelConfig, Operator, RunConfig, Warning } from '#schema';
import type { Store } from '#store';
import type { Plugins } from './plugins.ts';

/** What the run gives a column while it fills one cell. */
export interface Cell {
  /** Picks the row's random values. It is the row's position, unless the run reuses another: a row keeps its draw. */
  readonly draw: number;
  /** Aborts when the run gives up on work in flight. */
  readonly signal: AbortSignal;
  /**
   * Starts this cell's random stream: a function of the run's seed, the stage, the column and the draw. Each
   * strand is an independent stream.
   */
  random(strand?: number): Random;
  /** Starts a stream that is the same at every position, so that a column's cells can agree on one shuffle. */
  sharedRandom(): Random;
  /** Calls a model, with admission, retries and budget. A reply that was journalled before is not paid for again. */
  callModel<R extends ModelRequest>(alias: string, request: R): Promise<ModelReplies[R['kind']]>;
  /** Journals other work inside a cell, such as a tool call. The key must hold all that the result depends on. */
  remember<T extends Value>(key: string, work: () => Promise<T>): Promise<T>;
  /** Counts that a reply was refused, and that the model is asked again. */
  countCorrection(): void;
  /** Counts something for the closing summary. The message is as safe as a failure's reason. */
  warn(code: string, message: string): void;
  /** Stores a generated image with the run, and returns its path there: `images/<column>/<id>.<extension>`. */
  saveImage(bytes: Uint8Array, extension: string): Promise<string>;
  /** Reads a generated image, or a seed's image that the plan copied. Null for any other path. */
  readImage(path: string): Promise<Uint8Array | null>;
}

/** A column that is ready to run. Every value that it makes is conformed to its field's type. */
export type Column = Filler<Cell> & {
  readonly config: ColumnConfig;
  /** One for each of its outputs, in their order. */
  readonly fields: readonly Field[];
  readonly modelAliases: readonly string[];
  /** Its finished cells are journalled whole, since it may not give the same result twice: plugins and validators. */
  readonly journalled: boolean;
  /** The columns whose cells may be paths of images. */
  readonly imageInputs: readonly string[];
  /** The size of the text that opens a finished row's conversation, for the profile. NaN if the row no longer shows it. */
  readonly promptBytes?: (row: Row) => number;
};

/** What a config is compiled against. */
export interface CompileContext {
  /** The start of each problem's path: `config` or `stages[1].config`. */
  path: string;
  /** The seed's columns, or the previous stage's output. Null when there is no seed. */
  seedFields: readonly Field[] | null;
  /** The seed has not been read, so a name that the config does not define is presumed to be one of its columns. */
  seedUnknown?: boolean;
  /** Templates may read `retry.attempt` and `retry.previous.<column>`. */
  retrying: boolean;
  runConfig: RunConfig;
  operator: Operator;
  plugins: Plugins;
  env: Readonly<Record<string, string | undefined>>;
  /** No model, tool server or remote validator is reached. */
  simulate: boolean;
  /** The ISO date on which the run began, so that ages and birth dates are the same after a resume. */
  today: string;
  clock: Clock;
  /** Opens a folder or `s3://` prefix that the operator named. */
  openStore(location: string): Store;
}

/** A config that has passed every check. Nothing is connected until a cell or `checkTools` needs it. */
export interface CompiledConfig {
  /** In the config's order. */
  readonly columns: Column[];
  /** The seed's, then each column's with its side effects. Dropped ones are among them. */
  readonly fields: Field[];
  /** Those that a column or profiler uses. */
  readonly models: ModelConfig[];
  readonly warnings: Warning[];
  /** Reaches each tool server in use and looks for the allowed tools. Throws a `Halt` or `Interrupted`. */
  checkTools(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** One data set that a stage writes. */
export interface OutputTable {
  /** Its folder in the stage, such as `parquet-files` or `processors-files/chat`. */
  folder: string;
  fields: Field[];
}

/** One batch of one output table. `sources` gives each row's index among the rows that went in, ascending. */
export interface OutputRows {
  rows: Row[];
  sources: number[];
}

/** A stage's processors, its `drop` flags and its output processors, with every schema known beforehand. */
export interface Pipeline {
  /** The first is `parquet-files`. */
  readonly tables: readonly OutputTable[];
  /** The index of the table that the stage's `output` selects. */
  readonly selected: number;
  /** The config's own processors may remove rows. */
  readonly filters: boolean;
  /** Globs that match no column. */
  readonly warnings: readonly Warning[];
  /** One entry per table. Rows that come in may hold further keys, which are ignored. Throws a `Halt` with `processor_failed`. */
  run(rows: Row[]): Promise<OutputRows[]>;
}
