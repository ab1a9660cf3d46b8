import * as z from 'zod';
import type { Plugins } from '#columns';
import { InvalidJobError, parseWith } from '#schema';
import type { PluginsSource } from '../options.ts';
import { importModule, inFile, locate } from './file.ts';

const KINDS = ['columns', 'validators', 'processors', 'callbacks'] as const;

function shapeSchema(): z.ZodType {
  const callable = z.custom((value) => typeof value === 'function', 'must be a function');
  const names = z.array(z.string()).optional();
  const types = z.record(z.string(), z.unknown()).optional();
  const column = z
    .strictObject({
      type: z.custom((value) => value != null, 'is missing; give the type of its cells, such as "string"'),
      required_columns: names,
      side_effect_columns: types,
      model_aliases: names,
      tool_aliases: names,
      sees_upstream: z.boolean().optional(),
      version: z.union([z.string(), z.number()]).optional(),
      cell: callable.optional(),
      batch: callable.optional(),
    })
    .refine(({ cell, batch }) => !cell !== !batch, 'needs one function: cell(row) or batch(rows)');
  const named = (plugin: z.ZodType): z.ZodType => z.record(z.string(), plugin).optional();
  return z.strictObject({
    columns: named(column),
    validators: named(callable),
    processors: named(z.strictObject({ adds: types, removes: names, process: callable })),
    callbacks: named(z.strictObject({ adds: types, removes: names, select: callable })),
  });
}

/** Checks and merges plugins, given as objects or as modules. A name may be registered only once. */
export async function loadPlugins(sources: PluginsSource = []): Promise<Plugins> {
  const merged: Plugins = {};
  for (const source of [sources].flat()) {
    const file = typeof source === 'string' ? source : undefined;
    const plugins = (file === undefined ? source : await importPlugins(file)) as Plugins;
    try {
      parseWith(shapeSchema(), plugins, 'plugins');
      for (const kind of KINDS) merge(merged, plugins, kind);
    } catch (error) {
      throw inFile(error, () => file);
    }
  }
  return merged;
}

async function importPlugins(file: string): Promise<unknown> {
  if (!/\.py$/i.test(file)) return importModule(file);
  return (await import('../python/plugin-file.ts')).importPythonPlugins(locate(file, []));
}

function merge<Kind extends keyof Plugins>(merged: Plugins, added: Plugins, kind: Kind): void {
  const taken = Object.keys(added[kind] ?? {}).find((name) => Object.hasOwn(merged[kind] ?? {}, name));
  if (taken !== undefined) {
    throw new InvalidJobError({ path: `plugins.${kind}.${taken}`, message: 'is registered twice; rename one' });
  }
  merged[kind] = { ...merged[kind], ...added[kind] };
}
