import { numeric } from './common/numeric.ts';
import { type Builder, refuse } from './common/sampler.ts';

export const uniform: Builder<'uniform'> = ({ low, high }, site) => {
  if (high < low) refuse(`${site.path}.high`, `high must not be below low (${low}).`);
  return numeric('float', (random) => low + random() * (high - low), site);
};
