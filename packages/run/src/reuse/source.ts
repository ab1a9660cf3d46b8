/** The earlier run, as a place where a batch's cells look before they are computed. */
import { extname } from 'node:path';
import type { Row, Value } from '#base';
import type { Column } from '#columns';
import { type CellRule, mediaMarksOf, type PastRow } from '#reuse';
import type { GroupFiller, Filler } from '#scheduler';
import type { CellError } from '#schema';
import { type AnswerSource, generateRest } from '../execute/answers.ts';
import type { BatchCell } from '../execute/cell.ts';
import type { Filled } from '../execute/fill.ts';
import { addColumnCounts, NO_CELLS, sumCellCounts } from '../records/cell-counts.ts';
import { readBytes } from '../records/io.ts';
import type { WorkRow } from '../records/work-row.ts';
import type { BatchTry, RoundContext } from '../rounds/kind.ts';
import { StageReuse } from './stage-reuse.ts';

/** The batches of one opening that run in one process share their stage's rules and chunks. */
const opened = new WeakMap<RoundContext['open'], StageReuse>();

/** Null in a run that reuses none. */
export async function openBatchReuse(batch: BatchTry, rows: WorkRow[]): Promise<BatchReuse | null> {
  const { context, state, open } = batch;
  if (!state.reuse) return null;
  const stage =
    opened.get(open) ??
    (await StageReuse.open({ store: context.store, job: context.job, state }, await batch.compiled()));
  opened.set(open, stage);
  const positions = rows.map(({ position }) => position);
  const past = await stage.pastRows(positions);
  return new BatchReuse(batch, stage, new Map(positions.map((position, at) => [position, past[at] ?? null])));
}

export class BatchReuse {
  readonly #batch: BatchTry;
  readonly #stage: StageReuse;
  readonly #past: Map<number, PastRow | null>;
  /** By column and position, whether the cell was reused. A skipped cell has no entry. */
  readonly #reused = new Map<string, Map<number, boolean>>();

  constructor(batch: BatchTry, stage: StageReuse, past: Map<number, PastRow | null>) {
    this.#batch = batch;
    this.#stage = stage;
    this.#past = past;
  }

  readonly drawOf = (position: number): number => this.#stage.drawAt(position, this.#past.get(position) ?? null);

  readonly source: AnswerSource = (filler, column) => {
    const reused = new Map<number, boolean>();
    this.#reused.set(column.name, reused);
    const { kind, round } = this.#batch;
    // A column that has moved on to another random stream is in a later attempt, which asks afresh.
    const isAfresh = kind.filling?.draw(column, round) !== 0;
    const pastOf = ({ position }: BatchCell): PastRow | null => (isAfresh ? null : (this.#past.get(position) ?? null));
    const rule = this.#stage.rules.get(column.name) as CellRule;
    return wrap(filler, { rule, pastOf, reused, restore: (made, cell) => this.#restoreImages(column, made, cell) });
  };

  /** Adds how many of the finished rows' cells were reused. */
  counted(filled: Filled): Filled {
    const cells = sumCellCounts(filled.cells);
    for (const [column, byPosition] of this.#reused) {
      const ends = filled.done.map(({ position }) => byPosition.get(position));
      const countOf = (end: boolean): number => ends.filter((one) => one === end).length;
      addColumnCounts(cells, column, { ...NO_CELLS, reused: countOf(true), computed: countOf(false) });
    }
    return { ...filled, cells };
  }

  async #restoreImages(column: Column, made: Row, cell: BatchCell): Promise<void> {
    if (column.config.column_type !== 'image') return;
    const { store, runtime } = this.#batch.context;
    for (const path of made[column.name] as string[]) {
      const bytes = await readBytes(runtime.scratch ?? store, `${this.#stage.manifest?.images}${path}`);
      await cell.saveImage(bytes, extname(path).slice(1));
    }
  }
}

interface ColumnReuse {
  rule: CellRule;
  pastOf: (cell: BatchCell) => PastRow | null;
  reused: Map<number, boolean>;
  /** Brings along the files that a reused cell names. */
  restore(made: Row, cell: BatchCell): Promise<void>;
}

function wrap(filler: Filler<BatchCell>, reuse: ColumnReuse): Filler<BatchCell> {
  if (filler.mode === 'instant') {
    const compute = (row: Row, cell: BatchCell): Value => {
      const past = reuse.pastOf(cell);
      const taken = reuse.rule.take(row, past);
      begin(cell, typeof taken !== 'string', reuse);
      if (typeof taken !== 'string') return taken[filler.name] as Value;
      const value = filler.compute(row, cell);
      if (past && taken === 'unfinished') reuse.rule.noteRemade(row, past, value);
      return value;
    };
    return { ...filler, compute };
  }
  if (filler.mode === 'group') {
    return { ...filler, generate: (rows: Row[], cells: BatchCell[]) => generateGroup(filler, rows, cells, reuse) };
  }
  const generate = async (row: Row, cell: BatchCell): Promise<Row> => {
    const taken = await take(row, cell, reuse);
    if (taken) return taken;
    const made = await filler.generate(row, cell);
    noteRecollected(cell, reuse);
    return made;
  };
  return { ...filler, generate };
}

async function generateGroup(
  filler: GroupFiller<BatchCell>,
  rows: Row[],
  cells: BatchCell[],
  reuse: ColumnReuse,
): Promise<(Row | CellError)[]> {
  const taken = await Promise.all(rows.map((row, at) => take(row, cells[at] as BatchCell, reuse)));
  const made = await generateRest(rows, cells, taken, (some, open) => filler.generate(some, open));
  for (const cell of cells) noteRecollected(cell, reuse);
  return made;
}

/** The cell's outputs, if they hold. If not, the cell gets whatever it was told before. */
async function take(row: Row, cell: BatchCell, reuse: ColumnReuse): Promise<Row | null> {
  const { rule } = reuse;
  const past = reuse.pastOf(cell);
  const needsMedia = past !== null && rule.change === null && rule.now.media.length > 0;
  const media = needsMedia ? await mediaMarksOf(row, rule.now.media, (path) => cell.readImage(path)) : {};
  const taken = rule.take(row, past, media);
  begin(cell, typeof taken !== 'string', reuse);
  if (typeof taken !== 'string') return reuse.restore(taken, cell).then(() => taken);
  cell.recollection = rule.recollection(row, past);
  return null;
}

function begin(cell: BatchCell, isReused: boolean, { reused, rule, pastOf }: ColumnReuse): void {
  reused.set(cell.position, isReused);
  cell.isOldNews = isReused || (rule.change === null && pastOf(cell)?.lost === true);
}

/** A cell that the earlier run's journal answered in full is reused too. */
function noteRecollected(cell: BatchCell, { reused }: ColumnReuse): void {
  if (cell.recollection && !cell.hasAsked) reused.set(cell.position, true);
}
