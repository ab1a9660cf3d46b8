interface Watched {
  machine: aws.sfn.StateMachine;
  batch: sst.aws.Function;
  api: sst.aws.ApiGatewayV2;
  deadLetters: aws.sqs.Queue;
}

/** Alarms on faults of the deployment. Rows that a model fails are no such fault: they are in the run's result. */
export function createAlarms({ machine, batch, api, deadLetters }: Watched, emails: string[]): aws.sns.Topic {
  const topic = new aws.sns.Topic('Alarms', { name: `${$app.name}-${$app.stage}-alarms` });
  for (const endpoint of new Set(emails)) {
    new aws.sns.TopicSubscription(`AlarmsTo-${endpoint}`, { topic: topic.arn, protocol: 'email', endpoint });
  }
  const alarm = (
    name: string,
    alarmDescription: string,
    [namespace, metricName]: [string, string],
    dimensions: Record<string, $util.Input<string>>,
    threshold: number,
  ): void => {
    new aws.cloudwatch.MetricAlarm(name, {
      name: `${$app.name}-${$app.stage}-${name}`,
      alarmDescription,
      namespace,
      metricName,
      dimensions,
      statistic: 'Sum',
      period: 900,
      evaluationPeriods: 1,
      comparisonOperator: 'GreaterThanOrEqualToThreshold',
      threshold,
      treatMissingData: 'notBreaching',
      alarmActions: [topic.arn],
    });
  };
  const ofBatch = { FunctionName: batch.name };
  alarm(
    'RunAbandoned',
    'A step failed on every try.',
    ['AWS/States', 'ExecutionsFailed'],
    { StateMachineArn: machine.arn },
    1,
  );
  alarm('RowsLost', 'A batch failed on every try.', ['Fanmill', 'RowsLost'], { Stage: $app.stage }, 1);
  alarm('BatchThrottles', "Batches wait for the account's Lambda quota.", ['AWS/Lambda', 'Throttles'], ofBatch, 50);
  alarm('ApiErrors', 'The API answers with 5xx.', ['AWS/ApiGateway', '5xx'], { ApiId: api.nodes.api.id }, 5);
  alarm(
    'DeadLettersWaiting',
    'An upload or event was not handled.',
    ['AWS/SQS', 'ApproximateNumberOfMessagesVisible'],
    { QueueName: deadLetters.name },
    1,
  );
  return topic;
}
