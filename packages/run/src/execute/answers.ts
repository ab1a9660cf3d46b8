import { getOwn, type Row, stringifyJson } from '#base';
import type { Column } from '#columns';
import type { GroupFiller, Filler } from '#scheduler';
import { CellError } from '#schema';
import type { BatchCell } from './cell.ts';
import { digestOf } from './journal.ts';

/**
 * A place that may already hold a cell's value. It wraps a column's filler, which then computes only the cells that the
 * source can't answer.
 */
export type AnswerSource = (filler: Filler<BatchCell>, column: Column) => Filler<BatchCell>;

/** A group's results: the `known` ones, and for the other rows what `generate` makes. */
export async function generateRest(
  rows: Row[],
  cells: BatchCell[],
  known: (Row | null)[],
  generate: GroupFiller<BatchCell>['generate'],
): Promise<(Row | CellError)[]> {
  const isOpen = (_: unknown, at: number): boolean => known[at] === null;
  const made = known.includes(null) ? await generate(rows.filter(isOpen), cells.filter(isOpen)) : [];
  let next = 0;
  return known.map((result) => result ?? (made[next++] as Row | CellError));
}

/** What a plugin's or a validator's whole cell is journalled under. */
export function questionOf(column: Column, row: Row): string {
  return stringifyJson(column.requires.map((name) => getOwn(row, name) ?? null));
}

/** Replays the whole cells of plugins and validators. A model's replies are replayed one by one, by `BatchCell`. */
export function fromJournal(filler: Filler<BatchCell>, column: Column): Filler<BatchCell> {
  if (!column.journalled || filler.mode === 'instant') return filler;
  const question = (row: Row): string => questionOf(column, row);
  if (filler.mode === 'cell') {
    return {
      ...filler,
      generate: (row: Row, cell: BatchCell) => cell.remember(question(row), () => filler.generate(row, cell)),
    };
  }
  return {
    ...filler,
    async generate(rows: Row[], cells: BatchCell[]) {
      const asked = cells.map((cell, at) => {
        const key = digestOf(question(rows[at] as Row));
        return { cell, key, row: rows[at] as Row, result: cell.recall(key)?.value as Row | CellError | undefined };
      });
      const open = asked.filter(({ result }) => result === undefined);
      if (open[0]) {
        open[0].cell.checkWanted();
        const made = await filler.generate(
          open.map(({ row }) => row),
          open.map(({ cell }) => cell),
        );
        open.forEach((one, at) => {
          const result = made[at] as Row | CellError;
          one.result = result instanceof CellError ? result : one.cell.keep(one.key, result);
        });
      }
      return asked.map(({ result }) => result as Row | CellError);
    },
  };
}
