import { randomUUID } from 'node:crypto';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { CreateStateMachineCommand, SFNClient } from '@aws-sdk/client-sfn';
import { openStore } from '#store';
import { FUNCTIONS, type FunctionName } from '../../../infra/build.ts';
import { ACCOUNT_SETTINGS_PATH, allows, describeCall, INVOKE_PATH, MODEL_PATH, type Need } from './aws-call.ts';
import { Events } from './events.ts';
import { startGateway } from './gateway.ts';
import type { Reply } from './http.ts';
import { Lambdas, type Outcome } from './lambdas.ts';
import { s3Error, startMoto } from './moto.ts';
import { declaredStack } from './stack.ts';
import { offlineEnv } from './tools.ts';

export { s3Error, startMoto } from './moto.ts';
export { declaredStack, MODEL_KEY } from './stack.ts';
export { lacks } from './tools.ts';

/** Sees each call that the state machine makes. It gives the name of an error, or an answer, or nothing to let it through. */
export type StepScript = (
  name: FunctionName,
  event: ReturnType<typeof JSON.parse>,
) => string | object | undefined | false;

export type Cloud = Awaited<ReturnType<typeof startCloud>>;

/** The access key that moto signs a state machine's calls with. */
const MACHINE_KEY = 'ak';

const awsError = (status: number, type: string): Reply => ({
  status,
  headers: { 'x-amzn-errortype': type },
  body: '{}',
});

/**
 * Deploys the declared stack onto moto: its bucket, its state machine, and its bundles with their roles enforced.
 * `env` is added to the functions' environment; ./settings.ts says what the deployment reads from it.
 * Start one for each test file, since a process keeps its first S3 endpoint.
 */
export async function startCloud({ env = {} }: { env?: Record<string, string> } = {}) {
  const [stack, moto] = await Promise.all([declaredStack(), startMoto({ stepFunctions: true })]);
  process.env.AWS_ENDPOINT_URL = moto.url;
  const sfn = new SFNClient(moto.clientConfig);
  const lambdas = new Lambdas(stack, moto.url, env);
  const events = new Events(stack, lambdas, sfn);
  const gateway = await startGateway(lambdas);
  const bucket = stack.outputs.bucket!;

  const cloud = {
    stack,
    moto,
    s3: moto.s3,
    sfn,
    lambdas,
    events,
    bucket,
    /** The whole bucket, with no role's limits. The bucket `company-seeds` exists too. */
    store: openStore(`s3://${bucket}`),
    machineArn: stack.outputs.state_machine!,
    /** The API's URL. `fetch` signs a request to a path of it. */
    url: gateway.url,
    fetch: gateway.fetch,
    /** For a client in another process. */
    env: offlineEnv(moto.url),
    /** Every permission that a function or the machine has used. */
    calls: [] as ({ role: string } & Need)[],
    /** Those that its role lacks. Each was answered with a 403. */
    denied: [] as ({ role: string } & Need)[],
    /** The account's quota of functions, as they are told it. */
    quota: 1_000,
    /** Permissions that are denied whatever the stack says, each as a role and an action. */
    revoked: [] as string[],
    script: undefined as StepScript | undefined,
    stop() {
      lambdas.stop();
      gateway.close();
      moto.stop();
    },
  };

  moto.intercept(async (request, next) => {
    if (request.url.includes(ACCOUNT_SETTINGS_PATH)) {
      return invokeReply({ payload: { AccountLimit: { UnreservedConcurrentExecutions: cloud.quota } } });
    }
    if (MODEL_PATH.test(request.url)) return awsError(400, 'ValidationException');
    const invoked = INVOKE_PATH.exec(request.url)?.[1];
    if (!invoked) {
      const reply = await next();
      events.observe(request, reply);
      return reply;
    }
    const name = FUNCTIONS.find((each) => `:${stack.lambda(each).arn}`.endsWith(`:${decodeURIComponent(invoked)}`))!;
    const event = JSON.parse(request.body.toString());
    const scripted = cloud.script?.(name, event);
    if (typeof scripted === 'string') return invokeReply({ error: { errorType: scripted, errorMessage: scripted } });
    return invokeReply(scripted ? { payload: scripted } : await lambdas.invoke(name, event));
  });

  moto.intercept((request, next) => {
    const { caller, needs } = describeCall(request);
    if (caller === 'testing') return next();
    const role = caller === MACHINE_KEY ? 'machine' : caller;
    const statements = caller === 'anonymous' ? [] : stack.statements(role);
    const calls = needs.map((need) => ({ role, ...need }));
    const denied = calls.filter(
      (call) => !allows(statements, call) || cloud.revoked.includes(`${role} ${call.action}`),
    );
    cloud.calls.push(...calls);
    cloud.denied.push(...denied);
    if (denied.length === 0) return next();
    return denied[0]!.action.startsWith('s3:') ? s3Error(403, 'AccessDenied') : awsError(403, 'AccessDeniedException');
  });

  for (const Bucket of [bucket, 'company-seeds']) await moto.s3.send(new CreateBucketCommand({ Bucket }));
  const secret = { Name: stack.one('Secret').name, SecretString: stack.one('SecretVersion').inputs.secretString };
  await new SecretsManagerClient(moto.clientConfig).send(new CreateSecretCommand(secret));
  const { name, definition, roleArn } = stack.one('StateMachine').inputs;
  // The same number, in the only spelling that moto's parser takes for a percentage.
  const respelled = definition.replace(/"ToleratedFailurePercentage":\s*100/, '$&.0');
  await sfn.send(new CreateStateMachineCommand({ name, definition: respelled, roleArn }));
  return cloud;
}

/** An error named `Lambda.…Exception` is the service's own. Any other is the function's. */
function invokeReply({ payload, error }: Outcome): Reply {
  const headers = { 'content-type': 'application/json', 'x-amzn-requestid': randomUUID() };
  if (!error) return { status: 200, headers, body: JSON.stringify(payload) };
  const type = /^Lambda\.(\w+Exception)$/.exec(error.errorType)?.[1];
  if (!type)
    return { status: 200, headers: { ...headers, 'x-amz-function-error': 'Unhandled' }, body: JSON.stringify(error) };
  const status = type === 'TooManyRequestsException' ? 429 : 500;
  return { status, headers: { ...headers, 'x-amzn-errortype': type }, body: JSON.stringify({ message: type }) };
}
