/** How the values of a column, or of each field inside it, are spread: labels, Booleans and numbers. */
import { type FieldType, getOwn, isRow, type PlainRow, type Value } from '#base';
import type { ColumnConfig } from '#schema';
import { declaredValues } from '../json-schema/declared-values.ts';
import { categoryOf, numberOf, sketchMeasures } from './measures.ts';
import { describeNumbers, mergeNumbers, type NumbersSketch } from './numbers.ts';
import { type Category, histogramOf, mergeFrequencies, type Frequencies, frequenciesOf } from './frequencies.ts';

/** The others have figures of their own, or nothing to count. */
const DESCRIBED = new Set(['expression', 'custom', 'llm-text', 'llm-structured']);
const COUNTED = new Set(['string', 'bool', 'int', 'uint', 'float']);
const MOST_FIELDS = 32;
/** Past these, values that no `enum` lists are taken for free text or for measures. */
const MOST_LABELS = 24;
const LONGEST_LABEL = 60;
/** In a path, each item of a list. */
const ITEM = null;

type Path = (string | typeof ITEM)[];

/** One field of a column in some batches. */
export type ValuesSketch = {
  /** Such as `review.topic` or `steps[].minutes`. */
  name: string;
  /** Its type or its schema lists its values. */
  is_closed: boolean;
  tally: Frequencies;
  numbers: NumbersSketch | null;
};

export function sketchValues(config: ColumnConfig, type: FieldType, cells: readonly Value[]): ValuesSketch[] {
  if (!DESCRIBED.has(config.column_type)) return [];
  return leavesOf(type, [])
    .slice(0, MOST_FIELDS)
    .map(({ path, kind }) => {
      const values = path.reduce(stepInto, cells);
      const is_closed = kind === 'bool' || declaredValues(config, path) !== null;
      const isNumeric = kind !== 'string' && kind !== 'bool';
      return {
        name: config.name + path.map((step) => (step === ITEM ? '[]' : `.${step}`)).join(''),
        is_closed,
        tally: is_closed ? frequenciesOf(values.map(categoryOf)) : fewLabels(values),
        numbers: isNumeric ? sketchMeasures(values, numberOf) : null,
      };
    });
}

export function mergeValues(a: ValuesSketch, b: ValuesSketch): ValuesSketch {
  const tally = mergeFrequencies(a.tally, b.tally);
  const isFew = a.is_closed || (tally?.length ?? 0) <= MOST_LABELS;
  return { ...a, tally: isFew ? tally : null, numbers: mergeNumbers(a.numbers, b.numbers) };
}

/** An entry of `value_distributions`. Text whose values hardly repeat has none. */
export function describeValues({ name, is_closed, tally, numbers }: ValuesSketch): PlainRow[] {
  const counted = tally?.reduce((total, [, count]) => total + count, 0) ?? 0;
  if (tally && counted > 0 && (is_closed || counted >= 2 * tally.length))
    return [{ name, histogram: histogramOf(tally) }];
  return numbers ? [{ name, ...describeNumbers(numbers), estimated: numbers.bins.dropped ? ['median'] : [] }] : [];
}

function leavesOf(type: FieldType, path: Path): { path: Path; kind: FieldType['kind'] }[] {
  if (type.kind === 'struct') return type.fields.flatMap((field) => leavesOf(field.type, [...path, field.name]));
  if (type.kind !== 'list') return COUNTED.has(type.kind) ? [{ path, kind: type.kind }] : [];
  // A list of floats is a vector, whose items say nothing one by one.
  return type.item.kind === 'float' ? [] : leavesOf(type.item, [...path, ITEM]);
}

function stepInto(values: readonly Value[], step: Path[number]): Value[] {
  const inner = values.flatMap((value) => (step === ITEM ? value : isRow(value) ? [getOwn(value, step) ?? null] : []));
  return inner.filter((value) => value !== null);
}

/** Gives up at the first sign of free text, so that most columns cost a few steps. */
function fewLabels(values: readonly Value[]): Frequencies {
  const labels = new Set<Category>();
  for (const value of values) {
    if (typeof value === 'string' && value.length > LONGEST_LABEL) return null;
    if (labels.add(categoryOf(value)).size > MOST_LABELS) return null;
  }
  return frequenciesOf(values.map(categoryOf));
}
