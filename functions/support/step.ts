import * as z from 'zod';
import { systemClock } from '#base';
import { openRun, openSteps, type Steps } from '#run';
import { runPrefix, sharesOf } from '#service';
import { deployment } from './deployment.ts';
import { type Handler, lambdaHandler } from './handler.ts';
import { logEvent, logger, logResult } from './telemetry.ts';

/** An execution's input, and the part of the machine's state that every step is given. */
export const executionSchema = z.object({
  run_id: z.string().regex(/^[\w-]{1,64}$/),
  generation: z.int().min(1),
});
type Execution = z.output<typeof executionSchema>;

/** A Lambda handler that checks its event, opens the run's steps, and logs what came of the call. */
export function stepHandler<Event extends Execution>(
  step: 'plan' | 'batch' | 'reduce',
  schema: z.ZodType<Event>,
  call: (steps: Steps, event: Event) => Promise<{ next: string }>,
): Handler<object> {
  return lambdaHandler(step, async (input, context) => {
    const event = schema.parse(input);
    logger.appendKeys(event);
    const deadline = systemClock.now() + context.getRemainingTimeInMillis();
    const { store: bucket, runtime } = await deployment();
    const store = bucket.child(runPrefix(event.run_id));
    const sharedLimits = sharesOf(bucket, systemClock, event.run_id);
    const steps = openSteps(store, { ...runtime, sharedLimits, deadline, onEvent: logEvent }, event.generation);
    const outcome = await call(steps, event).finally(() => steps.close());
    logger.info('step ended', { next: outcome.next });
    if (step !== 'batch' && outcome.next === 'done') logResult(await (await openRun(store)).result());
    return outcome;
  });
}
