import * as z from 'zod';
import { executionSchema, stepHandler } from '../support/step.ts';

const eventSchema = executionSchema.extend({ round: z.string(), item: z.object({ ordinal: z.int().min(0) }) });

/** Makes the rows of one batch. */
export const handler = stepHandler('batch', eventSchema, (steps, { round, item }) => steps.batch(round, item));
