interface Sources {
  bucket: sst.aws.Bucket;
  machine: aws.sfn.StateMachine;
  deadLetters: aws.sqs.Queue;
}

type Triggered = Record<'Upload' | 'Reap' | 'Sweep', sst.aws.Function>;

/** Invokes each function asynchronously, with its event as AWS sends it. One that keeps failing is a dead letter. */
export function createTriggers(functions: Triggered, { bucket, machine, deadLetters }: Sources): void {
  for (const [name, target] of Object.entries(functions)) {
    new aws.lambda.FunctionEventInvokeConfig(`${name}Retries`, {
      functionName: target.name,
      maximumRetryAttempts: 2,
      destinationConfig: { onFailure: { destination: deadLetters.arn } },
    });
  }
  bucket.notify({
    notifications: [
      { name: 'Inbox', function: functions.Upload.arn, events: ['s3:ObjectCreated:*'], filterPrefix: 'inbox/' },
    ],
  });
  invokeOn('ExecutionEnded', functions.Reap, {
    eventPattern: $jsonStringify({
      source: ['aws.states'],
      'detail-type': ['Step Functions Execution Status Change'],
      detail: { stateMachineArn: [machine.arn], status: ['SUCCEEDED', 'FAILED', 'TIMED_OUT', 'ABORTED'] },
    }),
  });
  invokeOn('Sweep', functions.Sweep, { scheduleExpression: 'rate(5 minutes)' });
}

function invokeOn(name: string, target: sst.aws.Function, when: aws.cloudwatch.EventRuleArgs): void {
  const rule = new aws.cloudwatch.EventRule(name, when);
  const permission = new aws.lambda.Permission(`${name}Permission`, {
    action: 'lambda:InvokeFunction',
    function: target.name,
    principal: 'events.amazonaws.com',
    sourceArn: rule.arn,
  });
  new aws.cloudwatch.EventTarget(`${name}Target`, { rule: rule.name, arn: target.arn }, { dependsOn: permission });
}
