import { FanmillError } from '#schema';

export interface RemoteOptions {
  /** The bearer token of `fanmill serve`. By default `FANMILL_TOKEN`; without either, requests are signed for AWS. */
  token?: string;
  /** For a custom domain. By default the one in the URL, else `AWS_REGION`. */
  region?: string;
  /** By default, found as the AWS SDK finds them. */
  credentials?: AwsCredentials | (() => Promise<AwsCredentials>);
  /** How long a request is repeated while the gateway has no function for it. By default 1,200. */
  patience_seconds?: number;
  /** Told when such a wait begins. */
  onNotice?: (message: string) => void;
}

interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface Outgoing {
  method: 'GET' | 'POST';
  url: URL;
  headers: Record<string, string>;
  body: string | undefined;
}

/** Gives a request's headers, with those that authenticate it. */
export type Authorize = (request: Outgoing) => Promise<Record<string, string>>;

export function authorizer(base: URL, options: RemoteOptions): Authorize {
  const { FANMILL_TOKEN, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const gatewayRegion = /\.execute-api\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?$/.exec(base.hostname)?.[1];
  const isAws = gatewayRegion ?? options.region ?? options.credentials;
  const token = options.token ?? (isAws ? undefined : FANMILL_TOKEN);
  if (token) return async ({ headers }) => ({ ...headers, authorization: `Bearer ${token}` });
  const region = options.region ?? gatewayRegion ?? AWS_REGION ?? AWS_DEFAULT_REGION;
  let signer: Promise<Authorize> | undefined;
  return async (request) => {
    try {
      if (!region) throw new Error('No region is set.');
      return await (await (signer ??= loadSigner(region, options.credentials)))(request);
    } catch (cause) {
      const advice =
        'For a deployment on AWS, set up AWS credentials and a region; for fanmill serve, set FANMILL_TOKEN.';
      throw new FanmillError('unauthorized', `There is nothing to sign in to ${base.origin} with. ${advice}`, {
        cause,
      });
    }
  };
}

async function loadSigner(region: string, given: RemoteOptions['credentials']): Promise<Authorize> {
  const { defaultProvider, Sha256, SignatureV4 } = await import('./signing.ts');
  const credentials = given ?? defaultProvider();
  const signer = new SignatureV4({ service: 'execute-api', region, credentials, sha256: Sha256, applyChecksum: false });
  return async ({ method, url, headers, body }) => {
    const { protocol, hostname, host, pathname: path, searchParams } = url;
    const query = Object.fromEntries(searchParams);
    return (await signer.sign({ method, protocol, hostname, path, query, headers: { ...headers, host }, body }))
      .headers;
  };
}
