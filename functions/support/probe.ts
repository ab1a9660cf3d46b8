/** Tries a function's permissions under its own role, for the smoke check. It changes no data and runs no model. */
import * as s3 from '@aws-sdk/client-s3';
import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import * as z from 'zod';
import { getOwn, messageOf } from '#base';
import { BRISK, s3Client } from './aws.ts';
import { deployment } from './deployment.ts';
import { readQuota } from './quota.ts';
import { readSecrets } from './secrets.ts';

const probeSchema = z.object({ probe: z.array(z.object({ action: z.string(), resource: z.string() })) });
export type Permission = z.output<typeof probeSchema>['probe'][number];

export interface Probed {
  /** Each is a sentence that names what is missing. */
  faults: string[];
  /** The actions that can't be tried without an effect. */
  untried: string[];
}

/** The smoke check puts an object of this name under each prefix of the deployment's bucket. */
export const PROBE_OBJECT = '.smoke';

/** A client for each request, since one that follows a bucket to another region takes its other requests along. */
const inS3 = (): s3.S3Client => s3Client({ ...BRISK, followRegionRedirects: true });

function objectOf(resource: string): { Bucket: string; Key: string } {
  const [, Bucket = '', path = ''] = /:::([^/]+)\/?(.*)/s.exec(resource) ?? [];
  return { Bucket, Key: path.replace(/\*$/, PROBE_OBJECT) };
}

/** Only an object that exists shows whether it may be read. */
async function firstObjectOf(resource: string): Promise<{ Bucket: string; Key: string }> {
  const { Bucket, Key } = objectOf(resource);
  const Prefix = Key.replace(PROBE_OBJECT, '');
  const listed = await inS3()
    .send(new s3.ListObjectsV2Command({ Bucket, Prefix, MaxKeys: 10 }))
    .catch(() => null);
  return { Bucket, Key: listed?.Contents?.find(({ Size }) => Size)?.Key ?? Key };
}

/** AWS checks the caller before the request, so one that it refuses as malformed or unmet was allowed. */
const TRIALS: Record<string, (resource: string) => Promise<unknown>> = {
  's3:ListBucket': (resource) =>
    inS3().send(new s3.ListObjectsV2Command({ Bucket: objectOf(resource).Bucket, MaxKeys: 1 })),
  async 's3:GetObject'(resource) {
    const { Body } = await inS3().send(
      new s3.GetObjectCommand({ ...(await firstObjectOf(resource)), Range: 'bytes=0-0' }),
    );
    await Body?.transformToByteArray();
  },
  's3:PutObject': (resource) =>
    inS3().send(new s3.PutObjectCommand({ ...objectOf(resource), Body: '', IfMatch: `"${'0'.repeat(32)}"` })),
  's3:GetObjectTagging': (resource) => inS3().send(new s3.GetObjectTaggingCommand(objectOf(resource))),
  's3:PutObjectTagging': (resource) =>
    inS3().send(
      new s3.PutObjectTaggingCommand({ ...objectOf(resource), Tagging: { TagSet: [{ Key: 'smoke', Value: 'yes' }] } }),
    ),
  's3:DeleteObject': (resource) =>
    inS3().send(new s3.DeleteObjectCommand({ ...objectOf(resource), Key: `${objectOf(resource).Key}-absent` })),
  async 's3:AbortMultipartUpload'(resource) {
    const { UploadId } = await inS3().send(new s3.CreateMultipartUploadCommand(objectOf(resource)));
    await inS3().send(new s3.AbortMultipartUploadCommand({ ...objectOf(resource), UploadId }));
  },
  'states:StartExecution': (stateMachineArn) =>
    new SFNClient(BRISK).send(new StartExecutionCommand({ stateMachineArn, name: 'smoke', input: '{' })),
  'states:DescribeExecution': (resource) =>
    new SFNClient(BRISK).send(new DescribeExecutionCommand({ executionArn: resource.replace('*', 'smoke') })),
  'lambda:GetAccountSettings': readQuota,
  async 'bedrock:InvokeModel'(modelId) {
    const { BedrockRuntimeClient, InvokeModelCommand } = await import('@aws-sdk/client-bedrock-runtime');
    // This client's own handler speaks HTTP/2, which only streams need.
    const { requestHandler } = inS3().config;
    const client = new BedrockRuntimeClient({ requestHandler, region: modelId.split(':')[3] || undefined });
    await client.send(new InvokeModelCommand({ modelId, body: '{' }));
  },
};

export async function probe(event: unknown): Promise<Probed> {
  const permissions = probeSchema.parse(event).probe;
  const isUntried = ({ action, resource }: Permission): boolean =>
    !getOwn(TRIALS, action) || (action.startsWith('bedrock:') && resource.includes('*'));
  const faults = await Promise.all([faultAtStart(), ...permissions.filter((one) => !isUntried(one)).map(faultOf)]);
  return {
    faults: faults.filter((fault) => fault !== null),
    untried: permissions.filter(isUntried).map(({ action }) => action),
  };
}

async function faultOf({ action, resource }: Permission): Promise<string | null> {
  try {
    await TRIALS[action]?.(resource);
    return null;
  } catch (error) {
    const { name, $metadata } = error as s3.S3ServiceException;
    const status = $metadata?.httpStatusCode ?? 500;
    if (status === 403 || name.startsWith('AccessDenied')) return `is denied ${action} on ${resource}`;
    return status < 500 && name !== 'NoSuchBucket' ? null : `could not try ${action} on ${resource}: ${name}`;
  }
}

async function faultAtStart(): Promise<string | null> {
  try {
    const blank = Object.entries(await readSecrets()).flatMap(([name, value]) => (value.trim() === '' ? name : []));
    await deployment();
    return blank.length > 0 ? `has no value for the secret ${blank.join(', ')}` : null;
  } catch (error) {
    return `can't start. ${messageOf(error)}`;
  }
}
