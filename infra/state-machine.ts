type State = Record<string, unknown>;

export interface MachineParts {
  partition: string;
  bucket: string;
  /** Function ARNs. */
  plan: string;
  batch: string;
  reduce: string;
}

export const STEP_TIMEOUT_SECONDS = 900;
export const MAP_LABEL = 'Batches';
export const MAP_RESULTS = 'map-results';

/** An execution fails at 25,000 history events. This many calls stay below that, even if each uses every retry. */
export const CALLS_PER_EXECUTION = 120;

const EXECUTION = { 'run_id.$': '$.run_id', 'generation.$': '$.generation' };

const backOff = (errors: string[], attempts: number, longestSeconds: number): State => ({
  ErrorEquals: errors,
  MaxAttempts: attempts,
  IntervalSeconds: 2,
  BackoffRate: 2,
  MaxDelaySeconds: longestSeconds,
  JitterStrategy: 'FULL',
});

const THROTTLED = 'Lambda.TooManyRequestsException';

const RETRIES = [
  // These run out only so that the call can be counted. A throttle says nothing about the work, so it is then made again.
  backOff([THROTTLED], 40, 120),
  backOff(
    [
      'Lambda.ServiceException',
      'Lambda.AWSLambdaException',
      'Lambda.SdkClientException',
      'Lambda.ClientExecutionTimeoutException',
      'StoreError',
    ],
    8,
    60,
  ),
  // Timeouts, memory, crashes. Their names differ from one runtime to the next.
  backOff(['States.ALL'], 3, 30),
];

const whenNext = (step: string, state: string): State => ({
  Variable: '$.step.Payload.next',
  StringEquals: step,
  Next: state,
});

/** Calls a function, and keeps only its answer, at `$.step.Payload`. */
function call(parts: MachineParts, step: 'plan' | 'batch' | 'reduce', payload: State): State {
  return {
    Type: 'Task',
    Resource: `arn:${parts.partition}:states:::lambda:invoke`,
    Parameters: { FunctionName: parts[step], Payload: { ...EXECUTION, ...payload } },
    ResultSelector: { 'Payload.$': '$.Payload' },
    ResultPath: '$.step',
    // Above the function's own, so that a retry never overlaps a call that is still running.
    TimeoutSeconds: STEP_TIMEOUT_SECONDS + 60,
    Retry: RETRIES,
  };
}

const whenThrottled = (state: string): State => ({ ErrorEquals: [THROTTLED], ResultPath: null, Next: state });

const whenHistoryIsFull = (state: string): State => ({
  Variable: '$.count.calls',
  NumericGreaterThanEquals: CALLS_PER_EXECUTION,
  Next: state,
});

function countCall(next: string): State {
  return {
    Type: 'Pass',
    Parameters: { 'calls.$': 'States.MathAdd($.count.calls, 1)' },
    ResultPath: '$.count',
    Next: next,
  };
}

/**
 * Calls one batch until it is done, however long it is throttled. One that fails on every try is left for reduce to
 * find. A machine's states need unique names, so all of these begin with `name`.
 */
function batchLoop(parts: MachineParts, name: string): Record<string, State> {
  const batch = { 'round.$': '$.round', 'item.$': '$.item' };
  const orEnd = { ErrorEquals: ['States.ALL'], ResultPath: null, Next: `${name}Ended` };
  return {
    [name]: { ...call(parts, 'batch', batch), Catch: [whenThrottled(`${name}Count`), orEnd], Next: `${name}OutOfTime` },
    [`${name}OutOfTime`]: { Type: 'Choice', Choices: [whenNext('batch', `${name}Count`)], Default: `${name}Ended` },
    [`${name}Count`]: countCall(`${name}GoesOn`),
    [`${name}GoesOn`]: { Type: 'Choice', Choices: [whenHistoryIsFull(`${name}HandOver`)], Default: name },
    [`${name}HandOver`]: {
      ...handOver(parts, '$.machine', { ...batch, 'machine.$': '$.machine' }),
      Catch: [orEnd],
      Next: `${name}Ended`,
    },
    [`${name}Ended`]: { Type: 'Succeed' },
  };
}

/** One child execution for each batch. */
function mapBatches(parts: MachineParts): State {
  return {
    Type: 'Map',
    Label: MAP_LABEL,
    ItemReader: {
      Resource: `arn:${parts.partition}:states:::s3:getObject`,
      ReaderConfig: { InputType: 'JSON' },
      Parameters: { Bucket: parts.bucket, 'Key.$': '$.step.Payload.items' },
    },
    ItemSelector: {
      ...EXECUTION,
      'round.$': '$.step.Payload.round',
      'item.$': '$$.Map.Item.Value',
      // In a child, the machine's ARN has the map's label on its end.
      'machine.$': '$$.StateMachine.Id',
      count: { calls: 0 },
    },
    MaxConcurrencyPath: '$.step.Payload.lanes',
    // A child can fail in ways that no Catch covers. A count would leave the percentage at its default of none.
    ToleratedFailurePercentage: 100,
    ItemProcessor: {
      ProcessorConfig: { Mode: 'DISTRIBUTED', ExecutionType: 'STANDARD' },
      StartAt: 'Batch',
      States: batchLoop(parts, 'Batch'),
    },
    // Without a writer, the map's result is an array with an entry for each batch.
    ResultWriter: {
      Resource: `arn:${parts.partition}:states:::s3:putObject`,
      Parameters: { Bucket: parts.bucket, Prefix: MAP_RESULTS },
    },
    ResultPath: null,
  };
}

/** Goes on in a new execution with an empty history, and waits, so the first execution spans the whole run. */
function handOver(parts: MachineParts, machinePath: string, input: State): State {
  return {
    Type: 'Task',
    Resource: `arn:${parts.partition}:states:::states:startExecution.sync:2`,
    Parameters: { 'StateMachineArn.$': machinePath, Input: { ...EXECUTION, ...input } },
    ResultPath: null,
    Retry: [backOff(['StepFunctions.SdkClientException', 'StepFunctions.ExecutionLimitExceededException'], 8, 60)],
  };
}

/** The definition, in Amazon States Language. It only calls the step that the last one named. Its input is `{run_id, generation}`. */
export function stateMachine(parts: MachineParts): { Comment: string; StartAt: string; States: Record<string, State> } {
  const orAbandon = { Catch: [{ ErrorEquals: ['States.ALL'], ResultPath: '$.error', Next: 'Abandon' }] };
  const orAgain = (state: string): State => ({ Catch: [whenThrottled(state), ...orAbandon.Catch] });
  return {
    Comment: 'One generation of a Fanmill run: plan, map the batches, reduce, and again for each attempt and stage.',
    StartAt: 'Begin',
    States: {
      Begin: { Type: 'Pass', Result: { calls: 0 }, ResultPath: '$.count', Next: 'WasHandedOver' },
      WasHandedOver: {
        Type: 'Choice',
        Choices: [
          { Variable: '$.step', IsPresent: true, Next: 'NextStep' },
          { Variable: '$.item', IsPresent: true, Next: 'LongBatch' },
        ],
        Default: 'Plan',
      },
      Plan: { ...call(parts, 'plan', {}), ...orAgain('PlanAgain'), Next: 'Count' },
      PlanAgain: { Type: 'Pass', Result: { Payload: { next: 'plan' } }, ResultPath: '$.step', Next: 'Count' },
      Batches: { ...mapBatches(parts), ...orAbandon, Next: 'Reduce' },
      Reduce: {
        ...call(parts, 'reduce', { 'round.$': '$.step.Payload.round' }),
        ...orAgain('ReduceAgain'),
        Next: 'Count',
      },
      ReduceAgain: { Type: 'Pass', Result: 'reduce', ResultPath: '$.step.Payload.next', Next: 'Count' },
      Count: countCall('NextStep'),
      NextStep: {
        Type: 'Choice',
        Choices: [
          whenNext('done', 'Done'),
          whenHistoryIsFull('HandOver'),
          whenNext('map', 'Batches'),
          whenNext('reduce', 'Reduce'),
          whenNext('wait', 'AwaitProvider'),
        ],
        Default: 'Plan',
      },
      // No function runs, and so none is paid for, while a provider works on batch jobs.
      AwaitProvider: { Type: 'Wait', SecondsPath: '$.step.Payload.seconds', Next: 'Plan' },
      HandOver: { ...handOver(parts, '$$.StateMachine.Id', { 'step.$': '$.step' }), ...orAbandon, Next: 'Done' },
      Abandon: { ...call(parts, 'reduce', { 'abandon.$': '$.error.Error' }), Next: 'Abandoned' },
      Abandoned: {
        Type: 'Fail',
        Error: 'RunAbandoned',
        Cause: "A step failed on every try. The run's result says which.",
      },
      Done: { Type: 'Succeed' },
      ...batchLoop(parts, 'LongBatch'),
    },
  };
}
