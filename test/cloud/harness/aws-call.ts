import type { Request } from './http.ts';

/** One permission that a request needs. */
export interface Need {
  action: string;
  resource: string;
}

export interface AwsCall {
  /** The access key that signed it. Each function signs with its own name. */
  caller: string;
  needs: Need[];
}

const unescapeXml = (text: string) =>
  text.replace(
    /&(lt|gt|quot|apos|amp);/g,
    (_, name) => ({ lt: '<', gt: '>', quot: '"', apos: "'", amp: '&' })[name as 'lt'],
  );

export const INVOKE_PATH = /^\/2015-03-31\/functions\/([^/]+)\/invocations/;
export const MODEL_PATH = /^\/model\/([^/]+)\/invoke/;
export const ACCOUNT_SETTINGS_PATH = '/2016-08-19/account-settings';

/** The bucket and key of a path-style S3 request. */
export function s3Address(request: Request): { bucket: string; key: string; query: URLSearchParams } {
  const [path = '', query] = request.url.split('?');
  const [, bucket = '', ...key] = decodeURIComponent(path).split('/');
  return { bucket, key: key.join('/'), query: new URLSearchParams(query) };
}

/** What IAM would be asked about a request, by AWS's table of operations and actions. */
export function describeCall(request: Request): AwsCall {
  const signed = `${request.headers.authorization} ${decodeURIComponent(request.url)}`;
  return { caller: /Credential=([^/]+)\//.exec(signed)?.[1] ?? 'anonymous', needs: needsOf(request) };
}

function needsOf(request: Request): Need[] {
  const invoked = INVOKE_PATH.exec(request.url)?.[1];
  if (invoked) return [{ action: 'lambda:InvokeFunction', resource: decodeURIComponent(invoked) }];
  const model = MODEL_PATH.exec(request.url)?.[1];
  if (model) return [{ action: 'bedrock:InvokeModel', resource: decodeURIComponent(model) }];
  if (request.url.includes(ACCOUNT_SETTINGS_PATH)) return [{ action: 'lambda:GetAccountSettings', resource: '*' }];
  if (request.headers['x-amz-target'] === 'secretsmanager.GetSecretValue') {
    const resource = `arn:aws:secretsmanager:us-east-1:123456789012:${JSON.parse(request.body.toString()).SecretId}`;
    return [{ action: 'secretsmanager:GetSecretValue', resource }];
  }
  const operation = /^AWSStepFunctions\.(\w+)$/.exec(String(request.headers['x-amz-target']))?.[1];
  if (!operation) return s3Needs(request);
  const input = JSON.parse(request.body.toString());
  return [{ action: `states:${operation}`, resource: input.executionArn ?? input.stateMachineArn ?? '*' }];
}

function s3Needs(request: Request): Need[] {
  const { bucket, key, query } = s3Address(request);
  const { method, headers } = request;
  const on = (action: string, path: string): Need => ({ action: `s3:${action}`, resource: `arn:aws:s3:::${path}` });
  if (query.has('delete')) {
    const keys = [...request.body.toString().matchAll(/<Key>(.*?)<\/Key>/gs)];
    return keys.map((match) => on('DeleteObject', `${bucket}/${unescapeXml(match[1]!)}`));
  }
  if (key === '') return [on(method === 'GET' && !query.has('uploads') ? 'ListBucket' : `${method}Bucket`, bucket)];
  const path = `${bucket}/${key}`;
  if (query.has('tagging')) return [on(method === 'GET' ? 'GetObjectTagging' : 'PutObjectTagging', path)];
  if (method === 'GET' || method === 'HEAD') return [on('GetObject', path)];
  if (method === 'DELETE') return [on(query.has('uploadId') ? 'AbortMultipartUpload' : 'DeleteObject', path)];
  const source = headers['x-amz-copy-source'];
  const from = decodeURIComponent(String(source)).replace(/^\//, '');
  return [
    on('PutObject', path),
    ...(headers['if-match'] ? [on('GetObject', path)] : []),
    // Any object may have been given tags.
    ...(source ? [on('GetObject', from), on('GetObjectTagging', from), on('PutObjectTagging', path)] : []),
    // Or annotations.
    ...(source && headers['x-amz-object-annotation-directive'] !== 'EXCLUDE'
      ? [on('GetObjectAnnotation', from), on('PutObjectAnnotation', path)]
      : []),
  ];
}

export interface Statement {
  Effect: string;
  Action: string[];
  Resource: string[];
}

export function allows(statements: Statement[], { action, resource }: Need): boolean {
  const matches = (patterns: string[], text: string) =>
    patterns.some((pattern) =>
      new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`, 's').test(text),
    );
  return statements.some((s) => s.Effect === 'Allow' && matches(s.Action, action) && matches(s.Resource, resource));
}
