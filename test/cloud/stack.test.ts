import { execFile } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { FUNCTIONS } from '../../infra/build.ts';
import { functionGrants } from '../../infra/grants.ts';
import { allows } from './harness/aws-call.ts';
import { declaredStack, lacks, MODEL_KEY } from './harness/index.ts';
import type { Stack } from './harness/stack.ts';

const ROLES = [...FUNCTIONS, 'machine'];

describe.skipIf(lacks('sst'))('what sst.config.ts declares', () => {
  let stack: Stack;
  beforeAll(async () => void (stack = await declaredStack()));
  const mayUse = (action: string, path: string) =>
    ROLES.filter((role) =>
      allows(stack.statements(role), { action, resource: `arn:aws:s3:::${path.replace('~', stack.outputs.bucket!)}` }),
    );

  test("it checks against SST's types", async () => {
    const { code = 0, stdout } = await promisify(execFile)('npx', ['tsc', '-p', 'infra']).catch((failure) => failure);
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  });

  test('production is protected and keeps its data', () => {
    expect(stack.apps.production).toMatchObject({ protect: true, removal: 'retain' });
    expect(stack.apps.test).toMatchObject({ protect: false, removal: 'remove' });
  });

  test('every route needs IAM and is throttled, and no function has a URL', () => {
    expect(stack.all('Route').map(({ inputs }) => inputs.authorizationType)).toEqual(['AWS_IAM']);
    expect(stack.one('Integration').inputs.integrationUri).toBe(stack.lambda('api').arn);
    expect(stack.one('Stage').inputs.defaultRouteSettings.throttlingRateLimit).toBe(25);
    expect(stack.one('Api').inputs.corsConfiguration).toBeUndefined();
    expect(stack.all('FunctionUrl')).toEqual([]);
  });

  test('only its own triggers may invoke a function', () => {
    const permissions = stack.all('Permission').map(({ inputs }) => inputs);
    expect(permissions.map(({ principal }) => String(principal).split('.')[0]!).sort()).toEqual([
      'apigateway',
      'events',
      'events',
      's3',
    ]);
    for (const { sourceArn } of permissions) expect(sourceArn).toMatch(/^arn:aws:/);
  });

  test('the bucket is private, encrypted and closed to plain HTTP', () => {
    expect(stack.one('BucketPublicAccessBlock').inputs).toMatchObject({
      blockPublicAcls: true,
      blockPublicPolicy: true,
      ignorePublicAcls: true,
      restrictPublicBuckets: true,
    });
    expect(JSON.parse(stack.one('BucketPolicy').inputs.policy).Statement).toMatchObject([
      { Effect: 'Deny', Condition: [{ variable: 'aws:SecureTransport', values: ['false'] }] },
    ]);
    expect(stack.one('BucketServerSideEncryptionConfiguration').inputs.bucket).toBe(stack.outputs.bucket);
    expect(stack.all('BucketCorsConfiguration')).toEqual([]);
  });

  test('uploads, map results, idempotency keys and unfinished writes expire, and no part of a run does', () => {
    const { rules } = stack.one('BucketLifecycleConfiguration').inputs;
    expect(
      rules.map((rule) => [rule.filter.prefix, rule.expiration?.days, rule.abortIncompleteMultipartUpload]),
    ).toEqual([
      ['uploads/', 7, undefined],
      ['map-results/', 7, undefined],
      ['control/requests/', 30, undefined],
      ['', undefined, { daysAfterInitiation: 1 }],
    ]);
  });

  test('no role has a wildcard action, or one in a resource other than the end of a prefix', () => {
    for (const role of ROLES) {
      expect(stack.statements(role).length).toBeGreaterThan(1);
      for (const { Action, Resource } of stack.statements(role)) {
        for (const action of Action) expect(action).toMatch(/^\w+:\w+$/);
        if (Action.join() === 'lambda:GetAccountSettings') continue; // It takes no resource.
        for (const resource of Resource)
          expect(resource).toMatch(/^arn:aws:[^*]+$|^arn:aws:s3:::[^*]+\/[^*]+\/\*$|:execution:[^*]+:\*$/);
      }
    }
    const managed = stack.all('Role').flatMap(({ inputs }) => inputs.managedPolicyArns ?? []);
    expect(new Set(managed)).toEqual(new Set(['arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole']));
  });

  test('each role reaches only the prefixes that it works in', () => {
    expect(mayUse('s3:GetObject', 'company-seeds/approved/a.csv')).toEqual(['plan', 'api', 'upload']);
    expect(mayUse('s3:GetObject', 'company-seeds/approved-not/a.csv')).toEqual([]);
    expect(mayUse('s3:PutObject', 'company-seeds/approved/a.csv')).toEqual([]);
    expect(mayUse('s3:PutObject', '~/control/running.json')).toEqual(['api', 'upload', 'reap', 'sweep']);
    expect(mayUse('s3:PutObject', '~/runs/r/result.json')).toEqual([...FUNCTIONS]);
    expect(mayUse('s3:ListBucket', '~')).toEqual([...FUNCTIONS]);
  });

  test('the trigger watches the inbox alone, which no role can write to', () => {
    expect(stack.one('BucketNotification').inputs.lambdaFunctions).toMatchObject([
      { lambdaFunctionArn: stack.lambda('upload').arn, events: ['s3:ObjectCreated:*'], filterPrefix: 'inbox/' },
    ]);
    expect(mayUse('s3:PutObject', '~/inbox/jobs/a.csv')).toEqual([]);
  });

  test('an event that keeps failing goes to a queue that has an alarm', () => {
    const queue = stack.one('Queue');
    for (const name of ['upload', 'reap', 'sweep']) {
      const isOwn = ({ inputs }) => inputs.functionName === stack.lambda(name).arn.split(':').at(-1);
      expect(stack.one('FunctionEventInvokeConfig', isOwn).inputs.destinationConfig.onFailure.destination).toBe(
        queue.arn,
      );
      expect(allows(stack.statements(name), { action: 'sqs:SendMessage', resource: queue.arn })).toBe(true);
    }
    const alarm = stack.one('MetricAlarm', ({ inputs }) => inputs.dimensions.QueueName === queue.inputs.name);
    expect(alarm.inputs.alarmActions).toEqual([stack.one('TopicSubscription').inputs.topic]);
  });

  test('reap hears of every way that an execution can end, and sweep of the schedule', () => {
    const { inputs } = stack.one('EventRule', (rule) => rule.inputs.eventPattern);
    expect(JSON.parse(inputs.eventPattern).detail).toEqual({
      stateMachineArn: [stack.one('StateMachine').arn],
      status: ['SUCCEEDED', 'FAILED', 'TIMED_OUT', 'ABORTED'],
    });
    expect(Object.fromEntries(stack.all('EventTarget').map(({ name, inputs }) => [name, inputs.arn]))).toEqual({
      ExecutionEndedTarget: stack.lambda('reap').arn,
      SweepTarget: stack.lambda('sweep').arn,
    });
  });

  test('every log expires', () => {
    expect(stack.all('LogGroup').map(({ inputs }) => inputs.retentionInDays)).toEqual(
      Array(FUNCTIONS.length + 1).fill(30),
    );
  });

  test("a provider's key is in the secret and nowhere else, and every function may read it, since each loads the plugins", () => {
    const holders = stack.resources.filter(({ inputs }) => JSON.stringify(inputs).includes(MODEL_KEY));
    expect(holders.map(({ type }) => type)).toEqual(['SecretVersion']);
    const need = { action: 'secretsmanager:GetSecretValue', resource: stack.one('Secret').arn };
    expect(ROLES.filter((role) => allows(stack.statements(role), need))).toEqual(FUNCTIONS);
  });

  test("each bundle carries its WebAssembly, and is within Lambda's 250 MB", () => {
    for (const name of FUNCTIONS) {
      expect(stack.lambda(name).inputs.runtime).toBe('nodejs24.x');
      const folder = stack.bundles[`${name}.handler`]!;
      const files = readdirSync(folder);
      expect(files).toEqual(expect.arrayContaining([`${name}.mjs`, 'ruff_wasm_bg.wasm', 'polyglot_sql.wasm']));
      expect(files.reduce((sum, file) => sum + statSync(join(folder, file)).size, 0)).toBeLessThan(100e6);
    }
  });
});

describe("Bedrock's Marketplace models", () => {
  const place = { partition: 'aws', region: 'us-east-1', account: '1', bucket: 'data', machine: 'm' };
  const marketplace = (model: string, bedrock_subscribe = true) => {
    const bedrock_arns = [`arn:aws:bedrock:us-east-1::${model}`];
    const grants = functionGrants('plan', place, {
      seed_prefixes: [],
      personas: null,
      bedrock_arns,
      bedrock_subscribe,
    });
    return grants.filter(({ actions }) => actions.includes('aws-marketplace:Subscribe'));
  };

  test('may be subscribed to through Bedrock alone, unless the settings forbid it', () => {
    expect(marketplace('foundation-model/anthropic.claude-haiku')).toMatchObject([
      { conditions: [{ variable: 'aws:CalledViaLast', values: ['bedrock.amazonaws.com'] }] },
    ]);
    expect(marketplace('foundation-model/anthropic.claude-haiku', false)).toEqual([]);
    expect(marketplace('inference-profile/us.amazon.nova-micro-v1:0')).toEqual([]);
  });
});
