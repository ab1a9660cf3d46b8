import * as z from 'zod';
import type { Field, PlainValue } from '#base';
import type { StepRecord } from '#reshape';
import { bindingsSchema } from '#reuse';
import { lossSchema, overrideCountsSchema, reshapeCountsSchema, usageSchema, warningSchema } from '#schema';
import type { Store } from '#store';
import type { RowNumbers } from '#tables';
import type { StageOutline } from '../contract.ts';
import { cellCountsSchema } from './cell-counts.ts';
import { encodeChecked, findChecked, readChecked } from './checked.ts';
import { damaged } from './io.ts';
import { ROUNDS, STATE } from './layout.ts';
import { matchesSchema, reuseStateSchema } from './reuse.ts';
import { mapStateSchema, type Wave, waveSchema } from './wave.ts';

const count = z.int().min(0);
const fields = z.array(z.looseObject({ name: z.string(), type: z.looseObject({}) })) as unknown as z.ZodType<Field[]>;

/** Rows in chunks of a fixed length, so that a row's number gives its key. */
const segmentSchema = z.object({
  prefix: z.string(),
  rows: count,
  chunk_rows: count,
  bytes: count,
  /** The mean size of a row where rows are largest. */
  row_bytes: count.optional(),
});
export type Segment = z.output<typeof segmentSchema>;

const stageInputSchema = z.object({
  fields,
  /** For a seed: the rules that it was read by. Version 0.1 left this out. */
  reading: count.optional(),
  row_numbers: z.custom<RowNumbers>().optional(),
  /** A later stage gets one more segment whenever the stage before it gains rows. */
  segments: z.array(segmentSchema),
  /** For the first stage a digest of the seed's rows; for a later one, the revision of the output that it holds. */
  version: z.string(),
  /** Passes over a shuffled seed that is too large to read at random, written out in their order. */
  shuffled: z.record(z.string(), segmentSchema),
});
export type StageInput = z.output<typeof stageInputSchema>;

/** What a round's markers add up to. */
export const tallySchema = z.object({
  /** Rows that went through every column. */
  settled: count,
  failed: count,
  /** The generation of its oldest failure, which tells whether `--retry-failed` has been through it. */
  oldest_failure: count.nullable(),
  /** Rows in each of its tables. */
  table_rows: z.array(count),
  accepted: count,
  rejected: count,
  undecided: count,
  /** For a merge: the revision that all of its batches hold, if they agree. */
  revision: z.string().nullable(),
  usage: usageSchema,
  losses: z.array(lossSchema),
  warnings: z.array(warningSchema),
  cells: cellCountsSchema.optional(),
});
export type Tally = z.output<typeof tallySchema>;

/** One plan, map and reduce over a set of rows. A later generation may open it again for the rows still to do. */
const roundSchema = z.object({
  id: z.string(),
  kind: z.enum(['rows', 'attempt', 'merge', 'callback', 'reshape']),
  /** From 0. */
  attempt: count,
  /** The first position that it covers. The attempts on one set of slots share it. */
  start: count,
  size: count,
  batch_size: count,
  /** For a merge or callback: changes whenever the rows that it is to take in do. */
  revision: z.string().nullable(),
  /** The generation that last closed it and made `tally`, or 0 before the first. */
  generation: count,
  tally: tallySchema,
  /** Only while some of its requests are with a provider's batch API. */
  wave: waveSchema.optional(),
});
export type Round = z.output<typeof roundSchema>;

/** A stage's reshape so far. An *intake* takes the rows that are new to a stage's reshape through all its steps. */
const reshapeStateSchema = z.object({
  /** How many positions of the stage's input it is to read, and how many it has. */
  reads: count,
  taken: count,
  /** The `reshapeRevision` at which the last intake ended. */
  revision: z.string(),
  /** How many intakes have ended, and the one under way with the number of its finished phases. */
  intakes: count,
  intake: z.object({ generation: count, phases: count }).nullable(),
  /** What it has made: the stage's rows, by position. */
  rows: stageInputSchema,
  /** The key of what each step has done. */
  records: z.string().nullable(),
  counts: z.array(reshapeCountsSchema),
  /** The rows that it has lost, and its warnings, as a round that has ended. */
  lost: roundSchema.nullable(),
});
export type ReshapeState = z.output<typeof reshapeStateSchema>;

const stageStateSchema = z.object({
  name: z.string(),
  /** The rows requested. */
  target: count,
  batch_size: count,
  /** Null for a stage without a seed. */
  input: stageInputSchema.nullable(),
  /** If its input is a review's. */
  override: overrideCountsSchema.optional(),
  reshape: reshapeStateSchema.optional(),
  /** The generation in which it began again under `rerun_from`. Its rounds' ids hold it, so they are new ones. */
  rerun_in: count.optional(),
  tables: z.array(z.object({ folder: z.string(), fields })),
  selected: count,
  rounds: z.array(roundSchema),
  /** The generation that last published its files. */
  published_by: count,
  /** Some published files differ from the committed parts, perhaps at the same size, so all are written again. */
  republish: z.boolean().optional(),
  /** Judge summaries, which cost a call each, and the output revision that they describe. */
  summaries: z
    .object({ revision: z.string(), profiles: z.array(z.unknown() as z.ZodType<PlainValue>), usage: usageSchema })
    .nullable(),
  matches: matchesSchema.optional(),
});
export type StageState = z.output<typeof stageStateSchema>;

const openRoundSchema = z.object({
  stage: count,
  round: z.string(),
  generation: count,
  batches: count,
  lanes: count,
  sweep: mapStateSchema.optional(),
});
export type OpenRound = z.output<typeof openRoundSchema>;

const changeSchema = z.object({ path: z.string(), from: z.number().nullable(), to: z.number().nullable() });
export type Change = z.output<typeof changeSchema>;

/**
 * The run's one mutable record. Every change is a conditional write, so repeated steps agree on one history, and a
 * generation that finds a higher number here knows that it has been replaced.
 */
const stateSchema = z.object({
  generation: count,
  random_seed: z.int(),
  today: z.string(),
  simulated: z.boolean(),
  first_target: count,
  /** Each `--retry-failed`. Failures older than the last are run again, by a plain resume too if that one was cut short. */
  retries: z.array(z.object({ generation: count, changes: z.array(changeSchema) })),
  /** The generation whose health check has passed. */
  healthy: count,
  /** The generation that has checked the run's files, and the rounds that it found in need of a new tally. */
  verified: count.default(0),
  miscounted: z.array(z.object({ stage: count, round: z.string() })).default([]),
  outline: z.array(z.looseObject({ name: z.string(), fields })) as unknown as z.ZodType<StageOutline[]>,
  warnings: z.array(warningSchema),
  /** The copies of the tables that `dedup` steps name as `against`. */
  against: z.record(z.string(), stageInputSchema).optional(),
  /** The copies of `stage_output_overrides`, by the stage whose output they replace. */
  overrides: z.record(z.string(), stageInputSchema).optional(),
  /** Of the stages that `rerun_from` dropped: their cost, those whose files are yet to be moved, and their generation. */
  set_aside: z.object({ usage: usageSchema, to_move: z.array(z.string()), generation: count }).optional(),
  /** The stages that have begun. */
  stages: z.array(stageStateSchema),
  open: openRoundSchema.nullable(),
  /** For each stage of the job. */
  bindings: z.array(bindingsSchema).optional(),
  reuse: reuseStateSchema.optional(),
});
export type State = z.output<typeof stateSchema>;

export interface LoadedState {
  state: State;
  tag: string;
}

/** Null until a first generation has been admitted. */
export async function loadState(store: Store): Promise<LoadedState | null> {
  let found = await findChecked(store, STATE, stateSchema);
  if (!found && (await hasRounds(store))) {
    // Read again, since the run may have begun between the two looks.
    found = await findChecked(store, STATE, stateSchema);
    if (!found) throw damaged(store, STATE, 'is missing');
  }
  return found && { state: found.record, tag: found.tag };
}

async function hasRounds(store: Store): Promise<boolean> {
  for await (const _ of store.list(ROUNDS)) return true;
  return false;
}

/** False when the state has moved on since it was loaded. Either way the caller loads it again. */
export function saveState(store: Store, state: State, ifTag: string | null): Promise<boolean> {
  return store.put(STATE, encodeChecked(state), { ifTag });
}

export function emptyTally(): Tally {
  return {
    settled: 0,
    failed: 0,
    oldest_failure: null,
    table_rows: [],
    accepted: 0,
    rejected: 0,
    undecided: 0,
    revision: null,
    usage: {},
    losses: [],
    warnings: [],
  };
}

export function batchCount(round: Round): number {
  return Math.ceil(round.size / round.batch_size);
}

/** The rows that a batch holds, in a round that fills columns. */
export function batchSize(round: Round, batch: number): number {
  return Math.min(round.batch_size, round.size - batch * round.batch_size);
}

/** How many positions of its input a stage reads. Without a reshape, each is one of its rows. */
export function positionsRead({ reshape, target }: StageState): number {
  return reshape?.reads ?? target;
}

export async function readStepRecords(store: Store, reshape: ReshapeState | undefined): Promise<StepRecord[]> {
  return reshape?.records ? readChecked(store, reshape.records, z.array(z.custom<StepRecord>())) : [];
}

export function openedRound(state: State, open: OpenRound): Round {
  return state.stages[open.stage]?.rounds.find(({ id }) => id === open.round) as Round;
}

export function withStage(state: State, index: number, change: Partial<StageState>): State {
  return { ...state, stages: state.stages.with(index, { ...(state.stages[index] as StageState), ...change }) };
}

/** The state with its open round's tally changed. */
export function withOpenTally(state: State, change: (tally: Tally) => Tally): State {
  if (!state.open) return state;
  const round = openedRound(state, state.open);
  return withRound(state, state.open.stage, { ...round, tally: change(round.tally) });
}

export function withRound(state: State, index: number, round: Round): State {
  const { rounds } = state.stages[index] as StageState;
  const at = rounds.findIndex(({ id }) => id === round.id);
  return withStage(state, index, { rounds: at < 0 ? [...rounds, round] : rounds.with(at, round), published_by: 0 });
}

export function wavesOut({ stages }: State): Wave[] {
  return stages.flatMap(({ rounds }) => rounds.flatMap(({ wave }) => wave ?? []));
}
