import { numeric } from './common/numeric.ts';
import type { Builder } from './common/sampler.ts';
import { poissonVariate } from './common/variates.ts';

export const poisson: Builder<'poisson'> = ({ mean }, site) =>
  numeric('int', (random) => poissonVariate(random, mean), site);
