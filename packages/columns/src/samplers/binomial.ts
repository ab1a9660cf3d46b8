import { numeric } from './common/numeric.ts';
import type { Builder } from './common/sampler.ts';
import { binomialVariate } from './common/variates.ts';

export const binomial: Builder<'binomial'> = ({ n, p }, site) =>
  numeric('int', (random) => binomialVariate(random, n, p), site);
