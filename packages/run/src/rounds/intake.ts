/** Sets a stage's reshape to work on the run's rows, and delivers what it makes as the stage's own. */
import * as z from 'zod';
import { randomKey, range } from '#base';
import type { Entry, Page, Phase, Program, Reshape, Source, StepRecord } from '#reshape';
import type { RunContext } from '../context/context.ts';
import { againstName } from '../job/against.ts';
import { inputSequenceOf, orderOf } from '../job/target.ts';
import { readChecked } from '../records/checked.ts';
import { roundKey } from '../records/layout.ts';
import { readStepRecords, type ReshapeState, type Segment, type StageInput } from '../records/state.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import { inputRows } from '../rows/order.ts';
import { bytesPerRow, inOrder, type Sequence } from '../rows/sequence.ts';
import { encodeLine, type LinePage, writeSnapshot } from '../rows/snapshot.ts';
import type { StageView } from './kind.ts';
import { lostInStage, passedOn } from './lost-rows.ts';

type Library = typeof import('#reshape');
type Context = Pick<RunContext, 'store' | 'compiler'>;
type Setting = Context & { library: Library; batchRows: number };

export interface Delivered {
  segments: Segment[];
  records: StepRecord[];
}

/** An intake as far as it has come. */
export interface OpenIntake {
  /** The results of its finished phases. */
  history: unknown[][];
  next: IteratorResult<Phase, Delivered>;
  /** Runs one task of the phase that is due. */
  runTask(task: number): Promise<unknown>;
  /** Moves past that phase. */
  finishPhase(results: unknown[]): void;
}

/** How much of the stage's input is read at once. */
const READ_BYTES = 2 * 2 ** 20;

/** The folder, among the rounds, of the intake that is under way. */
export function intakeId({ index, stored }: StageView): string {
  return `${index}/reshape-${stored.reshape?.intake?.generation}-${stored.reshape?.intakes}`;
}

/** A `group` step has to know which rows the earlier stages lost. */
export function hasGroups({ stage }: StageView): boolean {
  return stage.reshape?.some(({ type }) => type === 'group') ?? false;
}

export function historyKey(view: StageView, phases: number): string {
  return roundKey(intakeId(view), `spill/history-${phases}.json`);
}

export async function openIntake({ store, compiler }: Context, view: StageView): Promise<OpenIntake> {
  const library = await import('#reshape');
  const phases = view.stored.reshape?.intake?.phases ?? 0;
  const history = phases > 0 ? await readChecked(store, historyKey(view, phases), z.array(z.array(z.unknown()))) : [];
  const batchRows = view.job.run_config.buffer_size ?? library.TASK_ROWS;
  const program = await programOf({ store, compiler, library, batchRows }, view);
  const intake: OpenIntake = {
    history,
    next: library.replay(program, history),
    runTask(task) {
      const prefix = roundKey(intakeId(view), `spill/${history.length}.${task}.`);
      return (intake.next.value as Phase).run(task, new library.Workspace(store, prefix, batchRows));
    },
    finishPhase(results) {
      history.push(results);
      intake.next = program.next(results);
    },
  };
  return intake;
}

async function programOf(setting: Setting, view: StageView): Promise<Program<Delivered>> {
  const { store, library, batchRows } = setting;
  const { state, index, stored } = view;
  const { reshape, records, random } = await courseOf(setting, view);
  const intake = library.runIntake(reshape, {
    store,
    batchRows,
    random,
    before: records,
    rows: freshRows(setting, view),
    lostBefore: hasGroups(view) ? await lostBefore(setting, view) : [],
    against(step) {
      const table = state.against?.[againstName(index, step)];
      return table ? sourceOf(setting, table, () => inOrder(store, table), [0, inputRows(table)], originOf) : [];
    },
  });
  return (function* () {
    const { rows, records: after } = yield* intake;
    const segments = yield* library.inParallel(library.slicesOf(rows, batchRows), ({ pages, start }, _, task) =>
      deliver(setting, pages, reshape, roundKey(intakeId(view), `rows/${task}`), stored.target + start),
    );
    return { segments, records: after };
  })();
}

/** A stage's compiled reshape, what its steps have done so far, and their random streams. */
async function courseOf({ store, compiler }: Context, { state, index, stage, stored }: StageView) {
  return {
    reshape: (await compiler.stage(state, index)).reshape as Reshape,
    records: await readStepRecords(store, stored.reshape),
    random: (step: number) => randomKey(state.random_seed, stage.name, 'reshape', step),
  };
}

/** The rows of the stage's input that no intake has read. */
function freshRows(setting: Setting, view: StageView): Source {
  const input = view.stored.input as StageInput;
  const { taken, reads } = view.stored.reshape as ReshapeState;
  const order = orderOf(view.job, view.index, inputRows(input), view.state.random_seed);
  const trace = (row: WorkRow): Entry['origin'] => {
    if (row.path) return originOf(row);
    return {
      ...originOf(row),
      path: [],
      ...(row.source_row_index === null && { ancestor: order.rowAt(row.position) }),
    };
  };
  return sourceOf(setting, input, () => inputSequenceOf(setting.store, view), [taken, reads], trace);
}

/** Splits these positions of a table among tasks. `trace` gives each row its origin. */
function sourceOf(
  { library, batchRows }: Setting,
  input: StageInput,
  open: () => Sequence,
  [start, end]: [number, number],
  trace: (row: WorkRow) => Entry['origin'],
): Source {
  if (start >= end) return [];
  const fitting = (bytes: number): number => Math.ceil(bytes / bytesPerRow(input));
  const taskRows = Math.min(library.rowsPerTask(end - start, batchRows), fitting(library.TASK_BYTES));
  const readRows = Math.min(1000, fitting(READ_BYTES));
  async function* read(first: number): AsyncGenerator<Entry[]> {
    const sequence = open();
    const last = Math.min(end, first + taskRows);
    for (let from = first; from < last; from += readRows) {
      const rows = await sequence.between(from, Math.min(last, from + readRows));
      yield rows.map((row) => ({ row: row.values, origin: trace(row) }));
    }
  }
  return Array.from(range(0, Math.ceil((end - start) / taskRows)), (task) => () => read(start + task * taskRows));
}

/** The rows that the stages before this one have lost, as they would have reached it. */
async function lostBefore(setting: Setting, view: StageView): Promise<Source> {
  const { store, library } = setting;
  let lost: Source = [];
  for (const earlier of view.earlier()) {
    if (earlier.stored.reshape) {
      const { reshape, ...course } = await courseOf(setting, earlier);
      lost = library.lostThrough({ store, steps: reshape.steps, ...course }, lost);
    }
    lost = passedOn(earlier, [...lost, ...lostInStage(store, earlier)]);
  }
  return lost;
}

/** Writes the pages as a segment of the stage's rows, from the position `first` on. */
async function deliver(
  { store, library }: Setting,
  pages: Page<Entry>[],
  { fields }: Reshape,
  prefix: string,
  first: number,
): Promise<Segment> {
  async function* read(): AsyncGenerator<LinePage<null>> {
    let from = first;
    for await (const entries of library.readPages(store, pages)) {
      const lines = entries.map(({ row, origin }) => encodeLine({ from: from++, ...origin }, row, fields));
      yield { cursor: null, lines };
    }
  }
  return (await writeSnapshot({ store, prefix, read })).segment;
}
