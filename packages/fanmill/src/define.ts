import type { Plugins } from '#columns';
import type { ConfigInput, JobInput, StageInput } from '#schema';

export type ColumnDefinition = ConfigInput['columns'][number];
export type ConfigDefinition = ConfigInput;

/** A config, with or without Data Designer's envelope, or the path of one. */
export type ConfigSource = ConfigInput | { data_designer: ConfigInput; library_version?: string } | string;

type WithConfigSource<T> = Omit<T, 'config'> & { config: ConfigSource };

/** A stage that has a `reshape` needs no columns. */
export type StageDefinition = WithConfigSource<StageInput> | ReshapingStage;
export type ReshapingStage = Omit<StageInput, 'config'> & {
  reshape: NonNullable<StageInput['reshape']>;
  config?: Partial<ConfigInput> | ConfigSource;
};

export type JobDefinition =
  | WithConfigSource<Extract<JobInput, { config: unknown }>>
  | (Omit<Extract<JobInput, { stages: unknown }>, 'stages'> & { stages: StageDefinition[] });

/** Returns the job as it is, having had the compiler check it. */
export function defineJob(job: JobDefinition): JobDefinition {
  return job;
}

/** Returns the config as it is, having had the compiler check it. */
export function defineConfig(config: ConfigDefinition): ConfigDefinition {
  return config;
}

/** Returns the plugins as they are, and gives their functions' parameters their types. */
export function definePlugins(plugins: Plugins): Plugins {
  return plugins;
}

type ColumnType = ColumnDefinition['column_type'];
type ColumnOf<Type extends ColumnType> = Extract<ColumnDefinition, { column_type: Type }>;
type Without<T, Key extends PropertyKey> = T extends unknown ? Omit<T, Key> : never;
type Builder<Type extends ColumnType> = (
  name: string,
  fields: Without<ColumnOf<Type>, 'name' | 'column_type'>,
) => ColumnDefinition;

function builder<Type extends ColumnType>(column_type: Type): Builder<Type> {
  return (name, fields) => ({ name, column_type, ...fields }) as unknown as ColumnDefinition;
}

/** One function for each type of column: `column.llmText('summary', {prompt, model_alias})`. */
export const column = {
  sampler: builder('sampler'),
  expression: builder('expression'),
  llmText: builder('llm-text'),
  llmCode: builder('llm-code'),
  llmStructured: builder('llm-structured'),
  llmJudge: builder('llm-judge'),
  embedding: builder('embedding'),
  image: builder('image'),
  validation: builder('validation'),
  custom: builder('custom'),
};
