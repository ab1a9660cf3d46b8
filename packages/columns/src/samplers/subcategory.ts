import { suggest, toPlain, type Value } from '#base';
import { CellError } from '#schema';
import { pythonText } from '#template';
import { choicesOf, listedValues } from './common/choices.ts';
import { otherSampler, siteOf } from './common/references.ts';
import { allParams, type Builder, pick, refuse, type Site } from './common/sampler.ts';

/** Each cell that the parent can emit, by its value as written. */
function parentCells(category: string, site: Site): Map<string, unknown> {
  const path = `${site.path}.category`;
  const parent = otherSampler(category, site, path);
  if (parent.sampler_type !== 'category')
    refuse(path, `"${category}" is a ${parent.sampler_type} sampler. Name a category sampler.`);
  const { toCell } = choicesOf(siteOf(parent, site));
  return new Map(listedValues(parent).map((value) => [pythonText(value), toPlain(toCell(value))]));
}

/** Each value of the parent needs a list, though it may stand under a condition. */
function checkCovered(parents: Iterable<string>, category: string, { config, columnPath }: Site): void {
  if (config.sampler_type !== 'subcategory') return;
  const listed = new Set(allParams(config).flatMap(({ values }) => Object.keys(values)));
  const missing = [...parents].filter((key) => !listed.has(key)).map((key) => `"${key}"`);
  if (missing.length > 0)
    refuse(
      `${columnPath}.params.values`,
      `Add a list for each value of "${category}". Missing: ${missing.join(', ')}.`,
    );
}

export const subcategory: Builder<'subcategory'> = ({ category, values }, site) => {
  const path = `${site.path}.values`;
  const parents = parentCells(category, site);
  const { type, toCell } = choicesOf(site);
  const lists = new Map<unknown, Value[]>();
  for (const [key, list] of Object.entries(values)) {
    if (!parents.has(key)) refuse(path, `"${key}" is not a value of "${category}".${suggest(key, parents.keys())}`);
    lists.set(parents.get(key), list.map(toCell));
  }
  checkCovered(parents.keys(), category, site);
  return {
    type,
    requires: [category],
    draw(random, row) {
      const list = lists.get(toPlain(row[category] as Value));
      if (list) return pick(random, list);
      throw new CellError(
        'constraint_unsatisfied',
        `the parameters that apply have no list for this value of "${category}"`,
      );
    },
  };
};
