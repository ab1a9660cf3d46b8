/** The interfaces of this folder. A new kind of round is a file beside `plain.ts`, listed in a policy's `kinds`. */
import type { Row } from '#base';
import type { Column } from '#columns';
import type { Counts, Job, RecordSelection, RetrySummary, RetryUntil, Stage } from '#schema';
import type { Store } from '#store';
import type { RunContext } from '../context/context.ts';
import type { AnswerSource } from '../execute/answers.ts';
import type { Equipment } from '../execute/equipment.ts';
import type { CompiledStage } from '../job/compile.ts';
import type { Marker } from '../records/marker.ts';
import type { OpenRound, Round, StageState, State } from '../records/state.ts';
import type { WorkItem, WorkList } from '../records/work-list.ts';
import type { Slice, WorkRow } from '../records/work-row.ts';
import type { Sequence } from '../rows/sequence.ts';

/** A stage that has begun, with all that decides its next round. */
export interface StageView {
  job: Job;
  state: State;
  index: number;
  stage: Stage;
  stored: StageState;
  policy: Policy;
  /** Failures from before this generation are to be run again. */
  retryBefore: number;
  /** The stages before it. */
  earlier(): StageView[];
}

/** An open round, as one process sees it. */
export interface RoundContext {
  readonly context: RunContext;
  readonly state: State;
  readonly open: OpenRound;
  readonly round: Round;
  readonly kind: RoundKind;
  readonly view: StageView;
  readonly work: WorkList;
  /** The stage's input, by position. */
  readonly sequence: Sequence;
  readonly compiled: () => Promise<CompiledStage>;
  readonly equipment: () => Promise<Equipment>;
}

/** One try at one batch. Several may overlap, and the marker decides between them. */
export interface BatchTry extends RoundContext {
  readonly item: WorkItem;
  /** Unique to this try. */
  readonly name: string;
  /** What earlier generations committed. */
  readonly prior: Marker;
}

export interface RoundKind {
  /** As stored in its rounds. */
  readonly name: Round['kind'];
  /** What comes next: the round of this kind that the stage needs now, if any. A pure function. */
  next(view: StageView): Round | null;
  /** Where each batch's rows are stored, if not in the stage's input. The plan puts this in the work list. */
  sources?(store: Store, view: StageView, round: Round): Promise<Slice[][] | undefined>;
  /** Which rows a batch takes, in order. */
  rows(batch: BatchTry): Promise<WorkRow[]>;
  hasWork(round: Round, batch: number, marker: Marker, retryBefore: number): boolean;
  /** Null for a round that fills no columns. It costs nothing and loses no row, so it also runs after a stop. */
  readonly filling: Filling | null;
  /** It works on the stage's input, and not on rows that have been paid for, so it does not run after a stop. */
  readonly preparesInput?: boolean;
  /** What it does with finished rows: writes the batch's parts, and gives what the marker is to say of them. */
  write(batch: BatchTry, ended: { done: WorkRow[]; failed: WorkRow[] }): Promise<Partial<Marker>>;
  /** Its parts are the stage's tables, which a batch publishes once it has committed. */
  readonly publishes: boolean;
}

/** How a round fills its rows' columns. */
export interface Filling {
  /** Whether it reads the stage's input, which may have to be shuffled first. */
  readsInput(round: Round): boolean;
  startingCells(row: WorkRow, round: Pick<Round, 'attempt'>, compiled: CompiledStage): Row;
  /** Where its rows' cells may be found before any other source is asked. */
  source?(rows: WorkRow[]): AnswerSource;
  /** Picks a column's random stream: the same number gives the same values. */
  draw(column: Column, round: Pick<Round, 'attempt'>): number;
}

/** How a stage comes by its rows: once each, by `retry_until`, or by `record_selection`. */
export interface Policy {
  /** In the order in which they are asked for their next round. */
  readonly kinds: readonly RoundKind[];
  readonly gate: Gate | null;
  /** How many copies of a row a batch holds at once. Null where the rows made depend on the size of its batches. */
  readonly rowCopies: number | null;
  /** Why `--retry-failed` leaves its failed rows alone, if it does. */
  readonly whyNotRetried: string | null;
  /** The rounds whose failures and rejections are the last word on their rows, in row order. */
  finalRounds(stored: StageState): Round[];
  /** The rows that its ledger counts; how many of them passed but were not needed; and the further attempts on them. */
  scope(stored: StageState): { requested: number; surplus: number; repeats: number };
  /** Whether the stage fell short of what was asked. */
  isShort(stored: StageState, counts: Counts): boolean;
}

/** The part of a policy that judges rows by a predicate. */
export interface Gate {
  readonly settings: RetryUntil | RecordSelection;
  /** Its key in `metadata.json`. */
  readonly metadataKey: string;
  /** How many positions it may read, where fresh rows replace those that don't pass. Null where rows keep their slots. */
  readonly mostDrawn: number | null;
  /** The most attempts that its bounds allow each row, in a stage of this many rows. */
  attemptsPerRow(rows: number): number;
  /** Whether a workflow may end without an error when this gate accepts no row under `return_partial`. */
  readonly mayAcceptNone: boolean;
  /** Whether the bounds ran out because every row failed, which no higher bound would mend. */
  isFaulty(summary: RetrySummary): boolean;
  /** How the data set is biased once the bounds have run out. */
  bias(summary: RetrySummary): string;
  /** The rows that it did not get accepted, in order. Those with attempts left count only once the run has ended. */
  unresolved(store: Store, stored: StageState, input: Sequence, hasEnded: boolean): AsyncIterable<TriedRow>;
}

export interface TriedRow {
  row: WorkRow;
  attempts: number;
  /** No bound allows it another attempt. */
  isFinal: boolean;
}
