import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { type Links, Service } from '#service';
import { bucketStore, deployedRuntime, environment, settings } from './deployment.ts';
import { machineDriver } from './executions.ts';
import { logError } from './telemetry.ts';

/** API Gateway gives up at 30 seconds. */
const TIME_LIMIT_MS = 27_000;

let service: Service | undefined;

/** The deployment's service. It holds clients and no run's state, so warm invocations share it. */
export function deployedService(): Service {
  return (service ??= new Service({
    store: bucketStore(),
    runtime: deployedRuntime(),
    driver: machineDriver(environment('FANMILL_STATE_MACHINE_ARN')),
    links: presignedLinks(environment('FANMILL_BUCKET')),
    ceilings: settings.ceilings,
    seedPrefixes: settings.seed_prefixes,
    timeLimitMs: TIME_LIMIT_MS,
    report: logError,
  }));
}

function presignedLinks(Bucket: string): Links {
  const client = new S3Client({
    forcePathStyle: Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
    // By default the checksum of an empty body is signed into the link, and S3 then refuses the file.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  return {
    download: (Key, expiresIn) => getSignedUrl(client, new GetObjectCommand({ Bucket, Key }), { expiresIn }),
    upload: (Key, expiresIn) => getSignedUrl(client, new PutObjectCommand({ Bucket, Key }), { expiresIn }),
  };
}
