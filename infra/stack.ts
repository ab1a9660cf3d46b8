import { join } from 'node:path';
import { createAlarms } from './alarms.ts';
import { createApi } from './api.ts';
import { createBucket } from './bucket.ts';
import { buildFunctions, type FunctionName } from './build.ts';
import { functionGrants, type Grant, type Place } from './grants.ts';
import { createMachine } from './machine.ts';
import { createSecrets } from './secrets.ts';
import { STEP_TIMEOUT_SECONDS } from './state-machine.ts';
import { createTriggers } from './triggers.ts';

const API_TIMEOUT_SECONDS = 29;
const FOURTEEN_DAYS_IN_SECONDS = 14 * 24 * 3_600;

/** Everything that one deployment is made of. What it returns, `sst deploy` prints and keeps in `.sst/outputs.json`. */
export function createStack(): Record<string, $util.Output<unknown>> {
  const { folder, settings } = buildFunctions($app.stage, join($cli.paths.work, 'functions', $app.stage));
  const secrets = createSecrets(settings.secrets);
  const bucket = createBucket(settings);
  const place: $util.Output<Place> = $output({
    partition: aws.getPartitionOutput().partition,
    region: aws.getRegionOutput().region,
    account: aws.getCallerIdentityOutput().accountId,
    bucket: bucket.name,
    // A name that is known beforehand lets the machine's role name the machine.
    machine: `${$app.name}-${$app.stage}`,
  });

  const functions: Record<string, $util.Output<string>> = {};
  const createFunction = (
    name: FunctionName,
    seconds: number,
    environment: Record<string, $util.Input<string>> = {},
    moreGrants: $util.Input<Grant[]> = [],
  ): sst.aws.Function => {
    // Even `reap` and `sweep` need the keys: they load the plugins to end a run, and a plugin may need its key to load.
    const created = new sst.aws.Function(name.charAt(0).toUpperCase() + name.slice(1), {
      bundle: join(folder, name),
      handler: `${name}.handler`,
      runtime: 'nodejs24.x',
      architecture: 'arm64',
      memory: `${settings.memory_mb} MB`,
      timeout: `${seconds} seconds`,
      logging: { retention: settings.log_retention },
      environment: { ...secrets.environment, FANMILL_STAGE: $app.stage, FANMILL_BUCKET: bucket.name, ...environment },
      permissions: $output({ at: place, more: [moreGrants, secrets.grants] }).apply(({ at, more }) => [
        ...functionGrants(name, at, settings),
        ...more.flat(),
      ]),
      dev: false,
    });
    functions[name] = created.name;
    return created;
  };

  const batch = createFunction('batch', STEP_TIMEOUT_SECONDS);
  const machine = createMachine(place, {
    plan: createFunction('plan', STEP_TIMEOUT_SECONDS),
    batch,
    reduce: createFunction('reduce', STEP_TIMEOUT_SECONDS),
  });

  const withMachine = { FANMILL_STATE_MACHINE_ARN: machine.arn };
  const deadLetters = new aws.sqs.Queue('DeadLetters', {
    name: `${$app.name}-${$app.stage}-dead-letters`,
    messageRetentionSeconds: FOURTEEN_DAYS_IN_SECONDS,
    sqsManagedSseEnabled: true,
  });
  const toDeadLetters = deadLetters.arn.apply((arn) => [{ actions: ['sqs:SendMessage'], resources: [arn] }]);
  // Each may write the result of a run that never got to its end, which is as much work as a step's.
  const triggered = (name: FunctionName): sst.aws.Function =>
    createFunction(name, STEP_TIMEOUT_SECONDS, withMachine, toDeadLetters);
  createTriggers(
    { Upload: triggered('upload'), Reap: triggered('reap'), Sweep: triggered('sweep') },
    { bucket, machine, deadLetters },
  );
  const api = createApi(createFunction('api', API_TIMEOUT_SECONDS, withMachine), settings);
  const alarms = createAlarms({ machine, batch, api, deadLetters }, settings.alarm_emails);

  return {
    stage: $output($app.stage),
    url: api.url,
    bucket: bucket.name,
    region: place.region,
    state_machine: machine.arn,
    functions: $output(functions),
    dead_letters: deadLetters.url,
    alarm_topic: alarms.arn,
    invoke_arn: $interpolate`${api.nodes.api.executionArn}/*`,
  };
}
