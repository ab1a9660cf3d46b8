import { BedrockRuntimeClient, ConverseCommand } from '@aws-sdk/client-bedrock-runtime';
import { getOwn } from '#base';
import type { Fault, Transport } from '../contract.ts';
import { interception } from '../http/faults.ts';
import type { ResponseHeaders, WireRequest } from '../http/wire.ts';
import { converseInput, readConverseOutput } from './bedrock-converse.ts';
import { type Connection, failure, MALFORMED, timeoutOf } from './client.ts';
import { faultOfError } from './error-body.ts';
import { extraHeaders } from './json-api.ts';

/** Exceptions that mean something other than their status does. */
const KIND_OF_EXCEPTION: Record<string, Fault['kind']> = {
  ServiceQuotaExceededException: 'quota',
  ModelErrorException: 'unavailable',
  ThrottlingException: 'throttled',
  UnrecognizedClientException: 'auth',
  ExpiredTokenException: 'auth',
};
const CREDENTIALS_TIMEOUT_MS = 30_000;

/** The SDK finds credentials, signs and encodes. Its retries are off, and our own client carries its requests. */
export function bedrockClient(connection: Connection): Transport {
  const { provider, key, clock } = connection;
  const client = new BedrockRuntimeClient({
    maxAttempts: 1,
    region: provider.region,
    endpoint: provider.endpoint ?? undefined,
    requestHandler: requestHandler(connection),
    ...(key && { token: { token: key }, authSchemePreference: ['httpBearerAuth'] }),
  });
  const headers = extraHeaders(connection);
  client.middlewareStack.add(
    (next) => (call) => {
      Object.assign((call.request as SdkRequest).headers, headers);
      return next(call);
    },
    { step: 'build' },
  );

  return async (model, request, { random, abort }) => {
    if (request.kind !== 'chat') return failure('rejected', `Bedrock's Converse API has no ${request.kind} models`);
    const input = converseInput(model, provider, request, random);
    if (typeof input === 'string') return failure('rejected', `Bedrock can't take this ${input} part`);
    try {
      const bounds = { abortSignal: abort, requestTimeout: timeoutOf(model) };
      return readConverseOutput(await client.send(new ConverseCommand(input), bounds));
    } catch (error) {
      const hasRegion = await client.config.region().then(Boolean, () => false);
      if (!hasRegion) return failure('auth', 'no AWS region is set; give the provider a region');
      return { ok: false, fault: faultOf(error as SdkError, clock.now()) };
    }
  };
}

interface SdkRequest extends Pick<WireRequest, 'method' | 'path' | 'headers' | 'body'> {
  protocol: string;
  hostname: string;
  port?: number;
  query?: Record<string, string>;
}

/** The SDK also sends its own requests for credentials through this, with no bounds given. */
function requestHandler({ http }: Connection): Record<string, unknown> {
  const never = new AbortController().signal;
  return {
    async handle(request: SdkRequest, { abortSignal = never, requestTimeout = CREDENTIALS_TIMEOUT_MS } = {}) {
      const { method, protocol, hostname, port, headers, body } = request;
      const query = new URLSearchParams(request.query).toString();
      const origin = `${protocol}//${hostname}${port ? `:${port}` : ''}`;
      const response = await http.send(
        { method, origin, path: request.path + (query && `?${query}`), headers, body },
        { timeoutMs: requestTimeout, abort: abortSignal },
      );
      if ('kind' in response) throw Object.assign(new Error(response.detail), { ownFault: response });
      return { response: { statusCode: response.status, headers: response.headers, body: response.body } };
    },
  };
}

interface SdkError extends Error {
  ownFault?: Fault;
  $metadata?: { httpStatusCode?: number };
  $response?: { statusCode?: number; headers?: ResponseHeaders };
}

function faultOf({ name, message, ownFault, $metadata, $response }: SdkError, now: number): Fault {
  if (ownFault) return ownFault;
  if (name === 'CredentialsProviderError') return { kind: 'auth', detail: 'no AWS credentials were found' };
  const status = $response?.statusCode ?? $metadata?.httpStatusCode;
  if (status === undefined) return { kind: 'rejected', detail: 'the AWS SDK could not build the request' };
  if (status < 300) return interception(status, $response?.headers ?? {}) ?? MALFORMED.fault;
  const fault = faultOfError({ status, headers: $response?.headers ?? {}, body: message }, now);
  if (name === 'ModelNotReadyException') return { ...fault, kind: 'unavailable', isLoading: true };
  return { ...fault, kind: getOwn(KIND_OF_EXCEPTION, name) ?? fault.kind };
}
