import type { FieldType, Random, Row, Value } from '#base';
import { type ColumnConfigOf, InvalidJobError, type SamplerParams, type SamplerType } from '#schema';
import type { Cell, CompileContext } from '../../column.ts';

export type SamplerConfig = ColumnConfigOf<'sampler'>;

/** One value as it is emitted: converted, rounded and of the sampler's type. */
export type Draw = (random: Random, row: Row, cell: Cell) => Value;

/** One set of a column's parameters, ready to draw from. */
export type Sampler = {
  type: FieldType;
  /** The other samplers that it reads. */
  requires?: string[];
} & ({ draw: Draw } | { fetch(cells: Cell[]): Promise<Value[]> });

/** Where a sampler is being built. */
export interface Site {
  /** The path of the column. */
  columnPath: string;
  /** The path of this set of parameters. */
  path: string;
  /** That set: the column's own, or the one under a condition. */
  params: SamplerConfig['params'];
  config: SamplerConfig;
  /** Every sampler of the config, by name. */
  samplers: ReadonlyMap<string, SamplerConfig>;
  paths: ReadonlyMap<SamplerConfig, string>;
  context: CompileContext;
}

export type Builder<T extends SamplerType> = (params: SamplerParams<T>, site: Site) => Sampler | Promise<Sampler>;

export function refuse(path: string, message: string): never {
  throw new InvalidJobError({ path, message });
}

/** A column's `params`, then each of its `conditional_params`. */
export function allParams<C extends SamplerConfig>(config: C): C['params'][] {
  return [config.params, ...Object.values(config.conditional_params)];
}

export function pick<T>(random: Random, items: readonly T[]): T {
  return items[Math.floor(random() * items.length)] as T;
}

/** A whole number from `low` up to, not including, `high`. */
export function between(random: Random, low: number, high: number): number {
  return low + Math.floor(random() * (high - low));
}
