/** What a workbook tells of its columns beyond their text. */
import { counted } from '#base';
import type { Column, NamedShape, Settings } from '../format.ts';
import type { Header } from '../grid/header.ts';
import { sourceNames } from '../grid/rows.ts';
import { settleGrid } from '../grid/types.ts';
import { listedColumns } from '../names.ts';
import { memberOf, type Shape } from '../shape.ts';
import type { SheetRow, Stored } from './sheet-rows.ts';
import { cellValueOf } from './cell-values.ts';

/** A `lookalike` is a text cell that would pass for a number, a Boolean or a moment. */
type Tally = Partial<Record<Stored | 'lookalike' | 'merged', number>>;

/** Returns a function that counts how a row's cells are stored. */
export function storedCounter(header: Header, table: Shape): (row: SheetRow) => void {
  const tallies = sourceNames(header).map((name): Tally => (memberOf(table, name).stored ??= {}));
  const count = (column: number, what: keyof Tally): void => {
    const tally = tallies[column];
    if (tally) tally[what] = (tally[what] ?? 0) + 1;
  };
  return ({ value, stored, merged }) => {
    stored.forEach((kind, column) => {
      if (kind) count(column, kind === 'text' && cellValueOf(value[column] ?? '') ? 'lookalike' : kind);
    });
    for (const column of merged ?? []) count(column, 'merged');
  };
}

export function settleSheet(shapes: NamedShape[], settings: Settings, tableName: string): Column[] {
  const asText = listedColumns(shapes, 'text_columns', settings.options, tableName);
  const isMoments = (named: NamedShape): boolean =>
    !asText.has(named) && named.name !== settings.idColumn && momentKind(named.shape.stored) !== undefined;
  // Dates beside timestamps are no stray text.
  for (const { shape } of shapes.filter(isMoments)) delete shape.tally;
  return settleGrid(shapes, settings, tableName).map((column, index) => {
    const named = shapes[index] as NamedShape;
    const tally: Tally = named.shape.stored ?? {};
    noteSurprises(column.name, tally, settings);
    const kind = isMoments(named) && momentKind(tally);
    const stored_as = kind || asText.has(named) ? undefined : storedAs(column, tally);
    if (kind || stored_as || tally.duration || tally.merged) settings.revise();
    return kind ? { ...column, type: { kind, unit: 'ms', utc: false } } : { ...column, stored_as };
  });
}

function holdsOnly(tally: Tally, ...kinds: (keyof Tally)[]): boolean {
  return Object.keys(tally).every((kind) => [...kinds, 'merged', 'uncalculated'].includes(kind));
}

function momentKind(tally: Tally = {}): 'timestamp' | 'time' | undefined {
  if (tally.uncalculated) return undefined;
  if (tally.timestamp && holdsOnly(tally, 'timestamp', 'date')) return 'timestamp';
  return tally.time && holdsOnly(tally, 'time') ? 'time' : undefined;
}

function storedAs({ type: { kind } }: Column, tally: Tally): Column['stored_as'] {
  const isAllText = holdsOnly(tally, 'text', 'lookalike');
  if (kind === 'string') return isAllText || tally.lookalike ? undefined : 'values';
  return isAllText && kind !== 'bool' ? 'text' : undefined;
}

function noteSurprises(name: string, { uncalculated, merged, padded }: Tally, { note }: Settings): void {
  if (uncalculated) {
    note(
      `The column "${name}" has ${counted(uncalculated, 'formula')} without a calculated result, read as empty or 0. Open the workbook in Excel or LibreOffice, recalculate it and save it.`,
    );
  }
  if (merged) note(`In the column "${name}", a merged cell's value is repeated in ${counted(merged, 'more cell')}.`);
  if (padded) {
    note(
      `The column "${name}" has ${counted(padded, 'number')} whose format shows zeros in front, read without them. To keep them, store the cells as text.`,
    );
  }
}
