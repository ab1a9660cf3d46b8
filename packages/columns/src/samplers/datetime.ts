import { STRING } from '#base';
import type { SamplerParams } from '#schema';
import { type Builder, between, refuse, type Site } from './common/sampler.ts';
import { dateAt, SECONDS_IN, secondsOf } from './time/calendar.ts';
import { parseTime } from './time/parse-time.ts';
import { timeWriter } from './time/strftime.ts';
import { patternOf } from './time/time-column.ts';

function floored(seconds: number, unit: SamplerParams<'datetime'>['unit']): number {
  if (unit !== 'Y' && unit !== 'M') return Math.floor(seconds / SECONDS_IN[unit]) * SECONDS_IN[unit];
  const date = dateAt(seconds);
  return secondsOf({ year: date.getUTCFullYear(), month: unit === 'Y' ? 1 : date.getUTCMonth() + 1 });
}

function bound(text: string, field: string, { context, path }: Site): number {
  return (
    parseTime(text, context.today) ??
    refuse(`${path}.${field}`, `"${text}" is not a date. Write it as 2024-06-17 or 2024-06-17T09:30:00.`)
  );
}

export const datetime: Builder<'datetime'> = ({ start, end, unit }, site) => {
  const first = bound(start, 'start', site);
  const last = bound(end, 'end', site);
  if (last <= first) refuse(`${site.path}.end`, `end must be later than start (${start}).`);
  const write = timeWriter(patternOf(site));
  return { type: STRING, draw: (random) => write(floored(between(random, first, last), unit)) };
};
