import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { logError, logger, redacted } from './telemetry.ts';

export type Handler<Reply = void> = (event: unknown, context: Context) => Promise<Reply>;

/** What every function does around its work: it names itself in each log line, and lets no row out in an error. */
export function lambdaHandler<Reply>(step: string, work: Handler<Reply>): Handler<Reply> {
  // middy's early timeout would answer and leave the work running into the next invocation. Lambda's own ends it.
  return middy<unknown, Reply>({ timeoutEarlyInMillis: 0 })
    .use(injectLambdaContext(logger, { resetKeys: true, logEvent: false }))
    .before(() => logger.appendKeys({ step }))
    .onError((request) => {
      logError(request.error);
      request.error = redacted(request.error);
    })
    .handler(async (event, context) =>
      isProbe(event) ? ((await (await import('./probe.ts')).probe(event)) as Reply) : work(event, context),
    );
}

/** Only a direct invocation can have this field. */
function isProbe(event: unknown): boolean {
  return typeof event === 'object' && event !== null && 'probe' in event;
}
