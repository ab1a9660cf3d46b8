import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { isRow } from '#base';
import { builtInProviders, DEFAULT_MODEL_CONFIGS, DEFAULT_PROVIDERS } from '#models';
import {
  allStagesOf,
  InvalidJobError,
  type Job,
  mcpProviderSchema,
  modelConfigSchema,
  type Operator,
  operatorSchema,
  parseWith,
  providerSchema,
  toolConfigSchema,
} from '#schema';
import type { Environment, ProvidersSource } from '../options.ts';
import { inFile, locate, readDocument } from './file.ts';

/** The operator's settings: those given, then Data Designer's home folder, then its defaults. Nothing is written. */
export async function loadOperator(source: ProvidersSource | undefined, env: Environment): Promise<Operator> {
  const operator = await readOperator(source);
  if (operator.providers.length === 0) {
    const fromHome = await readHomeList(env, 'model_providers.yaml', 'providers', providerSchema);
    operator.providers = fromHome ?? [...DEFAULT_PROVIDERS];
  }
  if (operator.model_configs.length === 0) {
    const fromHome = await readHomeList(env, 'model_configs.yaml', 'model_configs', modelConfigSchema);
    operator.model_configs = fromHome ?? [...DEFAULT_MODEL_CONFIGS];
  }
  if (operator.mcp_providers.length === 0) {
    operator.mcp_providers = (await readHomeList(env, 'mcp_providers.yaml', 'providers', mcpProviderSchema)) ?? [];
  }
  operator.personas ??= join(env.DATA_DESIGNER_MANAGED_ASSETS_PATH || join(homeOf(env), 'managed-assets'), 'datasets');
  return operator;
}

/** A service does not call this: the callers of one reach only the servers that its operator lists. */
export function addBuiltInProviders(operator: Operator, env: Environment): void {
  const taken = operator.providers.map(({ name }) => name);
  operator.providers = [...operator.providers, ...builtInProviders(env).filter(({ name }) => !taken.includes(name))];
}

async function readOperator(source: ProvidersSource | undefined): Promise<Operator> {
  const file = typeof source === 'string' ? source : undefined;
  const given = file === undefined ? (source ?? {}) : await readDocument(file);
  try {
    const operator = parseWith(operatorSchema, Array.isArray(given) ? { providers: given } : withoutDefault(given));
    checkNames(operator.providers, 'providers');
    checkNames(operator.mcp_providers, 'mcp_providers');
    const folders = file === undefined ? [] : [dirname(locate(file, [])), '.'];
    return { ...operator, personas: operator.personas && locate(operator.personas, folders) };
  } catch (error) {
    throw inFile(error, () => file);
  }
}

/** Older Data Designer files name a `default` provider. Every model names its own, so it has nothing to decide. */
function withoutDefault(document: unknown): unknown {
  if (!isRow(document)) return document;
  const { default: _unused, ...settings } = document;
  return settings;
}

function checkNames(entries: readonly { name: string }[], path: string): void {
  const index = entries.findIndex(({ name }, at) => entries.findIndex((other) => other.name === name) < at);
  if (index >= 0) throw new InvalidJobError({ path: `${path}[${index}].name`, message: 'repeats an earlier name' });
}

/** Gives each config the tools that its columns name and only the home folder's `tool_configs.yaml` defines. */
export async function addHomeTools(job: Job, env: Environment): Promise<void> {
  for (const { config } of allStagesOf(job)) {
    const missing = new Set(config.columns.flatMap((column) => ('tool_alias' in column && column.tool_alias) || []));
    for (const { tool_alias } of config.tool_configs) missing.delete(tool_alias);
    if (missing.size === 0) continue;
    const tools = (await readHomeList(env, 'tool_configs.yaml', 'tool_configs', toolConfigSchema)) ?? [];
    config.tool_configs.push(...tools.filter(({ tool_alias }) => missing.has(tool_alias)));
  }
}

function homeOf(env: Environment): string {
  return locate(env.DATA_DESIGNER_HOME || join(homedir(), '.data-designer'), []);
}

async function readHomeList<T>(env: Environment, name: string, key: string, item: z.ZodType<T>): Promise<T[] | null> {
  const file = join(homeOf(env), name);
  if (!existsSync(file)) return null;
  const document = await readDocument(file);
  try {
    const entries = parseWith(z.array(item), (isRow(document) ? document[key] : document) ?? [], key);
    return entries.length > 0 ? entries : null;
  } catch (error) {
    throw inFile(error, () => file);
  }
}
