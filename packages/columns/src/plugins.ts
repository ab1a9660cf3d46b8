import type { Field, PlainRow, PlainValue } from '#base';
import type { ContentPart, Message } from '#models';
import type { ModelConfig } from '#schema';

/** The type of a plugin's column: a name, `[item]` for a list, or an object for a struct. `json` holds anything. */
export type TypeSpec =
  'string' | 'int' | 'float' | 'bool' | 'json' | readonly [TypeSpec] | { readonly [field: string]: TypeSpec };

export interface ConverseOptions {
  system_prompt?: string;
  /** Images, audio or video, which go before the prompt. */
  media?: ContentPart[];
  /** One of the plugin's `tool_aliases`. */
  tool_alias?: string;
  /** Judges a reply: null accepts it, and text tells the model what to mend. */
  check?(reply: string): string | null | Promise<string | null>;
  /** Further tries for a reply that `check` refuses. By default those of `run_config`. */
  max_correction_steps?: number;
  max_conversation_restarts?: number;
}

/** Every call is admitted, retried, counted and journalled like any other. */
export interface PluginModel {
  readonly config: ModelConfig;
  /** Asks a chat model for text. */
  generate(prompt: string, options?: ConverseOptions): Promise<string>;
  /** As `generate`, with the whole conversation too. */
  converse(prompt: string, options?: ConverseOptions): Promise<{ text: string; messages: Message[] }>;
  /** Asks an embedding model for a vector for each text. */
  embed(texts: string[]): Promise<number[][]>;
  /** Asks an image model for images, as base64. */
  generateImages(prompt: string, media?: ContentPart[]): Promise<string[]>;
}

export interface PluginContext {
  /** The config's `generator_params` or `processor_params`. */
  params: PlainRow;
}

export interface RowContext {
  /** The seed's columns. A date, a decimal or bytes comes as text, and only its type says so. */
  seed_fields: readonly Field[];
  signal: AbortSignal;
}

export interface ColumnContext extends PluginContext, RowContext {
  /** By alias, for those in `model_aliases`. */
  models: Record<string, PluginModel>;
}

interface ColumnDeclaration {
  type: TypeSpec;
  /** The columns that it reads. Its rows hold these and the seed's. */
  required_columns?: readonly string[];
  /** With side effects, it returns an object that holds its own column, under the config's name, and each of these. */
  side_effect_columns?: Readonly<Record<string, TypeSpec>>;
  model_aliases?: readonly string[];
  /** Lets a later run reuse its cells while this stays the same. Change it whenever they would come out otherwise. */
  version?: string | number;
  /** The tool configs that its models may be offered. */
  tool_aliases?: readonly string[];
  /** Its rows also hold the samplers, and all that `required_columns` wait for in turn. */
  sees_upstream?: boolean;
}

type Made = PlainValue | undefined;

export interface CellColumnPlugin extends ColumnDeclaration {
  cell(row: PlainRow, context: ColumnContext & { name: string }): Made | Promise<Made>;
}

export interface BatchColumnPlugin extends ColumnDeclaration {
  /** Gets every living row of a batch, and returns one result for each, in order. */
  batch(rows: PlainRow[], context: ColumnContext & { name: string }): Made[] | Promise<Made[]>;
}

export type ColumnPlugin = CellColumnPlugin | BatchColumnPlugin;

/** The values that a column of a declared type may hold. */
export type ValueOfSpec<Spec> =
  | null
  | (Spec extends keyof ScalarValues
      ? ScalarValues[Spec]
      : Spec extends readonly [infer Item]
        ? ValueOfSpec<Item>[]
        : { -readonly [Name in keyof Spec]?: ValueOfSpec<Spec[Name]> });

interface ScalarValues {
  string: string;
  int: number | bigint;
  float: number;
  bool: boolean;
  json: PlainValue;
}

type SideEffectSpecs = Readonly<Record<string, TypeSpec>>;

/** Its own column is keyed by a name that only the config knows, so beside side effects it can't be typed. */
type ResultOf<Spec, Effects> = [keyof Effects] extends [never]
  ? ValueOfSpec<Spec> | undefined
  : PlainRow & { -readonly [Name in keyof Effects]: ValueOfSpec<Effects[Name]> };

type Fill<Input, Result> = (input: Input, context: ColumnContext & { name: string }) => Result | Promise<Result>;

/** A column plugin whose function is checked against the types that it declares. */
export type TypedColumnPlugin<Spec extends TypeSpec, Effects extends SideEffectSpecs> = ColumnDeclaration & {
  type: Spec;
  side_effect_columns?: Effects;
} & (
    | { cell: Fill<PlainRow, NoInfer<ResultOf<Spec, Effects>>>; batch?: never }
    | { batch: Fill<PlainRow[], NoInfer<ResultOf<Spec, Effects>>[]>; cell?: never }
  );

/** Returns the plugin as it is. It is there for the compiler, which then holds the result to the declared `type`. */
export function defineColumn<const Spec extends TypeSpec, const Effects extends SideEffectSpecs = Record<never, never>>(
  definition: TypedColumnPlugin<Spec, Effects>,
): ColumnPlugin {
  return definition as ColumnPlugin;
}

export type Verdict = { is_valid: boolean | null } & PlainRow;

/** A `local_callable` validator: one verdict for each record of target columns, in order. */
export interface ValidatorPlugin {
  (records: PlainRow[], context: RowContext): Verdict[] | Promise<Verdict[]>;
  /** As a column plugin's. */
  version?: string | number;
}

/** How a processor or callback changes the columns. The plan fixes the schema from this. */
export interface ColumnChanges {
  adds?: Readonly<Record<string, TypeSpec>>;
  removes?: readonly string[];
}

export interface ProcessorPlugin extends ColumnChanges {
  /** Gets one batch. It returns the rows to keep, in order: the same objects, or copies made with `{...row}`. */
  process(rows: PlainRow[], context: PluginContext): PlainRow[] | Promise<PlainRow[]>;
}

export interface CallbackPlugin extends ColumnChanges {
  /** Streams a finished stage's whole output, and yields the rows to pass on, each at most once: as they are, or as `{...row}`. */
  select(
    rows: AsyncIterable<PlainRow>,
    context: { stage: string; location: string },
  ): AsyncIterable<PlainRow> | Promise<Iterable<PlainRow>>;
}

/** Code that a job can name. A `--plugin` file exports one of these as its default. */
export interface Plugins {
  columns?: Readonly<Record<string, ColumnPlugin>>;
  validators?: Readonly<Record<string, ValidatorPlugin>>;
  processors?: Readonly<Record<string, ProcessorPlugin>>;
  callbacks?: Readonly<Record<string, CallbackPlugin>>;
}
