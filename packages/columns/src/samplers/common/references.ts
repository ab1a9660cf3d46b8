import { suggest } from '#base';
import { refuse, type SamplerConfig, type Site } from './sampler.ts';

/** The sampler that a parameter, a condition or a constraint names. */
export function samplerNamed(name: string, samplers: Site['samplers'], path: string): SamplerConfig {
  return (
    samplers.get(name) ??
    refuse(
      path,
      `"${name}" is not a sampler column. Samplers and constraints can read only samplers, never seed or generated ` +
        `columns.${suggest(name, samplers.keys())}`,
    )
  );
}

/** The site of another column, so that its problems are found at its own path and listed once. */
export function siteOf(config: SamplerConfig, site: Site): Site {
  const columnPath = site.paths.get(config) as string;
  return { ...site, config, columnPath, path: `${columnPath}.params` };
}

export function otherSampler(name: string, site: Site, path: string): SamplerConfig {
  if (name === site.config.name) refuse(path, `The sampler "${name}" can't read itself. Name another sampler.`);
  return samplerNamed(name, site.samplers, path);
}
