/** One case of the fan-out: a job with one model call for each row, against a provider whose capacity is its limits. */
import { range } from '#base';
import { openRun } from '#run';
import { operatorSchema, parseJob } from '#schema';
import { type Bill, Cloud, type Mapping } from '../lambda/cloud.ts';
import { INPUT_TOKENS, type Load, Provider, shareOf } from './provider.ts';
import { type Recording, replay } from './replay.ts';
import { ShelvedStore } from './store.ts';

const FEWEST_RECORDINGS = 4;
const RECORDED_CALLS = 50_000;

export interface Case {
  rows: number;
  max_parallel_requests: number;
  requests_per_minute?: number;
  tokens_per_minute?: number;
  max_tokens?: number;
  timeout?: number;
  /** Takes the sizing out of the plan's hands. */
  run_config?: { buffer_size?: number; max_concurrent_row_groups?: number };
  /** `calls` runs every call through the real steps. `batches` runs the real plan and a few real batches, and replays those. */
  method: 'calls' | 'batches';
}

export interface Outcome {
  batches: number;
  /** The batches whose calls were run. */
  recorded: number;
  lambdas: number;
  seconds: number;
  /** Shares of the tightest limit: the mean from the run's start to its end, and the most at any time. */
  used: number;
  peak: number;
  /** Null unless every call was run. */
  bill: Bill | null;
}

export function simulate(given: Case): Promise<Outcome> {
  const { requests_per_minute, tokens_per_minute } = given;
  const providers = [{ name: 'fixed', endpoint: 'http://127.0.0.1:9', requests_per_minute, tokens_per_minute }];
  const cloud = new Cloud(new ShelvedStore(), operatorSchema.parse({ providers }));
  return cloud.clock.run(run(cloud, given));
}

async function run(cloud: Cloud, given: Case): Promise<Outcome> {
  const capacity: Load = {
    slots: given.max_parallel_requests,
    requests: given.requests_per_minute ?? Infinity,
    tokens: given.tokens_per_minute ?? Infinity,
  };
  const began = cloud.clock.now();
  const provider = connect(cloud, capacity);
  await cloud.begin(jobOf(given));
  const mapping = await cloud.plan();
  if (!mapping)
    throw new Error(`The plan ended the run: ${(await (await openRun(cloud.store)).result()).error?.message}`);
  const planMs = cloud.clock.now() - began;
  const recordings = given.method === 'calls' ? null : await record(cloud, mapping, given.rows, capacity);
  const { ms, total, peak } = recordings
    ? replay(mapping, recordings)
    : { ms: await finish(cloud, mapping, given.rows), total: provider.total, peak: provider.peak };
  return {
    batches: mapping.batches,
    recorded: recordings?.length ?? mapping.batches,
    lambdas: mapping.lanes,
    seconds: (planMs + ms) / 1000,
    used: shareOf(total, capacity) / ((planMs + ms) / 60_000),
    peak: shareOf(peak, capacity),
    bill: recordings ? null : cloud.bill,
  };
}

function jobOf({
  rows,
  max_parallel_requests,
  tokens_per_minute,
  max_tokens,
  timeout,
  run_config = {},
}: Case): ReturnType<typeof parseJob> {
  // Only a limit on tokens looks at a prompt's length, and a short one is quicker to simulate.
  const prompt = 'word'.repeat(tokens_per_minute ? INPUT_TOKENS : 1);
  const inference_parameters = { max_parallel_requests, max_tokens, timeout };
  const config = {
    model_configs: [{ alias: 'model', model: 'model', provider: 'fixed', inference_parameters }],
    columns: [{ name: 'answer', column_type: 'llm-text', model_alias: 'model', prompt }],
  };
  return parseJob({ config, num_records: rows, random_seed: 1, run_config });
}

function connect(cloud: Cloud, capacity: Load): Provider {
  const provider = new Provider(cloud.clock, capacity);
  cloud.transport = provider.transport;
  return provider;
}

/** Returns the time that it took. */
async function finish(cloud: Cloud, mapping: Mapping, rows: number): Promise<number> {
  const began = cloud.clock.now();
  await cloud.map(mapping);
  await cloud.reduce(mapping.round);
  await cloud.plan();
  const ms = cloud.clock.now() - began;
  const { counts } = await (await openRun(cloud.store)).result();
  if (counts.produced !== rows) throw new Error(`Only ${counts.produced} of ${rows} rows were produced.`);
  return ms;
}

/** Runs batches one at a time, each with its lane's share. The first batch is left out, since the plan has begun it. */
async function record(cloud: Cloud, { round, batches }: Mapping, rows: number, capacity: Load): Promise<Recording[]> {
  const wanted = Math.max(FEWEST_RECORDINGS, Math.ceil((RECORDED_CALLS * batches) / rows));
  const recordings: Recording[] = [];
  for (const ordinal of range(1, Math.min(wanted + 1, batches - 1))) {
    const began = cloud.clock.now();
    const { total, seconds } = connect(cloud, capacity);
    await cloud.batch(round, ordinal);
    recordings.push({ ms: cloud.clock.now() - began, total, seconds });
  }
  return recordings;
}
