import type { FunctionName, StackSettings } from './build.ts';
import { MAP_LABEL, MAP_RESULTS } from './state-machine.ts';

export interface Grant {
  actions: string[];
  resources: string[];
  conditions?: { test: string; variable: string; values: string[] }[];
}

export interface Place {
  partition: string;
  region: string;
  account: string;
  bucket: string;
  /** The state machine's name. */
  machine: string;
}

const READ = ['s3:GetObject'];
const WRITE = ['s3:GetObject', 's3:PutObject'];
// A copy carries its source's tags, which an uploader or a malware scan may have set, and is refused without these.
const COPY_FROM = [...READ, 's3:GetObjectTagging'];
const COPY_TO = ['s3:PutObject', 's3:PutObjectTagging'];
const OWN = [...COPY_FROM, ...COPY_TO, 's3:DeleteObject', 's3:AbortMultipartUpload'];

export function machineArn({ partition, region, account, machine }: Place, kind = 'stateMachine'): string {
  return `arn:${partition}:states:${region}:${account}:${kind}:${machine}`;
}

function objects({ partition, bucket }: Place, actions: string[], ...folders: string[]): Grant {
  return { actions, resources: folders.map((folder) => `arn:${partition}:s3:::${bucket}/${folder}/*`) };
}

/** Without `ListBucket` on the whole bucket, S3 answers 403 for a key that is merely absent. */
function listing({ partition }: Place, buckets: string[]): Grant {
  return {
    actions: ['s3:ListBucket'],
    resources: [...new Set(buckets)].map((name) => `arn:${partition}:s3:::${name}`),
  };
}

/** The first call to a model that is sold in AWS Marketplace subscribes the account to it, in the caller's name. */
function bedrock({ bedrock_arns, bedrock_subscribe }: StackSettings): Grant[] {
  const invoke = { actions: ['bedrock:InvokeModel'], resources: bedrock_arns };
  const areAmazons = bedrock_arns.every((arn) => /[/.]amazon\./.test(arn));
  if (areAmazons || !bedrock_subscribe) return [invoke];
  const subscribe = {
    actions: ['aws-marketplace:Subscribe', 'aws-marketplace:Unsubscribe', 'aws-marketplace:ViewSubscriptions'],
    // These actions take no resource. Only Bedrock may use them, and so only for a model that the role may invoke.
    resources: ['*'],
    conditions: [{ test: 'StringEquals', variable: 'aws:CalledViaLast', values: ['bedrock.amazonaws.com'] }],
  };
  return [invoke, subscribe];
}

const SEED_READERS: FunctionName[] = ['plan', 'api', 'upload'];
const MODEL_CALLERS: FunctionName[] = ['plan', 'batch', 'reduce', 'api'];
const QUEUE_KEEPERS: FunctionName[] = ['api', 'upload', 'reap', 'sweep'];

/** What a function's role allows, besides writing its own log. */
export function functionGrants(name: FunctionName, place: Place, settings: StackSettings): Grant[] {
  const outside = [
    // Batches read the run's snapshot, never the seed itself.
    ...(SEED_READERS.includes(name) ? settings.seed_prefixes : []),
    ...(settings.personas ? [settings.personas] : []),
  ].map((url) => url.slice('s3://'.length));
  const grants = [
    listing(place, [place.bucket, ...outside.map((path) => path.slice(0, path.indexOf('/')))]),
    objects(place, OWN, 'runs'),
    { actions: READ, resources: outside.map((path) => `arn:${place.partition}:s3:::${path}*`) },
  ];
  if (name === 'plan') grants.push(objects(place, READ, 'uploads'));
  if (name === 'api') grants.push(objects(place, WRITE, 'uploads'));
  if (name === 'upload')
    grants.push(objects(place, COPY_FROM, 'inbox'), objects(place, [...READ, ...COPY_TO], 'uploads'));
  if (MODEL_CALLERS.includes(name)) {
    grants.push(...bedrock(settings), {
      actions: WRITE,
      resources: [`arn:${place.partition}:s3:::${place.bucket}/control/shares.json`],
    });
  }
  if (QUEUE_KEEPERS.includes(name)) {
    grants.push(
      objects(place, [...WRITE, 's3:DeleteObject'], 'control'),
      // The quota is the account's, so there is no resource to name.
      { actions: ['lambda:GetAccountSettings'], resources: ['*'] },
      { actions: ['states:StartExecution'], resources: [machineArn(place)] },
      { actions: ['states:DescribeExecution'], resources: [`${machineArn(place, 'execution')}:*`] },
    );
  }
  return grants.filter(({ resources }) => resources.length > 0);
}

export function machineGrants(place: Place, stepArns: string[]): Grant[] {
  const executions = machineArn(place, 'execution');
  const { partition, region, account } = place;
  return [
    { actions: ['lambda:InvokeFunction'], resources: stepArns },
    objects(place, READ, 'runs'),
    objects(place, [...WRITE, 's3:ListMultipartUploadParts', 's3:AbortMultipartUpload'], MAP_RESULTS),
    // The map's children, and the execution that a long run is handed over to, are executions of this same machine.
    { actions: ['states:StartExecution'], resources: [machineArn(place)] },
    {
      actions: ['states:DescribeExecution', 'states:StopExecution'],
      resources: [`${executions}:*`, `${executions}/${MAP_LABEL}:*`],
    },
    // Step Functions waits for another execution through this rule, which it manages.
    {
      actions: ['events:PutRule', 'events:PutTargets', 'events:DescribeRule'],
      resources: [
        `arn:${partition}:events:${region}:${account}:rule/StepFunctionsGetEventsForStepFunctionsExecutionRule`,
      ],
    },
  ];
}
