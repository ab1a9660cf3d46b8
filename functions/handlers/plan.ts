import { runPrefix } from '#service';
import { executionSchema, stepHandler } from '../support/step.ts';

/** Checks the job and opens the next round, or writes the result. */
export const handler = stepHandler('plan', executionSchema, async (steps, event) => {
  const outcome = await steps.plan();
  return outcome.next === 'map' ? { ...outcome, items: `${runPrefix(event.run_id)}/${outcome.items}` } : outcome;
});
