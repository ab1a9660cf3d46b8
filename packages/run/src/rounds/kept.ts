/** `retry_until.keep_columns`: a slot's first value of such a column stands for all its attempts. */
import { getOwn, type Row } from '#base';
import type { Column } from '#columns';
import type { CellError } from '#schema';
import { type AnswerSource, generateRest } from '../execute/answers.ts';
import type { BatchCell } from '../execute/cell.ts';
import type { WorkRow } from '../records/work-row.ts';

/** Answers from the slot's earlier attempts. What is made is noted on the row, in case this attempt loses it. */
export function fromEarlierAttempts(names: readonly string[], rows: WorkRow[]): AnswerSource {
  const byPosition = new Map(rows.map((row) => [row.position, row]));
  const rowOf = ({ position }: BatchCell): WorkRow => byPosition.get(position) as WorkRow;
  const recall = ({ name }: Column, cell: BatchCell): Row | null => {
    const { verdict, values, kept = {} } = rowOf(cell);
    const cells = verdict ? values : kept;
    cell.isOldNews = getOwn(cells, name) !== undefined;
    return cell.isOldNews ? cells : null;
  };
  const keep = <Made extends Row | CellError>(made: Made, cell: BatchCell): Made => {
    if (!(made instanceof Error)) rowOf(cell).kept = { ...rowOf(cell).kept, ...made };
    return made;
  };
  return (filler, column) => {
    if (!names.includes(column.name) || filler.mode === 'instant') return filler;
    if (filler.mode === 'cell') {
      const generate = async (row: Row, cell: BatchCell) =>
        recall(column, cell) ?? keep(await filler.generate(row, cell), cell);
      return { ...filler, generate };
    }
    const makeAndKeep = async (some: Row[], open: BatchCell[]) =>
      (await filler.generate(some, open)).map((made, at) => keep(made, open[at] as BatchCell));
    const generate = (given: Row[], cells: BatchCell[]) => {
      const recalled = cells.map((cell) => recall(column, cell));
      return generateRest(given, cells, recalled, makeAndKeep);
    };
    return { ...filler, generate };
  };
}
