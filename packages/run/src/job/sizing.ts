/**
 * How large batches are and how many run at once, where the job leaves that to the plan. In one process, batches
 * overlap and share the limits. On Lambda each has a lane's share, which idles while the batch waits for its slowest
 * calls, so there a batch has to be long beside that wait. `bench/fan-out` measures these rules.
 */
import { getOwn, sum } from '#base';
import { groupByRoute, parallelLimit } from '#models';
import type { Job, ModelConfig, Provider, RunConfig } from '#schema';
import type { Runtime } from '../contract.ts';
import type { Driver } from '../records/driver.ts';
import type { StageInput } from '../records/state.ts';
import type { CompiledStage } from './compile.ts';
import { type Load, mostBatchesHeld, mostBatchRows, mostInputRows, timeoutSeconds } from './footprint.ts';

const DEFAULT_BATCH_ROWS = 1000;
const MOST_BATCHES = 100_000;
const LOCAL_WINDOW = 1024;
const MOST_LOCAL_LANES = 512;
/** A Lambda has 1,024 file descriptors, and each request in flight takes one. */
const LAMBDA_WINDOW = 768;
/** Requests in flight in a lane. A Lambda is paid for while it waits, so only short batches get narrow lanes. */
const LANE_WIDTH = { usual: 384, least: 32 };
/** Calls in a batch for each socket of its lane. The slowest of a lane's calls takes as long as about eight. */
const CALLS_PER_SOCKET = { usual: 128, least: 64 };
/**
 * How long a batch lasts at the pace of a limit per minute. With a `timeout` of 60 s it fits in one Lambda call. With
 * the default it takes two, and batches of 8.5 or 17 minutes use about as much of the limit on average.
 */
const PACED_BATCH_MINUTES = 12;
/** Calls with fewer tokens are quick, and need few sockets. */
const TOKENS_PER_SLOW_CALL = 500;
/** Rows pass through every model, so the tightest sets the pace, and all together are at most this much busier. */
const MOST_IMBALANCE = 8;
/** Shares are rounded down, which must leave this much of each limit. */
const LEAST_SHARED_OUT = 0.9;

interface Place {
  job: Job;
  driver: Driver;
  runtime: Runtime;
}

/** What the run may ask of one model. */
interface Limit {
  sockets: number;
  requestsPerMinute: number;
  /** By requests, or by tokens at a guess. */
  callsPerMinute: number;
  /** The sockets that its limits per minute can keep busy, if calls take a third of their timeout on average. */
  pacedSockets: number;
}

export function chooseBatchSize(place: Place, stage: CompiledStage, load: Load): number {
  const { job, driver } = place;
  const { rows, input } = load;
  if (job.run_config.buffer_size !== undefined) return job.run_config.buffer_size;
  const least = Math.max(Math.min(DEFAULT_BATCH_ROWS, mostInputRows(input, driver)), Math.ceil(rows / MOST_BATCHES));
  if (!driver.separateProcesses) return least;
  const most = mostBatchRows(stage, load);
  const limits = limitsOf(stage.config.models, place.runtime.operator.providers);
  const lanes = sharedOut(limits, lambdasFor(place, stage, limits, most));
  const calls = Math.min(
    CALLS_PER_SOCKET.usual * sum(limits, ({ sockets }) => sockets),
    PACED_BATCH_MINUTES * sum(limits, ({ callsPerMinute }) => callsPerMinute),
  );
  const wanted = limits.length === 0 ? most : Math.min(most, calls / lanes / callsPerRow(stage));
  if (wanted <= least) return least;
  // Every lane gets as many batches as the others, so that none is left to finish alone.
  const turns = Math.max(Math.round(rows / lanes / wanted), Math.ceil(rows / lanes / most), 1);
  return Math.max(least, Math.ceil(rows / lanes / turns));
}

/** How many batches run at once. `stage` is null for a round that fills no columns. */
export function chooseLanes(
  place: Place,
  stage: CompiledStage | null,
  batches: number,
  batchSize: number,
  input: StageInput | null,
): number {
  const asked = place.job.run_config.max_concurrent_row_groups;
  const models = stage?.config.models ?? [];
  if (batches <= 1) return 1;
  if (!place.driver.separateProcesses) {
    // Batches that only wait for their last slow rows must not leave the models idle.
    const wanted = Math.min(
      MOST_LOCAL_LANES,
      mostBatchesHeld(input, batchSize),
      3 + Math.ceil((8 * parallelLimit(models)) / batchSize),
    );
    return Math.min(batches, asked ?? wanted);
  }
  const limits = limitsOf(models, place.runtime.operator.providers);
  const lanes = Math.min(batches, lambdasFor(place, stage, limits, batchSize));
  if (asked !== undefined) return lanes;
  // The fewest lanes that need no more turns.
  return sharedOut(limits, Math.ceil(batches / Math.ceil(batches / lanes)));
}

/** The most cells in flight in one process. More than the models admit, so that a freed socket never waits for a row. */
export function chooseWindow(config: RunConfig, models: ModelConfig[], driver: Driver): number {
  if (driver.separateProcesses) return Math.min(config.max_in_flight_tasks ?? Infinity, LAMBDA_WINDOW);
  return config.max_in_flight_tasks ?? Math.max(LOCAL_WINDOW, 2 * parallelLimit(models));
}

/** As few as can fill the limits with batches of this size. */
function lambdasFor({ job, driver }: Place, stage: CompiledStage | null, limits: Limit[], rows: number): number {
  const fitting = Math.floor((rows * callsPerRow(stage)) / CALLS_PER_SOCKET.least);
  const width = Math.min(rows, LANE_WIDTH.usual, Math.max(LANE_WIDTH.least, fitting));
  const each = limits.map(({ sockets, pacedSockets }) =>
    Math.min(sockets / width, pacedSockets / Math.min(rows, LAMBDA_WINDOW)),
  );
  const filling =
    limits.length === 0 ? Infinity : Math.ceil(Math.min(sum(each, Number), MOST_IMBALANCE * Math.min(...each)));
  // A lane needs a whole request of every limit, or together they would pass it.
  const wanted = job.run_config.max_concurrent_row_groups ?? filling;
  return Math.min(wanted, driver.mostLanes, ...countable(limits));
}

/** The most lanes, up to these, among which every limit divides with little left over. */
function sharedOut(limits: Limit[], lanes: number): number {
  const isWasteful = (count: number): boolean =>
    countable(limits).some((limit) => Math.floor(limit / count) * count < LEAST_SHARED_OUT * limit);
  let count = lanes;
  while (count > 1 && isWasteful(count)) count--;
  return count;
}

function countable(limits: Limit[]): number[] {
  return limits.flatMap(({ sockets, requestsPerMinute }) => [sockets, requestsPerMinute]);
}

function limitsOf(models: ModelConfig[], providers: readonly Provider[]): Limit[] {
  return groupByRoute(models).map(({ models: aliases, cap }) => {
    const provider = providers.find(({ name }) => name === aliases[0].provider);
    const levels = [provider, provider && getOwn(provider.models, aliases[0].model)];
    const tightest = (unit: 'requests' | 'tokens'): number =>
      Math.min(...levels.map((level) => level?.[`${unit}_per_minute`] ?? Infinity));
    const callsPerMinute = Math.min(tightest('requests'), tightest('tokens') / TOKENS_PER_SLOW_CALL);
    const pacedSockets = ((callsPerMinute / 60) * Math.max(...aliases.map(timeoutSeconds))) / 3;
    return { sockets: cap, requestsPerMinute: tightest('requests'), callsPerMinute, pacedSockets };
  });
}

function callsPerRow(stage: CompiledStage | null): number {
  return Math.max(1, stage?.config.columns.filter(({ modelAliases }) => modelAliases.length > 0).length ?? 0);
}
