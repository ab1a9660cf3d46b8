import * as z from 'zod';
import { executionSchema, stepHandler } from '../support/step.ts';

const eventSchema = z.union([
  executionSchema.extend({ round: z.string() }),
  /** The name of the error that the state machine gave up on. */
  executionSchema.extend({ abandon: z.string().max(256) }),
]);

/** Adds up a round's batches, or ends a run that the state machine gave up on. */
export const handler = stepHandler('reduce', eventSchema, async (steps, event) => {
  if ('round' in event) return { ...(await steps.reduce(event.round)), round: event.round };
  const message = `A step failed on every try, last with ${event.abandon}. The functions' logs say more. Mend the cause, and resume the run.`;
  await steps.abandon({ code: event.abandon === 'StoreError' ? 'store_unavailable' : 'step_failed', message });
  return { next: 'done' };
});
