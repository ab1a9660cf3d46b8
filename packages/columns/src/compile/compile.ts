import type { Field } from '#base';
import { orderFillers } from '#scheduler';
import { type ColumnConfig, type Config, InvalidJobError } from '#schema';
import type { Column, CompileContext, CompiledConfig } from '../column.ts';
import { warnOfIgnoredFields } from './ignored-fields.ts';
import { ColumnNames } from './names.ts';
import { outputsOf } from '../outputs.ts';
import { compileSamplers } from '../samplers/index.ts';
import { ColumnScope, ConfigScope, type Draft } from '../scope/scope.ts';
import { compileSkip } from './skip.ts';
import { draftCustom } from '../types/custom.ts';
import { draftEmbedding } from '../types/embedding.ts';
import { draftExpression } from '../types/expression.ts';
import { draftImage } from '../types/image.ts';
import { draftCode } from '../types/llm-code.ts';
import { draftJudge } from '../types/llm-judge.ts';
import { draftText } from '../types/llm-text.ts';
import { withUpstreamEdges } from './upstream.ts';

type Generated = Exclude<ColumnConfig, { column_type: 'sampler' | 'seed-dataset' }>;
type Edges = Pick<Column, 'name' | 'outputs' | 'requires' | 'waitsFor'>;

interface Entry<C extends ColumnConfig = ColumnConfig> {
  config: C;
  scope: ColumnScope;
}

/** Checks all that can be known before a row is made. Throws an `InvalidJobError` that lists every problem. */
export async function compileConfig(config: Config, context: CompileContext): Promise<CompiledConfig> {
  const whole = new ConfigScope(config, context);
  const entries = config.columns.map((column, index) => ({
    config: column,
    scope: new ColumnScope(whole, column.name, index),
  }));
  const names = new ColumnNames(context);
  for (const entry of entries) names.define(entry.config, entry.scope);

  const built = await samplersOf(whole, entries);
  const graph: Edges[] = [...built.values()];
  for (const entry of entries.filter(isGenerated)) {
    const { edges, column } = await compileColumn(entry, names);
    graph.push(edges);
    if (column) built.set(entry.config, column);
  }
  const columns = withUpstreamEdges(
    config.columns.flatMap((column) => built.get(column) ?? []),
    entries.map(({ scope }) => scope),
  );
  const fields: Field[] = [...(context.seedFields ?? []), ...columns.flatMap((column) => column.fields)];

  names.warnOfMissingFields(entries, fields);
  if (names.distinct) checkForCycle(graph, entries);
  checkAliases(whole);
  warnOfIgnoredFields(whole);
  if (whole.problems.length > 0) throw new InvalidJobError(inConfigOrder(whole));
  return {
    columns,
    fields,
    models: [...whole.modelsInUse],
    warnings: whole.warnings,
    checkTools: async (signal) => whole.toolbox?.check(signal),
    close: async () => whole.toolbox?.close(),
  };
}

function isGenerated(entry: Entry): entry is Entry<Generated> {
  return entry.config.column_type !== 'sampler' && entry.config.column_type !== 'seed-dataset';
}

async function samplersOf(whole: ConfigScope, entries: Entry[]): Promise<Map<ColumnConfig, Column>> {
  const { config, context } = whole;
  const samplers = entries.flatMap(({ config: column }, index) =>
    column.column_type === 'sampler' ? [{ config: column, path: `${context.path}.columns[${index}]` }] : [],
  );
  for (const { config: column, scope } of entries) {
    if (column.column_type === 'sampler' && column.skip) {
      scope.problem('skip', "a sampler can't be skipped. Use conditional_params, or skip the columns that read it.");
    }
  }
  try {
    const columns = await compileSamplers(samplers, config.constraints, context);
    return new Map(columns.map((column) => [column.config, column]));
  } catch (error) {
    if (!(error instanceof InvalidJobError)) throw error;
    whole.problems.push(...error.problems);
    return new Map();
  }
}

/** A column with a problem has no filler, but still has its place in the graph. */
async function compileColumn(
  { config, scope }: Entry<Generated>,
  names: ColumnNames,
): Promise<{ edges: Edges; column: Column | null }> {
  const outputs = outputsOf(config, scope.context.plugins);
  const draft = await draftOf(config, scope);
  const inputCount = scope.references.length;
  const skip = compileSkip(config, scope, draft?.fields[0]?.type);
  const requires = names.resolve(scope, scope.references.slice(0, inputCount), outputs);
  const awaited = new Set([
    ...names.resolve(scope, scope.references.slice(inputCount), outputs),
    ...scope.alsoWaitsFor,
  ]);
  const edges = {
    name: config.name,
    outputs,
    requires,
    waitsFor: [...awaited].filter((name) => !requires.includes(name)),
  };
  const column = draft && {
    journalled: false,
    imageInputs: [],
    ...draft,
    ...edges,
    ...skip,
    config,
    propagatesSkip: config.propagate_skip,
    modelAliases: [...scope.modelAliases],
  };
  return { edges, column };
}

/** Null when a problem, which has been reported, leaves nothing to build. */
async function draftOf(config: Generated, scope: ColumnScope): Promise<Draft | null> {
  switch (config.column_type) {
    case 'expression':
      return draftExpression(config, scope);
    case 'llm-text':
      return draftText(config, scope);
    case 'llm-code':
      return draftCode(config, scope);
    case 'llm-judge':
      return draftJudge(config, scope);
    case 'llm-structured':
      return (await import('../types/llm-structured.ts')).draftStructured(config, scope);
    case 'validation':
      return (await import('../types/validation.ts')).draftValidation(config, scope);
    case 'embedding':
      return draftEmbedding(config, scope);
    case 'image':
      return draftImage(config, scope);
    case 'custom':
      return draftCustom(config, scope);
  }
}

function checkForCycle(graph: Edges[], entries: Entry[]): void {
  const order = orderFillers(graph);
  if (!('cycle' in order)) return;
  const cycle = [...new Set(order.cycle)];
  const loop = [...cycle, cycle[0]].map((name) => `"${name}"`).join(' → ');
  entries
    .find(({ config }) => config.name === cycle[0])
    ?.scope.problem('', `these columns form a cycle, so none can go first: ${loop}. Remove one of the references.`);
}

function checkAliases(whole: ConfigScope): void {
  const { profilers, model_configs, tool_configs } = whole.config;
  profilers.forEach(({ model_alias }, index) => {
    const path = `profilers[${index}].model_alias`;
    whole.useModel(model_alias, 'chat-completion', (message) => whole.problem(path, message));
  });
  const lists = { model: model_configs.map(({ alias }) => alias), tool: tool_configs.map((tool) => tool.tool_alias) };
  for (const [kind, aliases] of Object.entries(lists)) {
    for (const alias of new Set(aliases.filter((name, index) => aliases.indexOf(name) < index))) {
      whole.warn('repeated_alias', null, `the ${kind} alias "${alias}" is defined more than once; the last is used`);
    }
  }
}

function inConfigOrder({ problems }: ConfigScope): ConfigScope['problems'] {
  const place = (path: string): number => Number(/\.columns\[(\d+)]/.exec(path)?.[1] ?? Number.MAX_SAFE_INTEGER);
  return problems.toSorted((a, b) => place(a.path) - place(b.path));
}
