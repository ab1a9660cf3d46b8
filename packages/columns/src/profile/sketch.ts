import { asText, type Field, type FieldType, isRow, type PlainValue, type Row, type Value } from '#base';
import type { ColumnConfig, ProfilerConfig } from '#schema';
import { arrowTypeName } from '#tables';
import type { Column } from '../column.ts';
import { Distinct, type DistinctSketch } from './distinct.ts';
import { hashValue } from './hash.ts';
import { categoryOf, numberOf, sketchMeasures } from './measures.ts';
import type { NumbersSketch } from './numbers.ts';
import { type ScoreSketch, sketchScore } from './scores.ts';
import { type Frequencies, frequenciesOf } from './frequencies.ts';
import { sketchValues, type ValuesSketch } from './values.ts';

const BYTES_PER_TOKEN = 4;
const LARGEST_SAMPLE = 200;
const NAMED_AS_THEY_ARE = /^(sampler|expression|validation|llm-.*)$/;
const NOT_DESCRIBED = new Set(['uuid', 'datetime', 'timedelta', 'person', 'person_from_faker']);

/** What a batch knows of one column. The optional parts depend on the column's type. */
export type ColumnSketch = {
  label: {
    column_name: string;
    column_type: string;
    pyarrow_dtype: string;
    simple_dtype: string;
    sampler_type?: string;
  };
  records: number;
  nulls: number;
  distinct: DistinctSketch;
  numbers?: NumbersSketch | null;
  tally?: Frequencies;
  tokens?: NumbersSketch | null;
  input_tokens?: NumbersSketch | null;
  valid?: number;
  scores?: ScoreSketch[];
  /** Absent if some batch was sketched by a version that had none. */
  values?: ValuesSketch[] | undefined;
};

function simpleType(type: FieldType): string {
  if (type.kind === 'list') return `list[${simpleType(type.item)}]`;
  if (type.kind === 'struct') return 'dict';
  return type.kind === 'json' ? 'string' : type.kind;
}

function labelOf(config: ColumnConfig, { name, type }: Field): ColumnSketch['label'] {
  return {
    column_name: name,
    column_type: NAMED_AS_THEY_ARE.test(config.column_type) ? config.column_type : 'general',
    pyarrow_dtype: arrowTypeName(type),
    simple_dtype: simpleType(type),
    ...(config.column_type === 'sampler' && { sampler_type: config.sampler_type }),
  };
}

function sketchDistinct(values: readonly Value[]): DistinctSketch {
  const distinct = new Distinct();
  for (const value of values) distinct.add(hashValue(value));
  return distinct.sketch();
}

function tokensIn(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

/** A validator of several columns gives a verdict for each. */
function isValid(value: Value): boolean {
  if (!isRow(value)) return false;
  return Object.hasOwn(value, 'is_valid') ? value.is_valid === true : Object.values(value).every(isValid);
}

function detailsOf(config: ColumnConfig, values: readonly Value[]): Partial<ColumnSketch> {
  if (config.column_type === 'validation') return { valid: values.filter(isValid).length };
  if (config.column_type.startsWith('llm-')) {
    return { tokens: sketchMeasures(values, (value) => tokensIn(Buffer.byteLength(asText(value)))) };
  }
  if (config.column_type !== 'sampler' || NOT_DESCRIBED.has(config.sampler_type)) return {};
  if (config.sampler_type.endsWith('category')) return { tally: frequenciesOf(values.map(categoryOf)) };
  return { numbers: sketchMeasures(values, numberOf) };
}

/**
 * A batch's statistics as plain JSON, for `Profile` to merge. It covers the columns that are among `fields`.
 * `positions` gives each row's place in the stage, and `generated` the rows as they were before any processor.
 */
export function sketchRows(
  columns: readonly Pick<Column, 'config' | 'requires' | 'promptBytes'>[],
  fields: readonly Field[],
  rows: readonly Row[],
  positions: readonly number[],
  profilers: readonly ProfilerConfig[],
  generated: readonly Row[] = rows,
): PlainValue {
  const byName = new Map(fields.map((field) => [field.name, field]));
  const sampleSize = Math.min(
    LARGEST_SAMPLE,
    Math.max(0, ...profilers.map((profiler) => profiler.summary_score_sample_size ?? 0)),
  );
  return columns.flatMap(({ config, requires, promptBytes }): ColumnSketch[] => {
    const field = byName.get(config.name);
    if (!field || config.column_type === 'seed-dataset') return [];
    const cells = rows.map((row) => row[field.name] ?? null);
    const values = cells.includes(null) ? cells.filter((cell) => cell !== null) : cells;
    const sketch: ColumnSketch = {
      label: labelOf(config, field),
      records: cells.length,
      nulls: cells.length - values.length,
      distinct: sketchDistinct(values),
      values: sketchValues(config, field.type, values),
      ...detailsOf(config, values),
    };
    if (promptBytes) {
      const asked = generated.filter(
        (row) => row[field.name] !== null && requires.every((name) => Object.hasOwn(row, name)),
      );
      sketch.input_tokens = sketchMeasures(asked, (row) => tokensIn(promptBytes(row)));
    }
    if (config.column_type === 'llm-judge')
      sketch.scores = config.scores.map(({ name }) => sketchScore(name, cells, positions, sampleSize));
    return [sketch];
  });
}
