import { handle, type LambdaEvent } from 'hono/aws-lambda';
import { type Handler, lambdaHandler } from '../support/handler.ts';
import { deployedService } from '../support/service.ts';
import { logger } from '../support/telemetry.ts';

/** Answers the HTTP API. The gateway has already checked the caller's signature. */
export const handler: Handler<object> = lambdaHandler('api', async (input) => {
  const event = input as Extract<LambdaEvent, { rawPath: string }>;
  const reply = await handle((await deployedService()).app)(event);
  const { method } = event.requestContext.http;
  logger.info('request answered', { method, path: event.rawPath, status: reply.statusCode });
  return reply;
});
