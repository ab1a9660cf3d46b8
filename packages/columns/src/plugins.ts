import type { PlainRow, PlainValue } from '#base';

/** The type of a plugin's column: a name, `[item]` for a list, or an object for a struct. `json` holds anything. */
export type TypeSpec =
  'string' | 'int' | 'float' | 'bool' | 'json' | readonly [TypeSpec] | { readonly [field: string]: TypeSpec };

export interface PluginModel {
  /** Asks the model for text. The call is admitted, retried, counted and journalled like any other. */
  generate(prompt: string, options?: { system_prompt?: string }): Promise<string>;
}

export interface PluginContext {
  /** The config's `generator_params` or `processor_params`. */
  params: PlainRow;
}

export interface ColumnContext extends PluginContext {
  /** By alias, for those in `model_aliases`. */
  models: Record<string, PluginModel>;
  signal: AbortSignal;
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
  (records: PlainRow[]): Verdict[] | Promise<Verdict[]>;
  /** As a column plugin's. */
  version?: string | number;
}

/** How a processor or callback changes the columns. The plan fixes the schema from this. */
export interface Reshape {
  adds?: Readonly<Record<string, TypeSpec>>;
  removes?: readonly string[];
}

export interface ProcessorPlugin extends Reshape {
  /** Gets one batch. It returns the rows to keep, in order: the same objects, or copies made with `{...row}`. */
  process(rows: PlainRow[], context: PluginContext): PlainRow[] | Promise<PlainRow[]>;
}

export interface CallbackPlugin extends Reshape {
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
