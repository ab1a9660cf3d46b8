import * as z from 'zod';
import { number } from './config/scalars.ts';

const UNIT_SECONDS = { d: 86_400, h: 3_600, m: 60, s: 1 };
const PART = /(\d+(?:\.\d+)?) ?(d|h|m(?:in)?|s) ?/g;
const ADVICE = 'must be a duration such as 90s, 10m or 1h30m';

const seconds = number(z.number().min(0));

function secondsIn(given: unknown): number | undefined {
  if (typeof given !== 'string' || given === '' || given.replace(PART, '') !== '') return seconds.safeParse(given).data;
  let total = 0;
  for (const [, amount, unit = ''] of given.matchAll(PART)) {
    total += Number(amount) * UNIT_SECONDS[unit[0] as keyof typeof UNIT_SECONDS];
  }
  return total;
}

/** Seconds, or text such as `10m`. It parses to seconds. */
export const durationSchema = z
  .unknown()
  .refine((given) => secondsIn(given) !== undefined, ADVICE)
  .overwrite(secondsIn)
  .meta({ type: ['number', 'string'], description: 'Seconds, or text such as "10m".' }) as z.ZodType<
  number,
  number | string
>;
