import { type Constraint, InvalidJobError, type Problem, type SamplerType } from '#schema';
import type { Column, CompileContext } from '../column.ts';
import { bernoulli } from './bernoulli.ts';
import { binomial } from './binomial.ts';
import { category } from './category.ts';
import { compileCondition } from './conditions.ts';
import { compileRule, type Rule } from './constraints.ts';
import { datetime } from './datetime.ts';
import { gaussian } from './gaussian.ts';
import { poisson } from './poisson.ts';
import { samplerNamed } from './common/references.ts';
import type { Builder, Sampler, SamplerConfig, Site } from './common/sampler.ts';
import { samplerColumn, type Variant } from './sampler-column.ts';
import { subcategory } from './subcategory.ts';
import { timedelta } from './timedelta.ts';
import { uniform } from './uniform.ts';
import { uuid } from './uuid.ts';

const BUILDERS: { [T in SamplerType]: Builder<T> } = {
  uuid,
  category,
  subcategory,
  uniform,
  gaussian,
  bernoulli,
  binomial,
  poisson,
  datetime,
  timedelta,
  scipy: async (params, site) => (await import('./scipy.ts')).scipy(params, site),
  bernoulli_mixture: async (params, site) => (await import('./bernoulli-mixture.ts')).bernoulliMixture(params, site),
  person: async (params, site) => (await import('./person.ts')).person(params, site),
  person_from_faker: async (params, site) => (await import('./person-from-faker.ts')).personFromFaker(params, site),
};

/** Runs a check, and notes its problems so that the next check runs too. */
async function noting<T>(problems: Problem[], check: () => T | Promise<T>): Promise<T[]> {
  try {
    return [await check()];
  } catch (error) {
    if (!(error instanceof InvalidJobError)) throw error;
    const isNew = ({ path, message }: Problem): boolean =>
      !problems.some((known) => known.path === path && known.message === message);
    problems.push(...error.problems.filter(isNew));
    return [];
  }
}

async function compileVariants(column: Site, problems: Problem[]): Promise<Variant[]> {
  const { config, columnPath } = column;
  const build = BUILDERS[config.sampler_type] as (
    params: SamplerConfig['params'],
    site: Site,
  ) => Sampler | Promise<Sampler>;
  const variants = await noting<Variant>(problems, async () => ({
    condition: null,
    sampler: await build(config.params, column),
  }));
  for (const [expression, params] of Object.entries<SamplerConfig['params']>(config.conditional_params)) {
    const site = { ...column, path: `${columnPath}.conditional_params[${JSON.stringify(expression)}]` };
    const [condition] = await noting(problems, () => compileCondition(expression, site));
    const [sampler] = await noting(problems, () => build(params, { ...site, params }));
    if (condition && sampler) variants.push({ condition, sampler });
  }
  return variants;
}

/** One column for each config, in order. Throws an `InvalidJobError` with every problem. */
export async function compileSamplers(
  configs: { config: SamplerConfig; path: string }[],
  constraints: Constraint[],
  context: CompileContext,
): Promise<Column[]> {
  const samplers = new Map(configs.map(({ config }) => [config.name, config]));
  const paths = new Map(configs.map(({ config, path }) => [config, path]));
  const pathOfConstraint = (index: number): string => `${context.path}.constraints[${index}]`;
  const problems: Problem[] = [];
  const parts: { config: SamplerConfig; variants: Variant[]; rules: Rule[] }[] = [];
  for (const { config, path } of configs) {
    const site: Site = {
      config,
      params: config.params,
      samplers,
      paths,
      context,
      columnPath: path,
      path: `${path}.params`,
    };
    const variants = await compileVariants(site, problems);
    const rules: Rule[] = [];
    for (const [index, constraint] of constraints.entries()) {
      if (constraint.target_column !== config.name) continue;
      rules.push(
        ...(await noting(problems, () => compileRule(constraint, { ...site, path: pathOfConstraint(index) }))),
      );
    }
    parts.push({ config, variants, rules });
  }
  for (const [index, { target_column }] of constraints.entries()) {
    await noting(problems, () => samplerNamed(target_column, samplers, `${pathOfConstraint(index)}.target_column`));
  }
  if (problems.length > 0) throw new InvalidJobError(problems);
  return parts.map(({ config, variants, rules }) => samplerColumn(config, variants, rules));
}
