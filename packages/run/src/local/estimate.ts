/** What a job would run and cost. It admits the job into a scratch folder, and goes through its rows without a model. */
import { counted, type Field, getOwn, onAbort, setOwn, sum } from '#base';
import type { Reshape } from '#reshape';
import { type ColumnEstimate, type Estimate, FanmillError, type Job, type StageEstimate, stagesOf } from '#schema';
import { admit } from '../admit/admit.ts';
import { beginRun } from '../admit/begin.ts';
import { closeContext, createContext, type RunContext } from '../context/context.ts';
import type { Runtime } from '../contract.ts';
import type { CompiledStage } from '../job/compile.ts';
import { overrideFor } from '../job/overrides.ts';
import { seedSourceOf } from '../job/seed.ts';
import type { CallOptions, ValidateOptions } from '../job/validate.ts';
import { IN_PROCESS } from '../records/driver.ts';
import { CANCELLED } from '../records/halt.ts';
import { generationKey } from '../records/layout.ts';
import { loadState, positionsRead, type StageInput, type State, withStage } from '../records/state.ts';
import { totalAtBothPrices } from '../reuse/bill.ts';
import { openEarlier } from '../reuse/earlier.ts';
import { matchPositions } from '../reuse/match.ts';
import { foreseeing } from '../reuse/reshape-forecast.ts';
import { StageForecast } from '../reuse/stage-forecast.ts';
import { StageReuse } from '../reuse/stage-reuse.ts';
import { unknownCells } from '../reuse/unknown.ts';
import { withScratch } from '../reuse/workplace.ts';
import { enterStage } from '../rounds/enter.ts';
import type { StageView } from '../rounds/kind.ts';
import type { TracedRow } from '../rounds/output.ts';
import { reshapeAtOnce } from '../rounds/reshape-moves.ts';
import { takeReviewed } from '../rounds/reviewed.ts';
import { shuffleInput } from '../rounds/shuffle.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { Paused } from '../rows/checkpoints.ts';
import { inputRows } from '../rows/order.ts';
import { decodeCells, decodeHead, encodeLine, readChunks, writeSnapshot } from '../rows/snapshot.ts';

type EstimateOptions = CallOptions & Pick<ValidateOptions, 'maxRows'>;

export async function estimateJob(job: Job, runtime: Runtime, asked: EstimateOptions = {}): Promise<Estimate> {
  const { simulate = false, signal, maxRows } = asked;
  await openEarlier(job, runtime, simulate);
  return withScratch(async (store) => {
    // As a simulation it needs no key, and without a deadline it saves no checkpoints.
    const here = { ...runtime, deadline: undefined };
    const options = { simulate: true, maxRows };
    const invocation = await beginRun(store, { ...job, resume: 'if_possible', budget: null }, here, options);
    const context = createContext(store, here, invocation, IN_PROCESS);
    const stopListening = signal && onAbort(signal, () => context.control.raise(CANCELLED));
    try {
      await admit(context, null, { source: seedSourceOf(job), job });
      return await new Estimator(context, (await loadState(store))?.state as State).run();
    } catch (error) {
      throw error instanceof Paused ? new FanmillError('cancelled', 'The estimate was cancelled.') : error;
    } finally {
      stopListening?.();
      await closeContext(context);
    }
  });
}

class Estimator {
  readonly #context: RunContext;
  readonly #notes: string[] = [];
  #state: State;

  constructor(context: RunContext, state: State) {
    this.#context = context;
    this.#state = state;
  }

  async run(): Promise<Estimate> {
    const { store, job, runtime, compiler } = this.#context;
    const stages: StageEstimate[] = [];
    let input: StageInput | null = null;
    for (const [index, { name }] of stagesOf(job).entries()) {
      const compiled = await compiler.stage(this.#state, index);
      input &&= await this.#asReviewed(index, input);
      if (input && inputRows(input) === 0) break;
      if (input)
        this.#state = { ...this.#state, stages: [...this.#state.stages, enterStage(this.#context, compiled, input)] };
      if (compiled.reshape) await this.#reshape(compiled, compiled.reshape);
      const run = { store, job, state: this.#state };
      const forecast = new StageForecast(run, compiled, await StageReuse.open(run, compiled));
      input = await this.#passOn(compiled, forecast);
      const columns = await forecast.bill.columns(runtime);
      stages.push({ name, rows: forecast.rows, columns, ...totalAtBothPrices(Object.values(columns)) });
      this.#notes.push(...notesOn(this.#view(index), forecast));
    }
    const warnings = this.#state.warnings.filter(({ code }) => code === 'nothing_to_reuse');
    return {
      from: this.#state.reuse?.from ?? null,
      columns: sumColumns(stages),
      ...totalAtBothPrices(stages),
      stages: 'stages' in job ? stages : [],
      notes: [...warnings.map(({ message }) => message), ...this.#notes],
    };
  }

  #view(index: number): StageView {
    return viewStage(this.#context.job, this.#state, index);
  }

  /** Forecasts the stage's rows, and gives the input that the next stage would get. */
  async #passOn({ index, stage, pipeline, callback }: CompiledStage, forecast: StageForecast): Promise<StageInput> {
    const { store, job } = this.#context;
    const isLast = index === stagesOf(job).length - 1;
    const pages = forecast.output(async (rows) => ({ store, job, state: await this.#prepare(index, rows) }), !isLast);
    const table = await this.#write(`table-${index}`, pipeline.tables[pipeline.selected]?.fields ?? [], pages);
    if (!callback || isLast) return table;
    const rows = this.#read(table);
    // A callback chooses among all the rows, so it can run only when all are known.
    const chosen = forecast.open === 0 ? callback.run(rows, { stage: stage.name, location: store.location }) : rows;
    async function* filled(fields: Field[]): AsyncGenerator<TracedRow[]> {
      for await (const { row, origin } of chosen) yield [{ row: { ...unknownCells(fields), ...row }, origin }];
    }
    return this.#write(`chosen-${index}`, callback.fields, filled(callback.fields));
  }

  async #asReviewed(index: number, input: StageInput): Promise<StageInput> {
    const reviewed = overrideFor(this.#context.job, this.#state.overrides, index);
    if (!reviewed) return input;
    const rows = this.#read(input);
    async function* heads(): AsyncGenerator<TracedRow['origin']> {
      for await (const { origin } of rows) yield origin;
    }
    return (await takeReviewed(this.#context, this.#view(index - 1), reviewed, heads())).input;
  }

  async #reshape(compiled: CompiledStage, reshape: Reshape): Promise<void> {
    const { store, job } = this.#context;
    const { index, stage } = compiled;
    const { earlier } = await StageReuse.open({ store, job, state: this.#state }, compiled);
    const guesses = new Set<number>();
    reshape.steps = foreseeing(reshape, stage.reshape ?? [], earlier?.reshape ?? [], (rows) => guesses.add(rows));
    await this.#shuffle(index, positionsRead(this.#view(index).stored));
    this.#state = await reshapeAtOnce(this.#context, this.#view(index));
    for (const rows of guesses) {
      this.#notes.push(
        `In "${stage.name}", a list or text that is yet to be made is taken to give ${Number(rows.toFixed(1))} rows.`,
      );
    }
  }

  async #shuffle(index: number, positions: number): Promise<void> {
    for (let next: State | null = this.#state; next; ) {
      this.#state = next;
      next = await shuffleInput(this.#context, this.#view(index), [0, positions]);
    }
  }

  async #prepare(index: number, size: number): Promise<State> {
    if (!this.#state.stages[index]?.reshape) await this.#shuffle(index, size);
    const matches = await matchPositions(this.#context, this.#state, index, size);
    if (matches) this.#state = withStage(this.#state, index, { matches });
    return this.#state;
  }

  async #write(name: string, fields: Field[], pages: AsyncIterable<TracedRow[]>): Promise<StageInput> {
    const { store, generation, control } = this.#context;
    async function* read(): AsyncGenerator<{ cursor: null; lines: string[] }> {
      for await (const rows of pages) {
        if (control.halt) throw new Paused();
        yield { cursor: null, lines: rows.map(({ row, origin }) => encodeLine(origin, row, fields)) };
      }
    }
    const prefix = generationKey(generation, name);
    const { segment } = await writeSnapshot({ store, prefix, read });
    return { fields, segments: [segment], version: '', shuffled: {} };
  }

  async *#read({ segments, fields }: StageInput): AsyncGenerator<TracedRow> {
    for await (const lines of readChunks(this.#context.store, segments, 1)) {
      for (const line of lines) yield { row: decodeCells(line, fields), origin: decodeHead(line) };
    }
  }
}

function notesOn({ job, index, stage, policy }: StageView, { open, passRate }: StageForecast): string[] {
  const subject = 'stages' in job ? `In "${stage.name}", ` : 'Here, ';
  const notes: string[] = [];
  if (open > 0 && policy.gate) {
    const rate =
      passRate === null ? 'pass at once' : `pass as often as before, ${Math.round(passRate * 100)}% of the time`;
    notes.push(`${subject}${counted(open, 'row')} can't be judged yet, and the price takes them to ${rate}.`);
  }
  if (open > 0 && index < stagesOf(job).length - 1) {
    notes.push(`${subject}${counted(open, 'row')} with cells to run may be lost or filtered, and are taken to go on.`);
  }
  if (stage.config.profilers.length > 0) notes.push(`${subject}the profile's summaries add one call for each score.`);
  return notes;
}

/** By name. Where several stages have a column, the last gives its note and its model. */
function sumColumns(stages: StageEstimate[]): Estimate['columns'] {
  const total: Estimate['columns'] = {};
  for (const [name, column] of stages.flatMap(({ columns }) => Object.entries(columns))) {
    const both = [getOwn(total, name) ?? [], column].flat();
    const sumOf = (pick: (one: ColumnEstimate) => number): number => sum(both, pick);
    setOwn(total, name, {
      ...column,
      ...totalAtBothPrices(both),
      reused: sumOf(({ reused }) => reused),
      to_run: sumOf(({ to_run }) => to_run),
      why: {
        new_row: sumOf(({ why }) => why.new_row),
        changed_input: sumOf(({ why }) => why.changed_input),
        changed_column: sumOf(({ why }) => why.changed_column),
        unfinished: sumOf(({ why }) => why.unfinished),
      },
    });
  }
  return total;
}
