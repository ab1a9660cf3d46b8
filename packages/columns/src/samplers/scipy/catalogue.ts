import { getOwn, type Random, suggest } from '#base';
import { InvalidJobError, type Problem } from '#schema';
import { refuse } from '../common/sampler.ts';
import { CONTINUOUS } from './continuous.ts';
import { DISCRETE } from './discrete.ts';
import { type Domain, NON_NEGATIVE, REAL, WHOLE } from './distribution.ts';

const NAMES = [...Object.keys(CONTINUOUS), ...Object.keys(DISCRETE)].sort();

function problemsWith(
  name: string,
  params: Record<string, number>,
  domains: Record<string, Domain>,
  path: string,
): Problem[] {
  const takes = `${name} takes ${Object.keys(domains).join(', ')}.`;
  const unknown = Object.keys(params).filter((key) => !Object.hasOwn(domains, key));
  const problems = unknown.map((key) => ({ path: `${path}.${key}`, message: `Unknown parameter: ${takes}` }));
  for (const [key, domain] of Object.entries(domains)) {
    const value = params[key];
    if (value === undefined) problems.push({ path, message: `Add "${key}": ${takes}` });
    else if (!domain.holds(value))
      problems.push({ path: `${path}.${key}`, message: `For ${name}, ${key} must be ${domain.wording}.` });
  }
  return problems;
}

/** A `scipy.stats` distribution by its name and keyword arguments. `path` is that of the sampler's parameters. */
export function compileDistribution(
  name: string,
  given: Record<string, number>,
  path: string,
): { kind: 'int' | 'float'; sample: (random: Random) => number } {
  const discrete = getOwn(DISCRETE, name);
  const distribution =
    discrete ??
    getOwn(CONTINUOUS, name) ??
    refuse(
      `${path}.dist_name`,
      `The distribution "${name}" is not supported.${suggest(name, NAMES)} docs/samplers.md lists all ${NAMES.length}; a custom column can draw from any other.`,
    );
  const params: Record<string, number> = { loc: 0, ...(discrete ? {} : { scale: 1 }), ...given };
  const domains = { ...distribution.shapes, ...(discrete ? { loc: WHOLE } : { loc: REAL, scale: NON_NEGATIVE }) };
  const problems = problemsWith(name, params, domains, `${path}.dist_params`);
  if (problems.length > 0) throw new InvalidJobError(problems);
  const conflict = distribution.conflict?.(params);
  if (conflict) refuse(`${path}.dist_params`, `For ${name}, ${conflict}.`);
  const { loc = 0, scale = 1 } = params;
  const standard = distribution.sampler(params);
  return { kind: discrete ? 'int' : 'float', sample: (random) => loc + scale * standard(random) };
}
