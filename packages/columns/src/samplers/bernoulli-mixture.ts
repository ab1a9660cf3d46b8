import { numeric } from './common/numeric.ts';
import type { Builder } from './common/sampler.ts';
import { compileDistribution } from './scipy/catalogue.ts';

export const bernoulliMixture: Builder<'bernoulli_mixture'> = ({ p, dist_name, dist_params }, site) => {
  const { kind, sample } = compileDistribution(dist_name, dist_params, site.path);
  return numeric(kind, (random) => (random() < p ? sample(random) : 0), site);
};
