/** Lets a reshape's steps take rows whose cells are not known yet. */
import { getOwn } from '#base';
import type { Entry, Reshape } from '#reshape';
import type { ReshapeCounts, ReshapeStep } from '#schema';
import { isUnknown, unknownCells } from './unknown.ts';

const GUESSED_FAN_OUT = 3;

type Step = Reshape['steps'][number];

/**
 * A filter lets such a row through, and `explode` and `chunk` make as many of it as they did of a row `before`.
 * `onGuess` hears that number.
 */
export function foreseeing(
  { steps }: Reshape,
  given: readonly ReshapeStep[],
  before: readonly ReshapeCounts[],
  onGuess: (rows: number) => void,
): Step[] {
  return steps.map((step, index): Step => {
    if (step.scope !== 'row') return step;
    const { type } = given[index] as ReshapeStep;
    const counts = before[index];
    const fanOut = counts?.type === type && counts.rows_in > 0 ? counts.rows_out / counts.rows_in : GUESSED_FAN_OUT;
    const made = step.fields.filter(({ name }) => step.changes.includes(name));
    let due = 0;
    const guess = ({ row, origin }: Entry): Entry[] => {
      onGuess(fanOut);
      const length = Math.max(1, Math.round((due += fanOut)));
      due -= length;
      return Array.from({ length }, (_, at) => ({
        row: { ...row, ...unknownCells(made) },
        origin: { ...origin, path: [...(origin.path ?? []), at] },
      }));
    };
    return {
      ...step,
      async prepare(random) {
        const apply = await step.prepare(random);
        return (entry) => {
          if (!step.reads.some((name) => isUnknown(getOwn(entry.row, name)))) return apply(entry);
          return type === 'filter' ? [entry] : guess(entry);
        };
      },
    };
  });
}
