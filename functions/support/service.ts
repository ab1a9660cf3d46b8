import { GetObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { fitToQuota, type Host, type Links, Service } from '#service';
import { environment, s3Client } from './aws.ts';
import { deployment } from './deployment.ts';
import { machineDriver } from './executions.ts';
import { readQuota } from './quota.ts';
import { logError } from './telemetry.ts';

/** API Gateway gives up at 30 seconds. */
const TIME_LIMIT_MS = 27_000;
/** AWS raises a new account's quota without being asked. */
const QUOTA_GOOD_FOR_MS = 5 * 60_000;

let kept: { host: Host; service: Service } | undefined;
let quotaReadAt = -Infinity;

/** The deployment's service. It holds clients and no run's state, so warm invocations share it. */
export async function deployedService(): Promise<Service> {
  const { settings, store, runtime } = await deployment();
  if (!kept) {
    const host = {
      store,
      runtime,
      driver: machineDriver(environment('FANMILL_STATE_MACHINE_ARN')),
      links: presignedLinks(environment('FANMILL_BUCKET')),
      ceilings: settings.ceilings,
      seedPrefixes: settings.seed_prefixes,
      timeLimitMs: TIME_LIMIT_MS,
      report: logError,
    };
    kept = { host, service: new Service(host) };
  }
  if (Date.now() - quotaReadAt > QUOTA_GOOD_FOR_MS) {
    try {
      kept.host.ceilings = fitToQuota(settings.ceilings, await readQuota());
      quotaReadAt = Date.now();
    } catch (error) {
      // The last ceilings stand: a request must not fail for want of the quota.
      logError(error);
    }
  }
  return kept.service;
}

function presignedLinks(Bucket: string): Links {
  const client = s3Client();
  return {
    download: (Key, expiresIn) => getSignedUrl(client, new GetObjectCommand({ Bucket, Key }), { expiresIn }),
    upload: (Key, expiresIn) => getSignedUrl(client, new PutObjectCommand({ Bucket, Key }), { expiresIn }),
  };
}
