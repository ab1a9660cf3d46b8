/** Exact binomial statistics. */

/** The two-sided 95% Clopper-Pearson bounds on a rate. */
export function clopperPearson(successes: number, trials: number): [low: number, high: number] {
  return [1 - upperBound(trials - successes, trials), upperBound(successes, trials)];
}

/** The two-sided p-value of a split at least this uneven, if each side were as likely. */
export function signTest(first: number, second: number): number {
  return first === second ? 1 : Math.min(1, 2 * lowerTail(Math.min(first, second), first + second)(0.5));
}

function upperBound(successes: number, trials: number): number {
  if (successes === trials) return 1;
  const tail = lowerTail(successes, trials);
  let [low, high] = [successes / trials, 1];
  for (let halvings = 0; halvings < 60; halvings++) {
    const middle = (low + high) / 2;
    [low, high] = tail(middle) > 0.025 ? [middle, high] : [low, middle];
  }
  return high;
}

/** The chance of at most `k` successes, at a rate of at least `k / n`. The terms then shrink from the `k`th down. */
function lowerTail(k: number, n: number): (rate: number) => number {
  let logWays = 0;
  for (let taken = 1; taken <= k; taken++) logWays += Math.log((n - k + taken) / taken);
  return (rate) => {
    let term = Math.exp(logWays + k * Math.log(rate) + (n - k) * Math.log1p(-rate));
    let total = 0;
    for (let i = k; i >= 0 && term > total * Number.EPSILON; i--) {
      total += term;
      term *= (i * (1 - rate)) / ((n - i + 1) * rate);
    }
    return total;
  };
}
