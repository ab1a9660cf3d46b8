import assert from 'node:assert/strict';
import { collect, randomAt, randomKey, toPlain } from '#base';
import { beginRun, openRun } from '#run';
import { type Counts, type Result, stagesOf, totalUsage } from '#schema';
import type { Store } from '#store';
import { readParquet } from '#tables';
import { damageFiles } from './damage.ts';
import { Execution } from './machine.ts';
import { SCENARIOS, type Scenario } from './scenarios.ts';
import { type Faults, World } from './world.ts';

export { SCENARIOS };

const MOST_GENERATIONS = 50;
const MOST_DAMAGES = 2;

/** The scenario and the mix of faults that a seed stands for. Each leaves some kinds out, so that others show. */
export function drawSchedule(seed: number): { scenario: Scenario; faults: Faults } {
  const random = randomAt(randomKey('schedule', seed), 0);
  const scenario = SCENARIOS[Math.floor(random() * SCENARIOS.length)];
  const maybe = (most: number) => (random() < 0.5 ? random() * most : 0);
  const faults: Faults = {
    crash: maybe(0.08),
    storeError: maybe(0.03),
    lostReply: maybe(0.1),
    stall: maybe(0.03),
    duplicate: maybe(0.5),
    throttle: maybe(0.4),
    unavailable: maybe(0.2),
    interruption: maybe(1),
    lambdaMs: random() < 0.4 ? 5000 + random() * 5000 : undefined,
    batchTries: scenario.mayLoseBatches && random() < 0.5 ? 1 : undefined,
    pause: maybe(0.1),
    slowReply: maybe(0.1),
    damage: maybe(1),
  };
  return { scenario, faults };
}

/** Runs the scenario to its end, resuming as a user would, and checks everything that it promises on the way. */
export async function simulate(scenario: Scenario, seed: number, faults: Faults, log?: (line: string) => void) {
  const expected = await baselineOf(scenario);
  const world = new World(seed, faults, log);
  world.earlier = expected.earlier;
  const { outcome, result } = await world.clock.run(runToTheEnd(world, scenario, expected.outcome));
  assert.deepEqual(outcome, expected.outcome, "the output differs from the fault-free run's");
  assert.deepEqual(
    new Set(world.answered),
    new Set(expected.prompts),
    'other calls were made than in the fault-free run',
  );
  const { requests } = totalUsage(result.usage);
  assert.ok(requests <= world.answered.length, 'a call was counted twice');
  assert.deepEqual(world.batchApis.billedTwice, [], 'a line of a batch job was billed twice');
  assert.deepEqual(world.batchApis.provider.running, [], 'a batch job was left running');
  // A try that overlaps another can't know what that one is paying for.
  if (!world.hasOverlapped) {
    assert.deepEqual(world.paidTwice, [], 'a stored answer was paid for again');
    assert.ok(requests >= expected.prompts.length, 'a call whose answer was used was not counted');
  }
  return world;
}

type Outcome = Awaited<ReturnType<typeof read>>['outcome'];

const baselines = new Map<Scenario, { outcome: Outcome; prompts: string[]; points: number; earlier: Store }>();

export async function baselineOf(scenario: Scenario) {
  let baseline = baselines.get(scenario);
  if (!baseline) {
    const world = new World(0, {});
    if (scenario.earlier) world.earlier = await readOnlyRun({ ...scenario, job: scenario.earlier, inputs: undefined });
    const { outcome } = await world.clock.run(runToTheEnd(world, scenario));
    baseline = { outcome, prompts: world.answered, points: world.points, earlier: world.earlier };
  }
  baselines.set(scenario, baseline);
  return baseline;
}

async function readOnlyRun(scenario: Scenario): Promise<Store> {
  const world = new World(0, {});
  await world.clock.run(runToTheEnd(world, scenario));
  const refuse = () => assert.fail('the earlier run was written to');
  return Object.assign(world.store, { location: 'earlier', put: refuse, copy: refuse, remove: refuse });
}

async function runToTheEnd(world: World, scenario: Scenario, expected?: Outcome) {
  const { job } = scenario;
  const strays: Promise<unknown>[] = [];
  let retryFailed = false;
  let [isDamaged, damages] = [false, 0];
  for (let tries = 0; tries < MOST_GENERATIONS; tries++) {
    const resume = tries === 0 ? 'never' : 'always';
    const { generation } = await beginRun(world.store, { ...job, resume }, world.runtime(), {
      maxLanes: 3,
      retryFailed,
    });
    const execution = new Execution(world, generation);
    // A generation that dies before it has mended the files leaves nothing to check.
    await execution.run({ mayBeInterrupted: !isDamaged });
    strays.push(Promise.resolve().then(() => settle(execution.strays)));
    const seen = await read(world);
    check(seen, expected);
    await checkFates(world, scenario, seen);
    retryFailed = seen.outcome.failures.some(({ failure_kind }) => failure_kind === 'batch_lost');
    isDamaged = damages < MOST_DAMAGES && seen.result.status !== 'running' && world.strikes('damage');
    if (isDamaged) {
      damages++;
      await Promise.all(strays);
      await damageFiles(world);
    }
    if (isDamaged || retryFailed || !['succeeded', 'partial', 'failed'].includes(seen.result.status)) continue;
    if (seen.result.error && !['no_records', 'retry_exhausted'].includes(seen.result.error.code)) {
      assert.equal(seen.result.error.code, 'step_failed', seen.result.error.message);
      continue;
    }
    await Promise.all(strays);
    const later = await read(world);
    check(later, expected);
    assert.deepEqual(later.result, seen.result, 'a late try changed the result');
    return later;
  }
  throw new Error(`The run did not end in ${MOST_GENERATIONS} generations.`);
}

async function settle(growing: Promise<unknown>[]) {
  for (const stray of growing) await stray;
}

async function read({ store }: World) {
  const run = await openRun(store);
  const result = await run.result();
  const rows = (await collect(run.rows())).flat().map((row) => toPlain(row));
  const published = [];
  for await (const { key } of store.list('parquet-files/')) {
    published.push(
      ...(await readParquet((await store.get(key))?.body ?? Buffer.of(), await run.fields())).map((row) =>
        toPlain(row),
      ),
    );
  }
  const stored = JSON.parse((await store.get('result.json'))?.body.toString() ?? 'null');
  const { status, counts, retry, stages } = result;
  const outcome = {
    status,
    counts,
    retry,
    reused: result.reuse?.columns,
    stages: stages.map((stage) => stage.counts),
    rows,
    failures: await collect(run.failures()),
    unresolved: await collect(run.unresolved()),
  };
  return { result, outcome, published, stored };
}

/** What holds after every generation, however it ended. */
function check({ result, outcome, published, stored }: Awaited<ReturnType<typeof read>>, expected?: Outcome) {
  const ids = outcome.rows.map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length, 'a row is doubled');
  for (const row of expected && result.status === 'running' ? [] : outcome.rows) {
    const same = expected?.rows.find(({ id }) => id === row.id);
    if (same) assert.deepEqual(row, same, 'a committed row is wrong');
  }
  if (result.status === 'running') return;
  for (const counts of [result.counts, ...outcome.stages]) checkLedger(counts);
  // A generation that ended before its plan took the run over has published nothing.
  if (stored?.started_at !== result.started_at) return;
  assert.deepEqual({ ...stored, terminal_failures: null }, result, 'result.json is not the result');
  assert.deepEqual(published, outcome.rows, 'parquet-files/ does not hold the committed rows');
  assert.equal(outcome.rows.length, result.counts.produced, 'the ledger miscounts the rows');
  assert.equal(outcome.failures.length, failedIn(result), 'the ledger miscounts the failures');
}

/** Counts a stage's ledger again from the ids, since the engine takes `cancelled` as what the other states leave. */
async function checkFates(
  { store }: World,
  { job, inputs }: Scenario,
  { result, outcome }: Awaited<ReturnType<typeof read>>,
) {
  const run = await openRun(store);
  // A generation that ended before its plan had read the seed knows of no rows.
  if (!inputs || result.status === 'running' || (result.stages[0] ?? result).counts.requested === 0) return;
  let given = inputs;
  for (const [index, { name }] of stagesOf(job).entries()) {
    const { counts, status } = result.stages[index] ?? result;
    if (status === 'pending') return;
    const here = ({ stage = name }) => stage === name;
    const ended = {
      produced: (await collect(run.rows(name))).flat().map(({ id }) => id),
      failed: outcome.failures.filter(here).map(({ seed_record_id }) => seed_record_id),
      rejected: outcome.unresolved
        .filter((slot) => here(slot) && slot.state === 'rejected')
        .map(({ seed_record_id }) => seed_record_id),
    };
    const ids = Object.values(ended).flat();
    assert.equal(new Set(ids).size, ids.length, 'a row has two fates');
    const [produced, failed, rejected] = Object.values(ended).map(({ length }) => length);
    const cancelled = given.filter((id) => !ids.includes(id)).length;
    assert.deepEqual(counts, { requested: given.length, produced, failed, rejected, filtered: 0, cancelled });
    if (cancelled > 0) return;
    given = ended.produced as string[];
  }
}

function failedIn({ counts, stages }: Result) {
  return stages.length === 0 ? counts.failed : stages.reduce((failed, stage) => failed + stage.counts.failed, 0);
}

function checkLedger({ requested, ...states }: Counts) {
  const all = Object.values(states);
  assert.ok(
    all.every((count) => count >= 0) && all.reduce((a, b) => a + b) === requested,
    'the ledger does not add up',
  );
}
