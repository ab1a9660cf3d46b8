import { fromPlain, isRow, messageOf, type Row, type Value } from '#base';
import { LIMITS, type SeedSource } from '#schema';
import { isTooDeep, TOO_DEEP } from '../cells.ts';
import { badSeed, type Column } from '../format.ts';
import { nameColumns } from '../names.ts';
import { profileOf, settingsOf } from '../profile.ts';
import { emptyShape, observeRow } from '../shape.ts';
import type { SeedOptions, Table } from '../table.ts';
import { conformTo, oversizedCell, pagesOf, settleValues, TOO_MANY_COLUMNS } from '../values.ts';

/** Rows given in the job itself. */
export function inlineTable(
  { df: given, read_options }: Extract<SeedSource, { seed_type: 'df' }>,
  options: SeedOptions,
): Table {
  const place = `${options.path}.df`;
  const rows = given.map((row, index) => checkedRow(row, `${place}[${index}]`));
  return {
    name: place,
    async inspect() {
      const [table, remarks] = [emptyShape(), { notes: [] }];
      for (const row of rows) observeRow(table, row);
      if (table.width > LIMITS.columns) throw badSeed(place, TOO_MANY_COLUMNS);
      const settings = settingsOf(options, remarks, read_options);
      const columns = settleValues(nameColumns(table, settings), settings, place);
      return profileOf(columns, rows.length, remarks, columns);
    },
    async *read(profile, cursor) {
      const rowAt = (index: number): Row => conformTo(profile.layout as unknown as Column[], rows[index] as Row);
      for (const [page, first] of pagesOf(rowAt, Number(cursor ?? 0), rows.length)) yield { rows: page, cursor: first };
    },
    readBeside: async () => null,
  };
}

function checkedRow(given: object, place: string): Row {
  if (isTooDeep(given, LIMITS.nesting + 1)) throw badSeed(place, `A cell ${TOO_DEEP}`);
  let row: Value;
  try {
    row = fromPlain(given);
  } catch (error) {
    throw badSeed(place, `The row can't be read: ${messageOf(error)}.`);
  }
  if (!isRow(row)) throw badSeed(place, 'A row must be an object, such as {"name": "value"}.');
  const oversized = oversizedCell(row);
  if (oversized) throw badSeed(place, oversized);
  return row;
}
