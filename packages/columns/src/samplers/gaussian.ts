import { numeric } from './common/numeric.ts';
import type { Builder } from './common/sampler.ts';
import { standardNormal } from './common/variates.ts';

export const gaussian: Builder<'gaussian'> = ({ mean, stddev }, site) =>
  numeric('float', (random) => mean + stddev * standardNormal(random), site);
