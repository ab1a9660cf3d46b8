import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';

/** For clients whose requests are all small. By default they would wait for ever. */
export const BRISK = {
  requestHandler: { connectionTimeout: 2_000, requestTimeout: 5_000, throwOnRequestTimeout: true },
};

/** For what a `Store` does not do. */
export function s3Client(config: S3ClientConfig = {}): S3Client {
  return new S3Client({
    forcePathStyle: Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
    // By default the checksum of an empty body is signed into a link, and S3 then refuses the file.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    ...config,
  });
}

/** What the infrastructure tells a function. The steps don't know the state machine. */
export function environment(name: 'FANMILL_BUCKET' | 'FANMILL_STATE_MACHINE_ARN'): string {
  const value = process.env[name];
  if (!value) throw new Error(`The environment variable ${name} is not set.`);
  return value;
}
