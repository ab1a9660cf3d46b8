import { counted, type Random, type Value } from '#base';
import { choicesOf } from './common/choices.ts';
import { type Builder, pick, refuse } from './common/sampler.ts';
import { weightedIndex } from './common/weighted.ts';

export const category: Builder<'category'> = ({ values, weights }, site) => {
  const { type, toCell } = choicesOf(site);
  const cells = values.map(toCell);
  if (weights === null) return { type, draw: (random: Random) => pick(random, cells) };
  const path = `${site.path}.weights`;
  if (weights.length !== values.length) {
    refuse(
      path,
      `Give one weight for each value: ${counted(values.length, 'value')}, ${counted(weights.length, 'weight')}.`,
    );
  }
  if (!weights.some((weight) => weight > 0)) refuse(path, 'At least one weight must be above 0.');
  const index = weightedIndex(weights);
  return { type, draw: (random: Random) => cells[index(random)] as Value };
};
