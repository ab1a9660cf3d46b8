import type { Field, PlainValue } from '#base';
import type { ReadOptions } from '#schema';
import type { Settings } from './format.ts';
import type { Inspection, SeedOptions, TableProfile } from './table.ts';

/** What a pass has found besides the columns. */
export type Remarks = Pick<TableProfile, 'notes' | 'revised' | 'rowNumbers'>;

/** A glob over thousands of files could have something to say about each. */
const MOST_NOTES = 20;

export function settingsOf(
  { idColumn, wanted = [] }: SeedOptions,
  remarks: Remarks,
  options: ReadOptions = {},
): Settings {
  const { notes } = remarks;
  return {
    options,
    idColumn,
    wanted: idColumn === null ? wanted : [idColumn, ...wanted],
    note(message) {
      if (notes.length < MOST_NOTES) notes.push(message);
      else if (notes.length === MOST_NOTES) notes.push('Further notes on the seed are left out.');
    },
    revise() {
      remarks.revised = true;
    },
  };
}

export function profileOf(columns: Field[], rowCount: number, remarks: Remarks, layout: object): Inspection {
  const fields = columns.map(({ name, type, stored_as }) => ({ name, type, ...(stored_as && { stored_as }) }));
  return { done: true, profile: { fields, rowCount, ...remarks, layout: layout as PlainValue } };
}
