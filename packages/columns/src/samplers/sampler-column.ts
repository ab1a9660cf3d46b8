import { conform, type FieldType, type Row, type Value } from '#base';
import { CellError } from '#schema';
import type { Cell, Column } from '../column.ts';
import { commonType } from '../common-type.ts';
import type { Condition } from './conditions.ts';
import { constrained, type Rule } from './constraints.ts';
import type { Draw, Sampler, SamplerConfig } from './common/sampler.ts';

/** One set of parameters. That of `params` has no condition. */
export interface Variant {
  condition: Condition | null;
  sampler: Sampler;
}

/** The index of the last variant whose condition holds. */
function choose(variants: readonly Variant[], row: Row, cell: Cell): number {
  let index = variants.length - 1;
  while (variants[index]?.condition?.holds(row, cell) === false) index--;
  return index;
}

function widened(draw: Draw, from: FieldType, to: FieldType): Draw {
  return from.kind === to.kind && to.kind !== 'struct'
    ? draw
    : (random, row, cell) => conform(draw(random, row, cell), to);
}

function computeWith(variants: readonly Variant[], draws: readonly Draw[]): (row: Row, cell: Cell) => Value {
  const [only] = draws;
  if (only && draws.length === 1) return (row, cell) => only(cell.random(), row, cell);
  return (row, cell) => (draws[choose(variants, row, cell)] as Draw)(cell.random(), row, cell);
}

/** For samplers that read a file: each variant fetches the values of all its rows at once. */
function generateWith(variants: readonly Variant[], name: string, type: FieldType) {
  return async (rows: Row[], cells: Cell[]): Promise<(Row | CellError)[]> => {
    const results: (Row | CellError)[] = [];
    const groups = variants.map((): number[] => []);
    rows.forEach((row, index) => {
      try {
        groups[choose(variants, row, cells[index] as Cell)]?.push(index);
      } catch (error) {
        if (!(error instanceof CellError)) throw error;
        results[index] = error;
      }
    });
    for (const [variant, { sampler }] of variants.entries()) {
      const indexes = groups[variant] as number[];
      if (indexes.length === 0 || !('fetch' in sampler)) continue;
      const values = await sampler.fetch(indexes.map((index) => cells[index] as Cell));
      for (const [nth, index] of indexes.entries()) results[index] = { [name]: conform(values[nth], type) };
    }
    return results;
  };
}

export function samplerColumn(config: SamplerConfig, variants: readonly Variant[], rules: readonly Rule[]): Column {
  const { name } = config;
  const type = variants.map(({ sampler }) => sampler.type).reduce(commonType);
  const readers = [...variants.flatMap(({ condition, sampler }) => [condition, sampler]), ...rules];
  const shared = {
    name,
    config,
    outputs: [name],
    fields: [{ name, type }],
    requires: [...new Set(readers.flatMap((reader) => reader?.requires ?? []))],
    waitsFor: [],
    propagatesSkip: false,
    skipWhen: null,
    skipValue: null,
    modelAliases: [],
    journalled: false,
    imageInputs: [],
  };
  const draws = variants.flatMap(({ sampler }) => {
    if (!('draw' in sampler)) return [];
    return constrained(variants.length === 1 ? sampler.draw : widened(sampler.draw, sampler.type, type), rules);
  });
  if (draws.length > 0) return { ...shared, mode: 'instant', compute: computeWith(variants, draws) };
  return { ...shared, mode: 'group', size: Number.POSITIVE_INFINITY, generate: generateWith(variants, name, type) };
}
