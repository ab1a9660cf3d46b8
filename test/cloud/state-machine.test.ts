import { DescribeExecutionCommand, GetExecutionHistoryCommand, StartExecutionCommand } from '@aws-sdk/client-sfn';
import validate from 'asl-validator';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { CALLS_PER_EXECUTION, STEP_TIMEOUT_SECONDS, stateMachine } from '../../infra/state-machine.ts';
import { type Cloud, lacks, type StepScript, startCloud } from './harness/index.ts';

const arn = (name: string) => `arn:aws:lambda:us-east-1:123456789012:function:${name}`;
const parts = { partition: 'aws', bucket: 'data', plan: arn('plan'), batch: arn('batch'), reduce: arn('reduce') };
const definition = JSON.parse(JSON.stringify(stateMachine(parts)));

// moto differs from AWS on each of these, so they are asserted on the definition itself.
describe('the definition', () => {
  const { Plan, Batches, Reduce, Abandon, HandOver } = definition.States;
  const { Batch } = Batches.ItemProcessor.States;
  const calls = [Plan, Batch, Reduce, Abandon];

  test('is valid Amazon States Language', () => {
    expect(validate(definition).errorsText()).toBe('');
    expect(Batches.Label).toMatch(/^\w{1,40}$/);
  });

  test('retries every call with jitter, a timeout or a crash included, and never the whole map', () => {
    for (const { Retry, TimeoutSeconds } of calls) {
      expect(Retry.map((retrier) => retrier.ErrorEquals.includes('States.ALL'))).toEqual([false, false, true]);
      expect(Retry.every((retrier) => retrier.JitterStrategy === 'FULL')).toBe(true);
      expect(TimeoutSeconds).toBeGreaterThan(STEP_TIMEOUT_SECONDS);
    }
    expect(Batches.Retry).toBeUndefined();
  });

  test('no batch can fail the map, and whatever else fails leads to a result', () => {
    expect([Batches.ToleratedFailurePercentage, Batches.ToleratedFailureCount]).toEqual([100, undefined]);
    expect(Batch.Catch.at(-1)).toMatchObject({ ErrorEquals: ['States.ALL'], Next: 'BatchEnded' });
    for (const state of [Plan, Batches, Reduce, HandOver]) {
      expect(state.Catch.at(-1)).toMatchObject({ ErrorEquals: ['States.ALL'], Next: 'Abandon' });
    }
  });

  test('the list of batches and their results stay in S3, and each batch has a history of its own', () => {
    expect(Batches).toMatchObject({
      ItemReader: { Parameters: { Bucket: 'data' } },
      ResultWriter: { Parameters: { Bucket: 'data' } },
      ResultPath: null,
      ItemProcessor: { ProcessorConfig: { Mode: 'DISTRIBUTED', ExecutionType: 'STANDARD' } },
    });
  });

  test('an execution stays under 25,000 events even if every call uses every retry', () => {
    const tries = 1 + Plan.Retry.reduce((sum, retrier) => sum + retrier.MaxAttempts, 0);
    // A try is scheduled, started and ended. Twenty more cover a call's own states and a map before it.
    expect((CALLS_PER_EXECUTION + 2) * (3 * tries + 20)).toBeLessThan(25_000);
  });
});

describe.skipIf(lacks())('the deployed machine, with scripted steps', () => {
  let cloud: Cloud;
  let executions = 0;
  beforeAll(async () => {
    cloud = await startCloud();
    cloud.events.delivering = false;
  });
  afterEach(() => expect(cloud.denied).toEqual([]));
  afterAll(() => cloud?.stop());

  async function execute(script: StepScript) {
    const calls: [string, object][] = [];
    cloud.script = (name, event) => {
      const { run_id, generation, ...rest } = event;
      calls.push([name, rest]);
      return run_id === 'r' && generation === 2 ? script(name, event) : 'WrongInput';
    };
    const start = {
      stateMachineArn: cloud.machineArn,
      name: `e${executions++}`,
      input: '{"run_id":"r","generation":2}',
    };
    const { executionArn } = await cloud.sfn.send(new StartExecutionCommand(start));
    await cloud.events.settled();
    const { status, output } = await cloud.sfn.send(new DescribeExecutionCommand({ executionArn }));
    return { status, output, calls, executionArn };
  }

  async function mapOf(batches: number) {
    const items = `runs/r/_work/items-${batches}.json`;
    await cloud.store.put(items, JSON.stringify(Array.from({ length: batches }, (_, ordinal) => ({ ordinal }))));
    return { next: 'map', round: 'r1', items, batches, lanes: 1 };
  }

  const inTurn =
    (...answers: (string | object)[]) =>
    () =>
      answers.shift() ?? 'NoMoreAnswers';
  const done = { next: 'done' };

  test('calls the step that the last one named', async () => {
    const batch = (ordinal: number) => ['batch', { round: 'r1', item: { ordinal } }];
    const [plan, reduce] = [
      ['plan', {}],
      ['reduce', { round: 'r1' }],
    ];
    const { status, calls } = await execute(
      inTurn(
        { next: 'plan' },
        await mapOf(2),
        { next: 'batch' },
        done,
        done,
        { next: 'reduce', round: 'r1' },
        { next: 'plan', round: 'r1' },
        await mapOf(0),
        done,
      ),
    );
    expect(calls).toEqual([plan, plan, batch(0), batch(0), batch(1), reduce, reduce, plan, reduce]);
    expect(status).toBe('SUCCEEDED');
  });

  test('waits out throttles and service errors, which use up none of the tries for a crash', async () => {
    const faults = [...Array(6).fill('Lambda.TooManyRequestsException'), ...Array(4).fill('StoreError')];
    const crashes = ['Sandbox.Timedout', 'Runtime.OutOfMemory', 'Runtime.ExitError'];
    const { status, calls } = await execute(inTurn(...faults, 'Lambda.ServiceException', ...crashes, done));
    expect(calls).toEqual(Array(15).fill(['plan', {}]));
    expect(status).toBe('SUCCEEDED');
  });

  test('calls each step again when throttles have used up its tries', async () => {
    const throttles = Array(42).fill('Lambda.TooManyRequestsException');
    const { status, calls } = await execute(
      inTurn(...throttles, await mapOf(1), ...throttles, done, ...throttles, done),
    );
    const steps = [
      ['plan', {}],
      ['batch', { round: 'r1', item: { ordinal: 0 } }],
      ['reduce', { round: 'r1' }],
    ];
    expect(calls).toEqual(steps.flatMap((step) => Array(43).fill(step)));
    expect(status).toBe('SUCCEEDED');
  });

  test("hands a batch over to a new execution before its history is full, and reduces when that one's done", async () => {
    const going = Array(CALLS_PER_EXECUTION + 1).fill({ next: 'batch' });
    const started = () => cloud.calls.filter(({ action }) => action === 'states:StartExecution').length;
    const before = started();
    const { status, calls } = await execute(inTurn(await mapOf(1), ...going, done, done));
    expect(calls.slice(-2)).toEqual([
      ['batch', { round: 'r1', item: { ordinal: 0 } }],
      ['reduce', { round: 'r1' }],
    ]);
    expect([status, calls.length, started() - before]).toEqual(['SUCCEEDED', CALLS_PER_EXECUTION + 4, 1]);
  });

  test.each(['plan', 'reduce'])('abandons the run when %s fails on every try', async (failing) => {
    const map = await mapOf(0);
    const { status, calls } = await execute((name, event) =>
      event.abandon ? done : name === failing ? 'TypeError' : map,
    );
    expect(calls.slice(-5).map(([name]) => name)).toEqual([...Array(4).fill(failing), 'reduce']);
    expect(calls.at(-1)).toEqual(['reduce', { abandon: 'TypeError' }]);
    expect(status).toBe('FAILED');
  });

  test('abandons the run when the map cannot read its list', async () => {
    const { status, calls } = await execute(inTurn({ ...(await mapOf(0)), items: 'runs/r/missing.json' }, done));
    expect(calls.at(-1)).toEqual(['reduce', { abandon: expect.any(String) }]);
    expect(status).toBe('FAILED');
  });

  test('its state is no larger for more batches', async () => {
    const sizes: number[] = [];
    for (const batches of [1, 9]) {
      const map = await mapOf(batches);
      sizes.push((await execute((name) => (name === 'plan' ? map : done))).output!.length);
    }
    expect(sizes[1]).toBe(sizes[0]);
    expect(sizes[0]).toBeLessThan(200);
  });

  test('hands a long run over to a new execution, in the middle of a round, and ends when that one does', async () => {
    const planning = Array(CALLS_PER_EXECUTION - 1).fill({ next: 'plan' });
    const { status, calls, executionArn } = await execute(inTurn(...planning, await mapOf(1), done, done));
    expect(calls.slice(CALLS_PER_EXECUTION).map(([name]) => name)).toEqual(['batch', 'reduce']);
    expect(status).toBe('SUCCEEDED');
    const { events = [] } = await cloud.sfn.send(new GetExecutionHistoryCommand({ executionArn }));
    const entered = events.flatMap((event) => event.stateEnteredEventDetails?.name ?? []);
    expect(entered.slice(-2)).toEqual(['HandOver', 'Done']);
    expect(entered).not.toContain('Reduce');
  });
});
