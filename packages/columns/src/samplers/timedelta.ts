import { STRING } from '#base';
import { CellError } from '#schema';
import { otherSampler } from './common/references.ts';
import { type Builder, between, refuse } from './common/sampler.ts';
import { SECONDS_IN, secondsOf } from './time/calendar.ts';
import { timeWriter } from './time/strftime.ts';
import { patternOf, timesOf } from './time/time-column.ts';

const END_OF_CALENDAR = secondsOf({ year: 10_000 });

export const timedelta: Builder<'timedelta'> = ({ dt_min, dt_max, reference_column_name: reference, unit }, site) => {
  if (dt_max <= dt_min) refuse(`${site.path}.dt_max`, `dt_max must be above dt_min (${dt_min}).`);
  const path = `${site.path}.reference_column_name`;
  const read =
    timesOf(otherSampler(reference, site, path), site) ??
    refuse(path, `"${reference}" holds no dates. Name a datetime or timedelta sampler, or a category of dates.`);
  const write = timeWriter(patternOf(site));
  return {
    type: STRING,
    requires: [reference],
    draw(random, row) {
      const seconds = read(row[reference]) + between(random, dt_min, dt_max) * SECONDS_IN[unit];
      if (seconds >= END_OF_CALENDAR) throw new CellError('cast_error', 'the sampled date is after the year 9999');
      return write(seconds);
    },
  };
};
