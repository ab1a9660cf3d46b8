/** What one stage would run, and the rows that it would pass on. */
import { getOwn, type Row } from '#base';
import type { Column } from '#columns';
import { columnKey } from '../execute/equipment.ts';
import type { CompiledStage } from '../job/compile.ts';
import { sequenceOf } from '../job/target.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import type { Filling, StageView } from '../rounds/kind.ts';
import type { TracedRow } from '../rounds/output.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { Bill } from './bill.ts';
import type { SourceRun } from './earlier.ts';
import { type Forecast, Forecaster } from './forecast.ts';
import { rowsInPage } from './match.ts';
import { StageReuse } from './stage-reuse.ts';
import { isUnknown, unknownCells } from './unknown.ts';

/** Shuffles and matches the stage's first rows, and gives the run as it then stands. */
export type Prepare = (rows: number) => Promise<SourceRun>;

export class StageForecast {
  readonly bill: Bill;
  /** The rows that it has gone through. */
  rows = 0;
  /** Of the rows that it passes on, those that running may yet change or lose. */
  open = 0;
  /** Under a gate, the share of the earlier run's candidates that passed. */
  readonly passRate: number | null;
  readonly #compiled: CompiledStage;
  readonly #view: StageView;
  readonly #forecaster: Forecaster;
  readonly #filling: Filling;
  /** The columns that a further attempt asks afresh. */
  readonly #afresh: Column[];
  /** Under `record_selection`, the candidates that have passed or are expected to. */
  #accepted = 0;

  constructor({ store, job, state }: SourceRun, compiled: CompiledStage, reuse: StageReuse) {
    const { columns } = compiled.config;
    const { name } = compiled.stage;
    this.#compiled = compiled;
    this.#view = viewStage(job, state, compiled.index);
    this.bill = new Bill(compiled, reuse, getOwn(state.reuse?.costs ?? {}, name) ?? {});
    this.#forecaster = new Forecaster({
      store,
      columns,
      rules: reuse.rules,
      keyOf: (column) => columnKey(state, name, column.name, 0),
    });
    this.#filling = this.#view.policy.kinds.find(({ filling }) => filling)?.filling as Filling;
    this.passRate = reuse.earlier?.pass_rate ?? null;
    this.#afresh = columns.filter((column) => this.#filling.draw(column, { attempt: 1 }) !== 0);
  }

  /** Goes through the rows, and yields those of the stage's selected table if a later stage wants them. */
  async *output(prepare: Prepare, isWanted: boolean): AsyncGenerator<TracedRow[]> {
    const { index } = this.#compiled;
    const { target } = this.#view.stored;
    const bound = this.#view.policy.gate?.mostDrawn ?? target;
    let passed = 0;
    for (let end = target; this.rows < bound && this.#accepted < target; end = Math.min(bound, 4 * end)) {
      const run = await prepare(end);
      const reuse = await StageReuse.open(run, this.#compiled);
      const sequence = sequenceOf(run.store, { ...run, index });
      while (this.rows < end && this.#accepted < target) {
        const given = await sequence.between(this.rows, Math.min(end, this.rows + rowsInPage(this.#view.stored)));
        const past = await reuse.pastRows(given.map(({ position }) => position));
        const kept: WorkRow[] = [];
        for (const [at, row] of given.entries()) {
          if (this.#accepted >= target) break;
          const cells = this.#filling.startingCells(row, { attempt: 0 }, this.#compiled);
          const forecast = await this.#forecaster.row(
            cells,
            past[at] ?? null,
            reuse.drawAt(row.position, past[at] ?? null),
          );
          this.rows++;
          this.bill.add(forecast);
          if (this.#passes(forecast) && passed++ < target) kept.push({ ...row, values: cells });
        }
        const known = kept.filter(({ values }) => !this.#isOpen(values));
        this.open += kept.length - known.length;
        yield isWanted ? await this.#processed(kept, known) : [];
      }
    }
  }

  /** Whether the row may go on, and what its gate would still spend on it. */
  #passes({ values, isLost }: Forecast): boolean {
    const { gate } = this.#view.policy;
    if (!gate) return !isLost;
    const verdict = isLost ? false : getOwn(values, gate.settings.predicate_column);
    const isOpen = isUnknown(verdict);
    if (gate.mostDrawn !== null) this.#accepted += isOpen ? (this.passRate ?? 1) : Number(verdict === true);
    const attempts = gate.attemptsPerRow(this.#view.stored.target);
    if (verdict === true || attempts <= 1) return isOpen || verdict === true;
    const certain = isOpen ? 0 : 1;
    this.bill.addAttempts(this.#afresh, certain, furtherAttempts(this.passRate ?? 1, attempts - 1 - certain));
    Object.assign(values, unknownCells(this.#afresh.flatMap(({ fields }) => fields)));
    return true;
  }

  #isOpen(values: Row): boolean {
    return this.#compiled.config.fields.some(({ name }) => isUnknown(getOwn(values, name)));
  }

  /** The processors run on the rows that are known in full. Of any other, a column stays known only if it is only moved. */
  async #processed(rows: WorkRow[], known: WorkRow[]): Promise<TracedRow[]> {
    const { pipeline, stage } = this.#compiled;
    const { tables, selected } = pipeline;
    const table = known.length > 0 ? (await pipeline.run(known.map(({ values }) => values)))[selected] : undefined;
    const made = new Map(table?.sources.map((source, at) => [known[source], table.rows[at] as Row]));
    const fields = tables[selected]?.fields ?? [];
    const isMoved =
      stage.output === 'final' &&
      [...stage.config.processors, ...stage.output_processors].every(
        ({ processor_type }) => processor_type !== 'custom',
      );
    const guess = ({ values }: WorkRow): Row => (isMoved ? values : unknownCells(fields));
    return rows.flatMap((row) => {
      const cells = made.get(row) ?? (this.#isOpen(row.values) ? guess(row) : null);
      return cells ? { row: cells, origin: { from: row.position, ...originOf(row) } } : [];
    });
  }
}

/** The mean number of attempts after a first that may fail, if each passes at this rate. */
function furtherAttempts(passRate: number, most: number): number {
  const failRate = 1 - passRate;
  return passRate === 0 ? Math.max(0, most) : (failRate * (1 - failRate ** Math.max(0, most))) / passRate;
}
