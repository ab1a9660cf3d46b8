import { numeric } from './common/numeric.ts';
import type { Builder } from './common/sampler.ts';

export const bernoulli: Builder<'bernoulli'> = ({ p }, site) =>
  numeric('int', (random) => (random() < p ? 1 : 0), site);
