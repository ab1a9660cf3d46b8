/** For the AWS clients other than S3's, whose requests are all small. By default they would wait for ever. */
export const BRISK = {
  requestHandler: { connectionTimeout: 2_000, requestTimeout: 5_000, throwOnRequestTimeout: true },
};

/** What the infrastructure tells a function. The steps don't know the state machine. */
export function environment(name: 'FANMILL_BUCKET' | 'FANMILL_STATE_MACHINE_ARN'): string {
  const value = process.env[name];
  if (!value) throw new Error(`The environment variable ${name} is not set.`);
  return value;
}
