/** Sets a stage's reshape to work on the run's rows, and delivers what it makes as the stage's own. */
import * as z from 'zod';
import { randomKey, type RandomKey, range } from '#base';
import type { Entry, Page, Phase, Program, Reshape, Source, StepRecord } from '#reshape';
import type { Job } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import { againstName } from '../job/against.ts';
import { inputSequenceOf, orderOf } from '../job/target.ts';
import { readChecked } from '../records/checked.ts';
import { roundKey } from '../records/layout.ts';
import { readStepRecords, type ReshapeState, type Segment, type StageInput, type State } from '../records/state.ts';
import { originOf, type WorkRow } from '../records/work-row.ts';
import { inputRows } from '../rows/order.ts';
import { bytesPerRow, inOrder, type Sequence } from '../rows/sequence.ts';
import { encodeLine, type LinePage, writeSnapshot } from '../rows/snapshot.ts';
import type { StageView } from './kind.ts';
import { lostInStage, passedOn } from './lost-rows.ts';

type Library = typeof import('#reshape');
export type ViewStage = (job: Job, state: State, index: number) => StageView;
type Context = Pick<RunContext, 'store' | 'job' | 'compiler'>;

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

/** Of the rows that are read from the stage's input at once. */
const READ_BYTES = 2 * 2 ** 20;

/** The folder, among the rounds, of the intake that is under way. */
export function intakeId({ index, stored }: StageView): string {
  return `${index}/reshape-${stored.reshape?.intake?.generation}-${stored.reshape?.intakes}`;
}

export function historyKey(view: StageView, phases: number): string {
  return roundKey(intakeId(view), `spill/history-${phases}.json`);
}

export async function openIntake(
  context: Context,
  state: State,
  view: StageView,
  viewStage: ViewStage,
): Promise<OpenIntake> {
  const { store } = context;
  const library = await import('#reshape');
  const phases = view.stored.reshape?.intake?.phases ?? 0;
  const history = phases > 0 ? await readChecked(store, historyKey(view, phases), z.array(z.array(z.unknown()))) : [];
  const batchRows = context.job.run_config.buffer_size ?? library.TASK_ROWS;
  const program = await programOf({ ...context, state, library, batchRows, viewStage }, view);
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

interface Setting extends Context {
  state: State;
  library: Library;
  batchRows: number;
  viewStage: ViewStage;
}

async function programOf(setting: Setting, view: StageView): Promise<Program<Delivered>> {
  const { store, state, library, batchRows } = setting;
  const { index, stored, stage } = view;
  const { reshape, records, random } = await courseOf(setting, index);
  const groups = stage.reshape?.some(({ type }) => type === 'group');
  const intake = library.runIntake(reshape, {
    store,
    batchRows,
    random,
    before: records,
    rows: freshRows(setting, index, stored.input as StageInput, stored.reshape as ReshapeState),
    lostBefore: groups ? await lostBefore(setting, index) : [],
    against(step) {
      const table = state.against?.[againstName(index, step)];
      return table ? sourceOf(setting, table, () => inOrder(store, table), [0, inputRows(table)], originOf) : [];
    },
  });
  return (function* () {
    const { rows, records: after } = yield* intake;
    const segments = yield* library.inParallel(library.slicesOf(rows, batchRows), ({ pages, start }, _, task) =>
      deliver(setting, pages, reshape, {
        prefix: roundKey(intakeId(view), `rows/${task}`),
        first: stored.target + start,
      }),
    );
    return { segments, records: after };
  })();
}

async function courseOf(
  { store, state, compiler }: Setting,
  index: number,
): Promise<{ reshape: Reshape; records: StepRecord[]; random: (step: number) => RandomKey }> {
  const { reshape, stage } = await compiler.stage(state, index);
  return {
    reshape: reshape as Reshape,
    records: await readStepRecords(store, state.stages[index]?.reshape),
    random: (step) => randomKey(state.random_seed, stage.name, 'reshape', step),
  };
}

function freshRows(setting: Setting, index: number, input: StageInput, { taken, reads }: ReshapeState): Source {
  const { store, job, state } = setting;
  const order = orderOf(job, index, inputRows(input), state.random_seed);
  return sourceOf(
    setting,
    input,
    () => inputSequenceOf(store, job, state, index),
    [taken, reads],
    (row) => {
      if (row.path) return originOf(row);
      return {
        ...originOf(row),
        path: [],
        ...(row.source_row_index === null && { ancestor: order.rowAt(row.position) }),
      };
    },
  );
}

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
  return Array.from(
    range(0, Math.ceil((end - start) / taskRows)),
    (task) =>
      async function* () {
        const sequence = open();
        const last = Math.min(end, start + (task + 1) * taskRows);
        for (let from = start + task * taskRows; from < last; from += readRows) {
          const rows = await sequence.between(from, Math.min(last, from + readRows));
          yield rows.map((row) => ({ row: row.values, origin: trace(row) }));
        }
      },
  );
}

/** The rows that the stages before this one have lost, as they would have reached it. */
async function lostBefore(setting: Setting, index: number): Promise<Source> {
  const { store, job, state, library, viewStage } = setting;
  let lost: Source = [];
  for (const earlier of range(0, index)) {
    const view = viewStage(job, state, earlier);
    if (view.stored.reshape) {
      const { reshape, ...course } = await courseOf(setting, earlier);
      lost = library.lostThrough({ store, steps: reshape.steps, ...course }, lost);
    }
    lost = passedOn(job, state, view, [...lost, ...lostInStage(store, job, state, view)]);
  }
  return lost;
}

async function deliver(
  { store, library }: { store: Store; library: Library },
  pages: Page<Entry>[],
  { fields }: Reshape,
  { prefix, first }: { prefix: string; first: number },
): Promise<Segment> {
  async function* read(): AsyncGenerator<LinePage<null>> {
    let from = first;
    for await (const entries of library.readPages(store, pages)) {
      yield {
        cursor: null,
        lines: entries.map(({ row, origin }) => encodeLine({ from: from++, ...origin }, row, fields)),
      };
    }
  }
  return (await writeSnapshot({ store, prefix, read, saved: undefined, checkpoint: async () => {} })).segment;
}
