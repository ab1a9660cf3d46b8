import type { Random } from '#base';
import { between } from '../common/sampler.ts';
import { binomialVariate, openUnit, poissonVariate, standardExponential } from '../common/variates.ts';
import { weightedIndex } from '../common/weighted.ts';
import {
  betaVariate,
  type Distribution,
  type Domain,
  distribution,
  firstAccepted,
  gammaVariate,
  NON_NEGATIVE,
  POSITIVE,
  UNIT,
  WHOLE,
  wholeUpTo,
} from './distribution.ts';

const COUNT = wholeUpTo(Number.MAX_SAFE_INTEGER);
/** For distributions whose work grows with this shape. */
const SMALL_COUNT = wholeUpTo(1_000_000);
const CHANCE: Domain = { wording: 'above 0 and at most 1', holds: (value) => value > 0 && value <= 1 };
const OPEN_UNIT: Domain = { wording: 'above 0 and below 1', holds: (value) => value > 0 && value < 1 };
const ABOVE_ONE: Domain = { wording: 'above 1 and below 1000', holds: (value) => value > 1 && value < 1000 };

/** Failures before the first success, where a trial fails with probability `e^-rate`. */
function failures(random: Random, rate: number): number {
  return Math.floor(standardExponential(random) / rate);
}

function geometric(random: Random, p: number): number {
  return 1 + failures(random, -Math.log1p(-p));
}

function hypergeometric(random: Random, total: number, marked: number, drawn: number): number {
  // The two counts are interchangeable, so the smaller one sets the work.
  const [fewer, more] = marked < drawn ? [marked, drawn] : [drawn, marked];
  let hits = 0;
  for (let taken = 0; taken < fewer; taken++) if (random() * (total - taken) < more - hits) hits++;
  return hits;
}

/** Devroye (1986), X.6.1. */
function zipf(random: Random, a: number): number {
  const b = 2 ** (a - 1);
  return firstAccepted(() => {
    const x = Math.floor(openUnit(random) ** (-1 / (a - 1)));
    const excess = Math.expm1((a - 1) * Math.log1p(1 / x));
    return Number.isSafeInteger(x) && (random() * x * excess) / (b - 1) <= (1 + excess) / b ? x : null;
  });
}

const zipfian: Distribution<'a' | 'n'> = {
  shapes: { a: NON_NEGATIVE, n: SMALL_COUNT },
  conflict: ({ n }) => n === 0 && 'n must be 1 or more',
  sampler({ a, n }) {
    const index = weightedIndex(Array.from({ length: n }, (_, rank) => (rank + 1) ** -a));
    return (random) => 1 + index(random);
  },
};

export const DISCRETE: Readonly<Record<string, Distribution>> = {
  bernoulli: distribution({ p: UNIT }, (random, { p }) => (random() < p ? 1 : 0)),
  betabinom: distribution({ n: COUNT, a: POSITIVE, b: POSITIVE }, (random, { n, a, b }) =>
    binomialVariate(random, n, betaVariate(random, a, b)),
  ),
  binom: distribution({ n: COUNT, p: UNIT }, (random, { n, p }) => binomialVariate(random, n, p)),
  dlaplace: distribution({ a: POSITIVE }, (random, { a }) => failures(random, a) - failures(random, a)),
  geom: distribution({ p: CHANCE }, (random, { p }) => geometric(random, p)),
  hypergeom: distribution(
    { M: COUNT, n: COUNT, N: SMALL_COUNT },
    (random, { M, n, N }) => hypergeometric(random, M, n, N),
    ({ M, n, N }) => Math.max(n, N) > M && 'n and N must not be above M',
  ),
  logser: distribution({ p: OPEN_UNIT }, (random, { p }) => geometric(random, (1 - p) ** random())),
  nbinom: distribution({ n: POSITIVE, p: CHANCE }, (random, { n, p }) =>
    poissonVariate(random, (gammaVariate(random, n) * (1 - p)) / p),
  ),
  planck: distribution({ lambda_: POSITIVE }, (random, { lambda_ }) => failures(random, lambda_)),
  poisson: distribution({ mu: NON_NEGATIVE }, (random, { mu }) => poissonVariate(random, mu)),
  randint: distribution(
    { low: WHOLE, high: WHOLE },
    (random, { low, high }) => between(random, low, high),
    ({ low, high }) => low >= high && 'low must be below high',
  ),
  skellam: distribution(
    { mu1: POSITIVE, mu2: POSITIVE },
    (random, { mu1, mu2 }) => poissonVariate(random, mu1) - poissonVariate(random, mu2),
  ),
  yulesimon: distribution({ alpha: POSITIVE }, (random, { alpha }) =>
    geometric(random, openUnit(random) ** (1 / alpha)),
  ),
  zipf: distribution({ a: ABOVE_ONE }, (random, { a }) => zipf(random, a)),
  zipfian: zipfian as Distribution,
};
