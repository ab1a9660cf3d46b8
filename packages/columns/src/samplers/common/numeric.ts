import { FLOAT, type FieldType, float, INT, integer, type Random, STRING, type Value } from '#base';
import { CellError } from '#schema';
import { pythonText, roundHalfEven } from '#template';
import { refuse, type Sampler, type Site } from './sampler.ts';

const CONVERSIONS: Readonly<Record<string, FieldType>> = { int: INT, float: FLOAT, str: STRING };

/** The type that a numeric or category sampler's `convert_to` asks for, if any. */
export function conversionOf({ config, columnPath }: Site): FieldType | null {
  const target = config.convert_to;
  if (target === null) return null;
  if (Object.hasOwn(CONVERSIONS, target)) return CONVERSIONS[target] as FieldType;
  return refuse(`${columnPath}.convert_to`, `A ${config.sampler_type} sampler converts to "int", "float" or "str".`);
}

/** Rounds, ties to even. Null for what 64 bits can't hold. */
export function toInteger(value: number): number | bigint | null {
  const whole = Number.isInteger(value) ? value : roundHalfEven(value, 0);
  if (Number.isSafeInteger(whole)) return whole + 0;
  return Math.abs(whole) < 2 ** 63 ? integer(BigInt(whole)) : null;
}

function integerCell(value: number): Value {
  const whole = toInteger(value);
  if (whole === null) throw new CellError('cast_error', 'the sampled number does not fit a 64-bit integer');
  return whole;
}

/** A sampler of numbers, with its `decimal_places` and its column's `convert_to` applied. */
export function numeric(natural: 'int' | 'float', raw: (random: Random) => number, site: Site): Sampler {
  const { params } = site;
  const places = 'decimal_places' in params ? params.decimal_places : null;
  const type = conversionOf(site) ?? (natural === 'int' ? INT : FLOAT);
  const unrounded = places === null || (type.kind === 'int' && places >= 0);
  const sample = unrounded ? raw : (random: Random) => roundHalfEven(raw(random), places);
  if (type.kind === 'int') return { type, draw: (random) => integerCell(sample(random)) };
  if (type.kind === 'float') return { type, draw: (random) => float(sample(random)) };
  const toCell = natural === 'int' ? integerCell : float;
  return { type, draw: (random) => pythonText(toCell(sample(random))) };
}
