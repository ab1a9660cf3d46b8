import type { Random } from '#base';
import { openUnit, standardExponential as exponential, standardNormal as normal } from '../common/variates.ts';
import {
  betaVariate,
  type Distribution,
  distribution,
  firstAccepted,
  gammaVariate,
  NON_NEGATIVE,
  POSITIVE,
  REAL,
  UNIT,
} from './distribution.ts';

const { abs, exp, expm1, log, log1p, PI, sqrt } = Math;

const chiSquare = (random: Random, df: number): number => 2 * gammaVariate(random, df / 2);
const cauchy = (random: Random): number => Math.tan(PI * (openUnit(random) - 0.5));
const logistic = (random: Random): number => -log(1 / openUnit(random) - 1);
const sign = (random: Random): number => (random() < 0.5 ? -1 : 1);
/** `(e^(cx) - 1) / c`, and its limit at `c = 0`. */
const boxCox = (x: number, c: number): number => (c === 0 ? x : expm1(c * x) / c);
const ordered = ({ a, b }: { a: number; b: number }): string | false => a >= b && 'a must be below b';

/** Robert (1995): a uniform proposal for a narrow interval, an exponential one for a tail. */
function truncatedNormal(random: Random, a: number, b: number): number {
  if (b <= 0) return -truncatedNormal(random, -b, -a);
  const mode = Math.max(a, 0);
  const rate = (mode + Math.hypot(mode, 2)) / 2;
  return firstAccepted(() => {
    if ((b - a) * rate < 1.5) {
      const x = a + random() * (b - a);
      return random() < exp(((mode - x) * (mode + x)) / 2) ? x : null;
    }
    const x = a < 0 ? normal(random) : a + exponential(random) / rate;
    return x >= a && x <= b && (a < 0 || random() < exp(-((x - rate) ** 2) / 2)) ? x : null;
  });
}

/** Michael, Schucany and Haas (1976). */
function inverseGaussian(random: Random, mu: number): number {
  const y = mu * normal(random) ** 2;
  const x = mu / (1 + y / 2 + sqrt(y + (y * y) / 4));
  return random() * (mu + x) < mu ? x : (mu * mu) / x;
}

/** Rises until `c`, is flat until `d`, and falls until 1. */
function trapezoid(random: Random, c: number, d: number): number {
  const width = 1 + d - c;
  const area = random() * width;
  if (area < c) return sqrt(area * c);
  return area < 2 * d - c ? (area + c) / 2 : 1 - sqrt((width - area) * (1 - d));
}

const gamma = distribution({ a: POSITIVE }, (random, { a }) => gammaVariate(random, a));
const loguniform = distribution({ a: POSITIVE, b: POSITIVE }, (random, { a, b }) => a * (b / a) ** random(), ordered);

export const CONTINUOUS: Readonly<Record<string, Distribution>> = {
  arcsine: distribution({}, (random) => Math.sin((PI / 2) * random()) ** 2),
  beta: distribution({ a: POSITIVE, b: POSITIVE }, (random, { a, b }) => betaVariate(random, a, b)),
  betaprime: distribution(
    { a: POSITIVE, b: POSITIVE },
    (random, { a, b }) => gammaVariate(random, a) / gammaVariate(random, b),
  ),
  burr: distribution({ c: POSITIVE, d: POSITIVE }, (random, { c, d }) => expm1(exponential(random) / d) ** (-1 / c)),
  burr12: distribution({ c: POSITIVE, d: POSITIVE }, (random, { c, d }) => expm1(exponential(random) / d) ** (1 / c)),
  cauchy: distribution({}, cauchy),
  chi: distribution({ df: POSITIVE }, (random, { df }) => sqrt(chiSquare(random, df))),
  chi2: distribution({ df: POSITIVE }, (random, { df }) => chiSquare(random, df)),
  erlang: gamma,
  expon: distribution({}, exponential),
  exponnorm: distribution({ K: POSITIVE }, (random, { K }) => normal(random) + K * exponential(random)),
  exponweib: distribution(
    { a: POSITIVE, c: POSITIVE },
    (random, { a, c }) => (-log1p(-(random() ** (1 / a)))) ** (1 / c),
  ),
  f: distribution(
    { dfn: POSITIVE, dfd: POSITIVE },
    (random, { dfn, dfd }) => (chiSquare(random, dfn) * dfd) / (chiSquare(random, dfd) * dfn),
  ),
  fisk: distribution({ c: POSITIVE }, (random, { c }) => exp(logistic(random) / c)),
  foldnorm: distribution({ c: NON_NEGATIVE }, (random, { c }) => abs(normal(random) + c)),
  gamma,
  genextreme: distribution({ c: REAL }, (random, { c }) => -boxCox(log(exponential(random)), c)),
  gennorm: distribution(
    { beta: POSITIVE },
    (random, { beta }) => (2 * random() - 1) * gammaVariate(random, 1 + 1 / beta) ** (1 / beta),
  ),
  genpareto: distribution({ c: REAL }, (random, { c }) => boxCox(exponential(random), c)),
  gompertz: distribution({ c: POSITIVE }, (random, { c }) => log1p(exponential(random) / c)),
  gumbel_l: distribution({}, (random) => log(exponential(random))),
  gumbel_r: distribution({}, (random) => -log(exponential(random))),
  halfcauchy: distribution({}, (random) => abs(cauchy(random))),
  halflogistic: distribution({}, (random) => abs(logistic(random))),
  halfnorm: distribution({}, (random) => abs(normal(random))),
  invgamma: distribution({ a: POSITIVE }, (random, { a }) => 1 / gammaVariate(random, a)),
  invgauss: distribution({ mu: POSITIVE }, (random, { mu }) => inverseGaussian(random, mu)),
  invweibull: distribution({ c: POSITIVE }, (random, { c }) => exponential(random) ** (-1 / c)),
  johnsonsb: distribution({ a: REAL, b: POSITIVE }, (random, { a, b }) => 1 / (1 + exp((a - normal(random)) / b))),
  johnsonsu: distribution({ a: REAL, b: POSITIVE }, (random, { a, b }) => Math.sinh((normal(random) - a) / b)),
  laplace: distribution({}, (random) => sign(random) * exponential(random)),
  levy: distribution({}, (random) => normal(random) ** -2),
  logistic: distribution({}, logistic),
  loglaplace: distribution({ c: POSITIVE }, (random, { c }) => exp((sign(random) * exponential(random)) / c)),
  lognorm: distribution({ s: POSITIVE }, (random, { s }) => exp(s * normal(random))),
  loguniform,
  lomax: distribution({ c: POSITIVE }, (random, { c }) => expm1(exponential(random) / c)),
  maxwell: distribution({}, (random) => sqrt(chiSquare(random, 3))),
  nakagami: distribution({ nu: POSITIVE }, (random, { nu }) => sqrt(gammaVariate(random, nu) / nu)),
  norm: distribution({}, normal),
  pareto: distribution({ b: POSITIVE }, (random, { b }) => exp(exponential(random) / b)),
  powerlaw: distribution({ a: POSITIVE }, (random, { a }) => random() ** (1 / a)),
  rayleigh: distribution({}, (random) => sqrt(2 * exponential(random))),
  reciprocal: loguniform,
  rice: distribution({ b: NON_NEGATIVE }, (random, { b }) => Math.hypot(normal(random) + b, normal(random))),
  skewnorm: distribution({ a: REAL }, (random, { a }) => (a * abs(normal(random)) + normal(random)) / Math.hypot(1, a)),
  t: distribution({ df: POSITIVE }, (random, { df }) => normal(random) / sqrt(chiSquare(random, df) / df)),
  trapezoid: distribution(
    { c: UNIT, d: UNIT },
    (random, { c, d }) => trapezoid(random, c, d),
    ({ c, d }) => c > d && 'c must not be above d',
  ),
  triang: distribution({ c: UNIT }, (random, { c }) => trapezoid(random, c, c)),
  truncexpon: distribution({ b: POSITIVE }, (random, { b }) => -log1p(random() * expm1(-b))),
  truncnorm: distribution({ a: REAL, b: REAL }, (random, { a, b }) => truncatedNormal(random, a, b), ordered),
  truncpareto: distribution(
    { b: POSITIVE, c: POSITIVE },
    (random, { b, c }) => (1 - random() * (1 - c ** -b)) ** (-1 / b),
    ({ c }) => c <= 1 && 'c must be above 1',
  ),
  uniform: distribution({}, (random) => random()),
  wald: distribution({}, (random) => inverseGaussian(random, 1)),
  weibull_max: distribution({ c: POSITIVE }, (random, { c }) => -(exponential(random) ** (1 / c))),
  weibull_min: distribution({ c: POSITIVE }, (random, { c }) => exponential(random) ** (1 / c)),
};
