import { FLOAT, type FieldType, float, INT, STRING, type Value, WholeFloat } from '#base';
import { pythonText } from '#template';
import { conversionOf, toInteger } from './numeric.ts';
import { allParams, refuse, type SamplerConfig, type Site } from './sampler.ts';

/** Every value that a category or subcategory column lists, as written. None for other samplers. */
export function listedValues(config: SamplerConfig): Value[] {
  if (config.sampler_type === 'category') return allParams(config).flatMap(({ values }) => values);
  if (config.sampler_type === 'subcategory')
    return allParams(config).flatMap(({ values }) => Object.values(values).flat());
  return [];
}

/** A number, or text that holds one, as a JS number. NaN for anything else. */
export function numberIn(value: Value | undefined): number {
  if (value instanceof WholeFloat) return value.value;
  if (typeof value === 'string') return value.trim() === '' ? Number.NaN : Number(value);
  return typeof value === 'object' ? Number.NaN : Number(value);
}

function sharedType(values: Value[]): FieldType {
  if (values.some((value) => typeof value === 'string')) return STRING;
  const isFloat = (value: Value): boolean =>
    value instanceof WholeFloat || (typeof value === 'number' && !Number.isInteger(value));
  return values.some(isFloat) ? FLOAT : INT;
}

/** Undefined when the type can't hold the value. */
function cast(value: Value, type: FieldType): Value | undefined {
  if (type.kind === 'string') return pythonText(value);
  if (type.kind === 'int' && typeof value === 'bigint') return value === BigInt.asIntN(64, value) ? value : undefined;
  const number = numberIn(value);
  if (typeof value === 'string' && Number.isNaN(number)) return undefined;
  return type.kind === 'float' ? float(number) : (toInteger(number) ?? undefined);
}

/** The one type that a column's listed values share, and the cell that each of them becomes. */
export function choicesOf(site: Site): { type: FieldType; toCell: (value: Value) => Value } {
  const natural = sharedType(listedValues(site.config));
  const type = conversionOf(site) ?? natural;
  const toCell = (value: Value): Value => {
    const shared = cast(typeof value === 'boolean' ? Number(value) : value, natural);
    const cell = shared === undefined ? undefined : cast(shared, type);
    if (cell === undefined)
      refuse(site.columnPath, `The value "${pythonText(value)}" can't be held by a column of type ${type.kind}.`);
    return cell;
  };
  return { type, toCell };
}
