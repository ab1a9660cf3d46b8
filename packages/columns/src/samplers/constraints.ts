import { counted, type Row, type Value } from '#base';
import { CellError, type Constraint } from '#schema';
import { listedValues, numberIn } from './common/choices.ts';
import { otherSampler } from './common/references.ts';
import { type Draw, refuse, type SamplerConfig, type Site } from './common/sampler.ts';
import { timesOf } from './time/time-column.ts';

/** Enough that a constraint which one draw in a hundred satisfies never loses a row. */
const MOST_DRAWS = 5000;

type Rank = (cell: Value | undefined) => number | string;

export interface Rule {
  requires: string[];
  description: string;
  holds(value: Value, row: Row): boolean;
}

const OPERATORS: Record<Constraint['operator'], (left: number | string, right: number | string) => boolean> = {
  lt: (left, right) => left < right,
  le: (left, right) => left <= right,
  gt: (left, right) => left > right,
  ge: (left, right) => left >= right,
};

const NOT_NUMERIC = new Set(['uuid', 'person', 'person_from_faker', 'datetime', 'timedelta']);

function numbersOf(config: SamplerConfig): Rank | null {
  const hasWords = listedValues(config).some((value) => Number.isNaN(numberIn(value)));
  return NOT_NUMERIC.has(config.sampler_type) || hasWords ? null : numberIn;
}

function wordsOf(config: SamplerConfig): Rank | null {
  return listedValues(config).some((value) => typeof value === 'string') ? (cell) => cell as string : null;
}

function columnRule({ operator }: Constraint, other: string, site: Site): Rule {
  const path = `${site.path}.rhs`;
  const config = otherSampler(other, site, path);
  const compare = OPERATORS[operator];
  for (const ranksOf of [numbersOf, timesOf, wordsOf]) {
    const [left, right] = [ranksOf(site.config, site), ranksOf(config, site)];
    if (!left || !right) continue;
    const holds = (value: Value, row: Row): boolean => compare(left(value), right(row[other]));
    return { requires: [other], description: `${operator} ${other}`, holds };
  }
  return refuse(
    path,
    `"${site.config.name}" and "${other}" can't be compared: both must hold numbers, dates or words.`,
  );
}

function scalarRule({ operator, rhs }: Constraint, site: Site): Rule {
  const limit = numberIn(rhs);
  if (!Number.isFinite(limit)) refuse(`${site.path}.rhs`, 'A scalar_inequality compares with a number.');
  if (!numbersOf(site.config)) {
    refuse(
      `${site.path}.target_column`,
      `"${site.config.name}" holds no numbers, so it can't be compared with ${limit}.`,
    );
  }
  const compare = OPERATORS[operator];
  return { requires: [], description: `${operator} ${limit}`, holds: (value) => compare(numberIn(value), limit) };
}

/** `site` is the target column, with the constraint's path. */
export function compileRule(constraint: Constraint, site: Site): Rule {
  const { constraint_type: type, rhs } = constraint;
  const isScalar = type === undefined ? Number.isFinite(numberIn(rhs)) : type === 'scalar_inequality';
  return isScalar ? scalarRule(constraint, site) : columnRule(constraint, String(rhs), site);
}

/** Draws again until the value, as it is emitted, satisfies every rule. */
export function constrained(draw: Draw, rules: readonly Rule[]): Draw {
  if (rules.length === 0) return draw;
  const wanted = rules.map(({ description }) => description).join(' and ');
  return (random, row, cell) => {
    for (let drawn = 0; drawn < MOST_DRAWS; drawn++) {
      const value = draw(random, row, cell);
      if (rules.every((rule) => rule.holds(value, row))) return value;
    }
    throw new CellError('constraint_unsatisfied', `no value was ${wanted} in ${counted(MOST_DRAWS, 'draw')}`);
  };
}
