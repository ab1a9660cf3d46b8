import type { Random } from '#base';
import { between } from '../common/sampler.ts';
import { dateAt, SECONDS_IN, secondsOf } from '../time/calendar.ts';

export const ADULT_AGE = 18;

/** An ISO date of birth that makes a person exactly this old today. */
export function birthDate(random: Random, age: number, today: string): string {
  const now = new Date(today);
  const month = now.getUTCMonth() + 1;
  const dayYearsAgo = (years: number): number => {
    const year = now.getUTCFullYear() - years;
    const endOfMonth = secondsOf({ year, month: month + 1, day: 0 });
    return Math.min(secondsOf({ year, month, day: now.getUTCDate() }), endOfMonth) / SECONDS_IN.D;
  };
  const day = between(random, dayYearsAgo(age + 1), dayYearsAgo(age)) + 1;
  return dateAt(day * SECONDS_IN.D)
    .toISOString()
    .slice(0, 10);
}
