import type * as S3 from '@aws-sdk/client-s3';
import { messageOf, sleep, systemClock } from '#base';
import { StoreError } from '#schema';

export type Sdk = typeof import('./sdk.ts');

const CONFLICT_TRIES = 6;

/** By region, where undefined is the one that the SDK finds. */
const clients = new Map<string | undefined, S3.S3Client>();
/** The buckets that turned out to be in another region. */
const regions = new Map<string, string>();

/** The SDK's `followRegionRedirects` changes the region of the whole client, under the other requests in flight. */
function clientIn(region: string | undefined, sdk: Sdk): S3.S3Client {
  const client =
    clients.get(region) ??
    new sdk.S3Client({
      region,
      // The SDK itself retries 5xx, `SlowDown` and broken connections, with jitter.
      maxAttempts: 6,
      forcePathStyle: Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
      // The signature covers each body already, and other S3 servers mishandle the newer checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: 20_000,
        requestTimeout: 300_000,
        throwOnRequestTimeout: true,
        httpAgent: { maxSockets: 128 },
        httpsAgent: { maxSockets: 128 },
      },
    });
  clients.set(region, client);
  return client;
}

/** Where S3 says that the bucket is, if it refused the request for being sent elsewhere. */
function redirectedTo(error: unknown): string | undefined {
  if (statusOf(error) !== 301 && statusOf(error) !== 400) return undefined;
  return (error as S3.S3ServiceException).$response?.headers['x-amz-bucket-region'];
}

export function statusOf(error: unknown): number | undefined {
  return (error as Partial<S3.S3ServiceException>).$metadata?.httpStatusCode;
}

/** Only this means absent. A 403 may hide an object that exists, and a missing bucket is a fault. */
export function isNoSuchKey(error: unknown): boolean {
  return statusOf(error) === 404 && (error as Error).name !== 'NoSuchBucket';
}

/** Makes a request in the bucket's region. A 409 means that it met another write and decided nothing. */
export async function request<T>(bucket: string, send: (client: S3.S3Client, sdk: Sdk) => Promise<T>): Promise<T> {
  const sdk = await import('./sdk.ts');
  for (let tries = 1; ; tries++) {
    const region = regions.get(bucket);
    try {
      return await send(clientIn(region, sdk), sdk);
    } catch (error) {
      const elsewhere = redirectedTo(error) ?? region;
      if (elsewhere && elsewhere !== region && tries < CONFLICT_TRIES) {
        regions.set(bucket, elsewhere);
        continue;
      }
      if (statusOf(error) !== 409 || tries === CONFLICT_TRIES) throw error;
      await sleep(systemClock, Math.random() * 25 * 2 ** tries);
    }
  }
}

export function s3Fault(action: string, url: string, cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  const status = statusOf(cause);
  const reason =
    status === 403
      ? 'access was denied (403). Check the credentials, and that they allow s3:ListBucket on the bucket too.'
      : status !== undefined && status >= 300
        ? `S3 answered ${status} ${(cause as Error).name}.`
        : messageOf(cause);
  return new StoreError(`Could not ${action} ${url}: ${reason}`, { cause });
}
