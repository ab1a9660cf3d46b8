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
type Census = Partial<Record<Stored | 'lookalike' | 'merged', number>>;

/** Returns a function that counts how a row's cells are stored. */
export function storedCounter(header: Header, table: Shape): (row: SheetRow) => void {
  const censuses = sourceNames(header).map((name): Census => (memberOf(table, name).stored ??= {}));
  const count = (column: number, what: keyof Census): void => {
    const census = censuses[column];
    if (census) census[what] = (census[what] ?? 0) + 1;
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
    const census: Census = named.shape.stored ?? {};
    noteSurprises(column.name, census, settings);
    const kind = isMoments(named) && momentKind(census);
    const stored_as = kind || asText.has(named) ? undefined : storedAs(column, census);
    if (kind || stored_as || census.duration || census.merged) settings.revise();
    return kind ? { ...column, type: { kind, unit: 'ms', utc: false } } : { ...column, stored_as };
  });
}

function holdsOnly(census: Census, ...kinds: (keyof Census)[]): boolean {
  return Object.keys(census).every((kind) => [...kinds, 'merged', 'uncalculated'].includes(kind));
}

function momentKind(census: Census = {}): 'timestamp' | 'time' | undefined {
  if (census.uncalculated) return undefined;
  if (census.timestamp && holdsOnly(census, 'timestamp', 'date')) return 'timestamp';
  return census.time && holdsOnly(census, 'time') ? 'time' : undefined;
}

function storedAs({ type: { kind } }: Column, census: Census): Column['stored_as'] {
  const isAllText = holdsOnly(census, 'text', 'lookalike');
  if (kind === 'string') return isAllText || census.lookalike ? undefined : 'values';
  return isAllText && kind !== 'bool' ? 'text' : undefined;
}

function noteSurprises(name: string, { uncalculated, merged, padded }: Census, { note }: Settings): void {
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
