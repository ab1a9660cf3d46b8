/** What decides a column's cells, apart from the values that they read. */
import * as z from 'zod';
import { getOwn, mapValues, stringifyJson, type Value } from '#base';
import { referencedNames } from '#columns';
import type { ColumnConfig, Config, ModelConfig } from '#schema';
import { compileTemplate } from '#template';
import { type Bindings, isPlugin, modelShape, needsBinding } from './bindings.ts';
import { markOf } from './marks.ts';

const names = z.array(z.string());

export const definitionSchema = z.object({
  name: z.string(),
  type: z.string(),
  outputs: names,
  /** A mark for each field that shapes the cells, so that a change can be named. */
  parts: z.record(z.string(), z.string()),
  /** Why its parts don't tell how its cells are made. */
  doubt: z.string().nullable(),
  /** The columns that it reads by value, and those that it sends as images. */
  reads: names,
  media: names,
  /** Its models' aliases, under which their replies are journalled. */
  aliases: names,
  /** The first of its models. */
  model: z.object({ provider: z.string(), model: z.string() }).nullable(),
  /** Its draw and its inputs give the same value again, on any day and at no cost. */
  isRepeatable: z.boolean(),
  /** The size of its templates and schemas. */
  bytes: z.int(),
  /** Null if it is never skipped. */
  gate: z
    .object({
      /** Of every condition that can skip it: its own, and those of the columns whose skips reach it. */
      mark: z.string(),
      reads: names,
      /** What a skipped cell holds, unless it is an expression's, which is cast. */
      value: z.unknown() as z.ZodType<Value>,
    })
    .nullable(),
});
export type Definition = z.output<typeof definitionSchema>;

export interface ColumnEdges {
  name: string;
  outputs: string[];
  inputs: string[];
}

/** A stage as a run stores it. Nothing needs compiling, so no plugin or provider has to be at hand. */
export interface StageRecipe {
  config: Config;
  seedColumns: string[];
  columns: ColumnEdges[];
  bindings: Bindings;
  randomSeed: number;
}

/** Any field that is not listed here counts, so a new one errs toward running a cell again. */
const NOT_SHAPING = new Set(['name', 'drop', 'skip', 'propagate_skip', 'model_alias', 'tool_alias', 'batch_size']);
const NOT_SHAPING_A_VALIDATOR = new Set(['timeout', 'max_retries', 'retry_backoff', 'max_parallel_requests']);
/** These only add outputs, so turning one off leaves the cells as they were. */
const SIDE_EFFECTS = new Set(['with_trace', 'extract_reasoning_content']);
const TEMPLATES = ['prompt', 'system_prompt', 'expr'];
/** The `random` filter: after a bar, in a `filter` block, or named to `map`. */
const DRAWS = /(?:\||\bfilter|\bmap\(\s*['"])\s*random\b/;

/** In the config's order. */
export function definitionsOf(recipe: StageRecipe): Definition[] {
  const gates = new Map<string, Definition['gate']>();
  return recipe.columns.map((edges) => {
    const column = configOf(recipe, edges.name);
    const models = modelsOf(column, recipe);
    const media = mediaOf(column);
    return {
      name: edges.name,
      type: column.column_type,
      outputs: edges.outputs,
      parts: partsOf(column, models, recipe),
      doubt: doubtOf(column, recipe),
      reads: readsOf(column, edges, recipe),
      media,
      aliases: models.map(({ alias }) => alias),
      model: models[0] ? { provider: models[0].provider, model: models[0].model } : null,
      isRepeatable: isRepeatable(column),
      bytes: Buffer.byteLength(stringifyJson(shapingFields(column))),
      gate: gateOf(edges, recipe, gates),
    };
  });
}

/** The fields that differ, such as `prompt` or `model`. */
export function changedParts(before: Definition, now: Definition): string[] {
  const fields = new Set([...Object.keys(now.parts), ...Object.keys(before.parts)]);
  const isTurnedOff = (field: string): boolean => SIDE_EFFECTS.has(field) && !(field in now.parts);
  return [...fields].filter((field) => before.parts[field] !== now.parts[field] && !isTurnedOff(field));
}

function configOf({ config }: StageRecipe, name: string): ColumnConfig {
  return config.columns.find((column) => column.name === name && column.column_type !== 'seed-dataset') as ColumnConfig;
}

function modelsOf(column: ColumnConfig, { config, bindings }: StageRecipe): ModelConfig[] {
  if (needsBinding(column, config)) return getOwn(bindings, column.name)?.models ?? [];
  const model = 'model_alias' in column && config.model_configs.findLast(({ alias }) => alias === column.model_alias);
  return model ? [model] : [];
}

function doubtOf(column: ColumnConfig, { config, bindings }: StageRecipe): string | null {
  if (!needsBinding(column, config)) return null;
  const binding = getOwn(bindings, column.name);
  if (!binding) return `has no record of one ${isPlugin(column) ? 'plugin version' : 'default model'} that made it`;
  return isPlugin(column) && binding.version === null ? 'has a plugin that declares no version' : null;
}

function shapingFields(column: ColumnConfig): Record<string, unknown> {
  const fields = Object.entries(column).filter(
    ([field, value]) =>
      !NOT_SHAPING.has(field) && value != null && !(SIDE_EFFECTS.has(field) && (value === false || value === 'none')),
  );
  return Object.fromEntries(fields);
}

function partsOf(column: ColumnConfig, models: ModelConfig[], recipe: StageRecipe): Record<string, string> {
  const { config, bindings, randomSeed } = recipe;
  const parts = shapingFields(column);
  if (models.length > 0) parts.model = models.map(modelShape);
  if (isPlugin(column)) parts.version = getOwn(bindings, column.name)?.version;
  if ('tool_alias' in column && column.tool_alias !== null) {
    const tools = config.tool_configs.findLast(({ tool_alias }) => tool_alias === column.tool_alias);
    parts.tools = { ...tools, tool_alias: undefined, timeout_sec: undefined };
  }
  if (column.column_type === 'validation') {
    const params = Object.entries(column.validator_params);
    parts.validator_params = params.filter(([key]) => key !== 'validator_type' && !NOT_SHAPING_A_VALIDATOR.has(key));
  }
  if (column.column_type === 'sampler') {
    parts.params = { ...column.params, sampler_type: undefined };
    parts.constraints = config.constraints.filter(({ target_column }) => target_column === column.name);
  }
  if (column.column_type === 'sampler' || templatesOf(column).some((source) => DRAWS.test(source))) {
    parts.random_seed = randomSeed;
  }
  return mapValues(parts, markOf);
}

function isRepeatable(column: ColumnConfig): boolean {
  if (column.column_type !== 'sampler') return column.column_type === 'expression';
  const readsToday = /"(?:now|today)"/.test(stringifyJson([column.params, column.conditional_params]));
  return !readsToday && !column.sampler_type.startsWith('person');
}

function templatesOf(column: ColumnConfig): string[] {
  const fields: Record<string, unknown> = column;
  return TEMPLATES.map((field) => fields[field]).filter((source) => typeof source === 'string');
}

function mediaOf(column: ColumnConfig): string[] {
  const contexts = 'multi_modal_context' in column ? (column.multi_modal_context ?? []) : [];
  return contexts
    .filter(({ modality = 'image', data_type }) => modality === 'image' && data_type === null)
    .map(({ column_name }) => column_name);
}

function readsWholeRow(source: string, { seedColumns, columns }: StageRecipe): boolean {
  const known = [...seedColumns, ...columns.flatMap(({ outputs }) => outputs)];
  return compileTemplate(source, { columns: known }).readsWholeRow;
}

function namesIn(column: ColumnConfig, { config }: StageRecipe): string[] {
  return referencedNames({ ...config, columns: [column], processors: [] });
}

function skipReads(column: ColumnConfig, { inputs }: ColumnEdges, recipe: StageRecipe): string[] {
  if (!column.skip) return [];
  if (readsWholeRow(column.skip.when, recipe)) return [...recipe.seedColumns, ...inputs];
  return compileTemplate(column.skip.when).names.filter((name) => inputs.includes(name));
}

/** Its inputs, less those that only decide a skip or are only sent as images. Only a whole row has an order. */
function readsOf(column: ColumnConfig, edges: ColumnEdges, recipe: StageRecipe): string[] {
  const wholeRow = [...new Set([...recipe.seedColumns, ...edges.inputs])];
  if (templatesOf(column).some((source) => readsWholeRow(source, recipe))) return wholeRow;
  if (column.column_type === 'custom') return wholeRow.sort();
  const media = mediaOf(column);
  const contexts = 'multi_modal_context' in column ? (column.multi_modal_context ?? []) : [];
  const multi_modal_context = contexts.filter(({ column_name }) => !media.includes(column_name));
  const byValue = namesIn({ ...column, skip: null, multi_modal_context } as ColumnConfig, recipe);
  const otherwise = [...media, ...skipReads(column, edges, recipe)];
  return edges.inputs.filter((name) => byValue.includes(name) || !otherwise.includes(name)).sort();
}

function gateOf(edges: ColumnEdges, recipe: StageRecipe, known: Map<string, Definition['gate']>): Definition['gate'] {
  if (known.has(edges.name)) return known.get(edges.name) ?? null;
  const column = configOf(recipe, edges.name);
  const named = namesIn({ ...column, skip: null }, recipe);
  const above = recipe.columns
    .filter(({ outputs }) => column.propagate_skip && outputs.some((name) => edges.inputs.includes(name)))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((producer) => {
      const gate = gateOf(producer, recipe, known);
      return gate ? [{ ...gate, isNamed: producer.outputs.some((name) => named.includes(name)) }] : [];
    });
  const gate =
    column.skip || above.length > 0
      ? {
          mark: markOf([column.skip, ...above.map(({ mark, isNamed }) => [mark, isNamed])]),
          reads: [...new Set([...skipReads(column, edges, recipe), ...above.flatMap(({ reads }) => reads)])],
          value: column.skip?.value ?? null,
        }
      : null;
  known.set(edges.name, gate);
  return gate;
}
