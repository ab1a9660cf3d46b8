import type { Value } from '#base';
import { listedValues } from '../common/choices.ts';
import { siteOf } from '../common/references.ts';
import { allParams, type SamplerConfig, type Site } from '../common/sampler.ts';
import { parseTime } from './parse-time.ts';
import { type TimePattern, timePattern, timeReader } from './strftime.ts';

export function isTimeSampler({ sampler_type }: SamplerConfig): boolean {
  return sampler_type === 'datetime' || sampler_type === 'timedelta';
}

export function patternOf({ config, columnPath }: Site): TimePattern {
  return timePattern(config.convert_to, `${columnPath}.convert_to`);
}

/** The start of the range that a column's times come from, found through any chain of timedeltas. */
function earliestOf(config: SamplerConfig, { samplers, context }: Site): number {
  let source: SamplerConfig | undefined = config;
  for (let hop = 0; hop < samplers.size && source?.sampler_type === 'timedelta'; hop++) {
    source = samplers.get(source.params.reference_column_name);
  }
  const starts =
    source?.sampler_type === 'datetime' ? allParams(source).map(({ start }) => start) : source && listedValues(source);
  const times = (starts ?? []).flatMap((start) =>
    typeof start === 'string' ? (parseTime(start, context.today) ?? []) : [],
  );
  return times.length === 0 ? 0 : times.reduce((first, time) => Math.min(first, time));
}

/** Reads the times that a sampler emits: a datetime, a timedelta, or a category of dates. Null for any other. */
export function timesOf(config: SamplerConfig, site: Site): ((cell: Value | undefined) => number) | null {
  if (isTimeSampler(config)) {
    const read = timeReader(patternOf(siteOf(config, site)), earliestOf(config, site));
    return (cell) => read(cell as string);
  }
  const listed = new Map<unknown, number | null>(
    listedValues(config).map((value) => [
      value,
      typeof value === 'string' ? parseTime(value, site.context.today) : null,
    ]),
  );
  const allDates = listed.size > 0 && ![...listed.values()].includes(null) && (config.convert_to ?? 'str') === 'str';
  return allDates ? (cell) => listed.get(cell) as number : null;
}
