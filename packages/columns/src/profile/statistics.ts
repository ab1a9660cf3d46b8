import type { PlainRow } from '#base';
import { DISTINCT_ERROR, type Distinct } from './distinct.ts';
import { describeNumbers, MISSING } from './numbers.ts';
import type { ColumnSketch } from './sketch.ts';
import { describeFrequencies } from './frequencies.ts';

/** A column's sketches so far. */
export type Merged = Omit<ColumnSketch, 'distinct'> & { distinct: Distinct };

function uniqueCount({ label, records, nulls, distinct }: Merged): number {
  const present = records - nulls;
  const count = Math.min(distinct.count(), present);
  // Ids are distinct by construction, so a shortfall within the estimate's error is that error.
  const areIds = label.sampler_type === 'uuid' && !distinct.exact && count > present * (1 - 4 * DISTINCT_ERROR);
  return areIds ? present : count;
}

function distributionOf({ label, numbers, tally }: Merged): PlainRow {
  if (label.column_type !== 'sampler') return {};
  if (numbers === undefined && tally === undefined) return { distribution_type: 'other', distribution: null };
  const distribution = numbers ? describeNumbers(numbers) : describeFrequencies(tally ?? null);
  if (!distribution) return { distribution_type: 'unknown', distribution: MISSING };
  return { distribution_type: numbers ? 'numerical' : 'categorical', distribution };
}

function tokensOf({ tokens, input_tokens }: Merged): PlainRow {
  if (tokens === undefined) return {};
  const input = input_tokens && describeNumbers(input_tokens);
  const output = tokens && describeNumbers(tokens);
  return {
    input_tokens_mean: input?.mean ?? MISSING,
    input_tokens_median: input?.median ?? MISSING,
    input_tokens_stddev: input?.stddev ?? MISSING,
    output_tokens_mean: output?.mean ?? MISSING,
    output_tokens_median: output?.median ?? MISSING,
    output_tokens_stddev: output?.stddev ?? MISSING,
  };
}

function estimatesIn({ distinct, numbers, tokens, input_tokens }: Merged): PlainRow {
  const estimated = [
    ...(distinct.exact ? [] : ['num_unique']),
    ...(numbers?.bins.dropped ? ['median'] : []),
    ...(input_tokens ? ['input_tokens'] : []),
    ...(tokens ? ['output_tokens'] : []),
  ];
  return estimated.length === 0 ? {} : { estimated };
}

/** An entry of `column_statistics`, with Data Designer's keys. `estimated` names the figures that are not exact. */
export function statisticsOf(column: Merged): PlainRow {
  return {
    ...column.label,
    num_records: column.records,
    num_null: column.nulls,
    num_unique: uniqueCount(column),
    ...distributionOf(column),
    ...tokensOf(column),
    ...(column.valid !== undefined && { num_valid_records: column.valid }),
    ...estimatesIn(column),
  };
}
