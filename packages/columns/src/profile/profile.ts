import { type PlainRow, type PlainValue, withPlainNumbers } from '#base';
import { Distinct } from './distinct.ts';
import { judgeProfile } from './judges.ts';
import { mergeNumbers } from './numbers.ts';
import { mergeScores } from './scores.ts';
import type { ColumnSketch } from './sketch.ts';
import { type Merged, statisticsOf } from './statistics.ts';
import { mergeFrequencies } from './frequencies.ts';
import { describeValues, mergeValues, type ValuesSketch } from './values.ts';

function mergeInto(column: Merged, sketch: ColumnSketch): void {
  column.records += sketch.records;
  column.nulls += sketch.nulls;
  if (sketch.numbers) column.numbers = mergeNumbers(column.numbers ?? null, sketch.numbers);
  if (sketch.tokens) column.tokens = mergeNumbers(column.tokens ?? null, sketch.tokens);
  if (sketch.input_tokens) column.input_tokens = mergeNumbers(column.input_tokens ?? null, sketch.input_tokens);
  if (column.tally) column.tally = mergeFrequencies(column.tally, sketch.tally ?? null);
  if (column.valid !== undefined) column.valid += sketch.valid ?? 0;
  const { values } = sketch;
  column.values = values && column.values?.map((one, index) => mergeValues(one, values[index] as ValuesSketch));
  if (column.scores) column.scores = column.scores.map((score, index) => mergeScores(score, sketch.scores?.[index]));
}

/** A data set's statistics, merged from the sketches of its batches in constant memory. */
export class Profile {
  readonly #columns = new Map<string, Merged>();

  /** Takes what `sketchRows` or `sketch` gave, also after a trip through JSON. */
  add(sketch: PlainValue): void {
    for (const added of (withPlainNumbers(sketch) ?? []) as ColumnSketch[]) {
      let column = this.#columns.get(added.label.column_name);
      if (column) {
        mergeInto(column, added);
      } else {
        column = { ...added, distinct: new Distinct() };
        this.#columns.set(added.label.column_name, column);
      }
      column.distinct.merge(added.distinct);
    }
  }

  sketch(): PlainValue {
    return [...this.#columns.values()].map(
      (column): ColumnSketch => ({ ...column, distinct: column.distinct.sketch() }),
    );
  }

  /** The `column_statistics` of `metadata.json`. */
  statistics(): PlainRow[] {
    return [...this.#columns.values()].map(statisticsOf);
  }

  /** The `value_distributions` of `metadata.json`. */
  valueDistributions(): PlainRow[] {
    return [...this.#columns.values()].flatMap(({ values = [] }) => values.flatMap(describeValues));
  }

  /** The score distributions of each judge column. */
  judgeProfiles(): PlainRow[] {
    return [...this.#columns.values()].flatMap(({ label, scores }) =>
      scores ? [judgeProfile(label.column_name, scores, {})] : [],
    );
  }
}
