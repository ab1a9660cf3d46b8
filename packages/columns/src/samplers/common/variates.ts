import { randomBinomial, randomPoisson } from 'd3-random';
import type { Random } from '#base';

// d3's generators keep state between draws, so each is built anew for its one draw.

/** Uniform in (0, 1), so that its logarithm and its reciprocal are finite. */
export function openUnit(random: Random): number {
  return random() || 2 ** -54;
}

export function standardExponential(random: Random): number {
  return -Math.log(openUnit(random));
}

/** Box and Muller's transform. */
export function standardNormal(random: Random): number {
  return Math.sqrt(2 * standardExponential(random)) * Math.cos(2 * Math.PI * random());
}

/** Up to this mean, walking the probabilities with one draw is several times faster than d3, which takes many. */
const SMALL_MEAN = 40;

/** Inverts a distribution on 0, 1, 2… whose mass at `k` is `a + b / k` times that at `k - 1`. */
function byInversion(random: Random, massAtZero: number, a: number, b: number, most: number): number {
  let count = 0;
  for (let mass = massAtZero, left = random() - mass; left >= 0 && count < most; left -= mass) mass *= a + b / ++count;
  return count;
}

export function poissonVariate(random: Random, mean: number): number {
  if (mean > SMALL_MEAN) return randomPoisson.source(random)(mean)();
  return byInversion(random, Math.exp(-mean), 0, mean, 4 * SMALL_MEAN);
}

export function binomialVariate(random: Random, trials: number, p: number): number {
  if (p > 0.5) return trials - binomialVariate(random, trials, 1 - p);
  if (trials * p > SMALL_MEAN) return randomBinomial.source(random)(trials, p)();
  const odds = p / (1 - p);
  return byInversion(
    random,
    Math.exp(trials * Math.log1p(-p)),
    -odds,
    (trials + 1) * odds,
    Math.min(trials, 4 * SMALL_MEAN),
  );
}
