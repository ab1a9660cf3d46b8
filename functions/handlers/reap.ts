import * as z from 'zod';
import { executionNamed } from '#service';
import { stateOf } from '../support/executions.ts';
import { type Handler, lambdaHandler } from '../support/handler.ts';
import { deployedService } from '../support/service.ts';

const eventSchema = z.object({ detail: z.object({ name: z.string(), status: z.string() }) });

/** Hears that an execution ended. Gives its run a result if it has none, and its turn to the next run. */
export const handler: Handler = lambdaHandler('reap', async (event) => {
  const { name, status } = eventSchema.parse(event).detail;
  const [execution, state] = [executionNamed(name), stateOf(status)];
  if (!execution || typeof state !== 'object') return;
  await (await deployedService()).executionEnded(execution, state.ended);
});
