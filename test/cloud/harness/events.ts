import { setTimeout } from 'node:timers/promises';
import { DescribeExecutionCommand, type SFNClient } from '@aws-sdk/client-sfn';
import { FUNCTIONS, type FunctionName } from '../../../infra/build.ts';
import { s3Address } from './aws-call.ts';
import type { Reply, Request } from './http.ts';
import type { Lambdas } from './lambdas.ts';
import type { Stack } from './stack.ts';

/** Delivers what S3 and EventBridge would, to the function that the stack declares for it, with two retries. */
export class Events {
  /** While false, events are lost. */
  delivering = true;
  /** Every event, delivered or not, so that a test can deliver one again. */
  readonly sent: object[] = [];
  readonly deadLetters: object[] = [];
  readonly #pending = new Set<Promise<unknown>>();
  readonly #watched = new Set<string>();
  readonly #stack: Stack;
  readonly #lambdas: Lambdas;
  readonly #sfn: SFNClient;
  #sequence = 0;

  constructor(stack: Stack, lambdas: Lambdas, sfn: SFNClient) {
    this.#stack = stack;
    this.#lambdas = lambdas;
    this.#sfn = sfn;
  }

  async deliver(event: object): Promise<void> {
    for (let tries = 0; tries < 3; tries++) {
      if (!(await this.#lambdas.invoke(this.#targetOf(event), event)).error) return;
    }
    this.deadLetters.push(event);
  }

  /** One tick of the schedule. */
  sweep(): Promise<void> {
    return this.deliver({ source: 'aws.events', 'detail-type': 'Scheduled Event', detail: {} });
  }

  /** Resolves once no execution is running and no event is on its way. */
  async settled(): Promise<void> {
    while (this.#pending.size > 0) await Promise.all(this.#pending);
  }

  observe(request: Request, reply: Reply): void {
    if (reply.status !== 200) return;
    if (request.headers['x-amz-target'] === 'AWSStepFunctions.StartExecution') {
      this.#track(this.#watch(JSON.parse(String(reply.body)).executionArn));
      return;
    }
    const { bucket, key, query } = s3Address(request);
    const isCreated = request.method === (query.has('uploadId') ? 'POST' : 'PUT');
    const { inputs } = this.#stack.one('BucketNotification');
    if (
      !isCreated ||
      query.has('tagging') ||
      bucket !== inputs.bucket ||
      !key.startsWith(inputs.lambdaFunctions[0].filterPrefix)
    )
      return;
    const object = {
      key: new URLSearchParams({ key }).toString().slice('key='.length).replaceAll('%2F', '/'),
      eTag: /[\da-f]{32}(-\d+)?/.exec(String(reply.headers?.etag ?? reply.body))?.[0],
      sequencer: (++this.#sequence).toString(16).padStart(16, '0'),
    };
    const record = { eventSource: 'aws:s3', eventName: 'ObjectCreated:Put', s3: { bucket: { name: bucket }, object } };
    this.#track(this.#emit({ Records: [record] }));
  }

  #targetOf(event: { source?: string }): FunctionName {
    const { one, lambda } = this.#stack;
    const rule = one('EventRule', ({ inputs }) => 'scheduleExpression' in inputs === (event.source === 'aws.events'));
    const arn = event.source
      ? one('EventTarget', ({ name }) => name === `${rule.name}Target`).inputs.arn
      : one('BucketNotification').inputs.lambdaFunctions[0].lambdaFunctionArn;
    return FUNCTIONS.find((name) => lambda(name).arn === arn)!;
  }

  async #watch(executionArn: string): Promise<void> {
    if (this.#watched.has(executionArn)) return;
    this.#watched.add(executionArn);
    const rule = this.#stack.one('EventRule', ({ inputs }) => inputs.eventPattern);
    const pattern = JSON.parse(rule.inputs.eventPattern);
    for (;;) {
      await setTimeout(200);
      const { name, status, stateMachineArn } = await this.#sfn.send(new DescribeExecutionCommand({ executionArn }));
      if (status === 'RUNNING') continue;
      if (!pattern.detail.status.includes(status) || !pattern.detail.stateMachineArn.includes(stateMachineArn)) return;
      const detail = { executionArn, stateMachineArn, name, status };
      return this.#emit({ source: pattern.source[0], 'detail-type': pattern['detail-type'][0], detail });
    }
  }

  async #emit(event: object): Promise<void> {
    this.sent.push(event);
    if (this.delivering) await this.deliver(event);
  }

  #track(work: Promise<void>): void {
    // A watch ends in an error when moto is stopped under it.
    const tracked: Promise<unknown> = work.catch(() => {}).then(() => this.#pending.delete(tracked));
    this.#pending.add(tracked);
  }
}
