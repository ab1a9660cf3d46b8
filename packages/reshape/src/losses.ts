/** Takes lost rows through the steps that they never reached, so that a later group knows what it lacks. */
import type { RandomKey } from '#base';
import { CellError } from '#schema';
import type { Store } from '#store';
import { partsOf } from './spill/pages.ts';
import { TASK_ROWS } from './spill/workspace.ts';
import { without } from './steps/rows.ts';
import type { Entry, Source, Step, StepRecord } from './steps/step.ts';

export interface Course {
  store: Store;
  steps: readonly Step[];
  records: readonly StepRecord[];
  random: (step: number) => RandomKey;
}

/** The rows that were lost `before` these steps or in them, as they would have come out of the last. */
export function lostThrough({ store, steps, records, random }: Course, before: Source): Source {
  return steps.reduce<Source>((lost, step, index) => {
    const own = partsOf(store, records[index]?.lost ?? [], TASK_ROWS);
    return [...carried(lost, step, random(index)), ...own];
  }, before);
}

function carried(lost: Source, step: Step, random: RandomKey): Source {
  if (step.scope === 'table') return step.absorbsLosses ? [] : lost;
  return lost.map(
    (read) =>
      async function* () {
        const apply = await step.prepare(random);
        const carry = (entry: Entry): Entry[] => {
          try {
            // What a filter would have removed is missing from no group.
            const fate = step.reads.every((name) => Object.hasOwn(entry.row, name)) ? apply(entry) : null;
            if (fate !== null) return typeof fate === 'string' ? [] : fate;
          } catch (error) {
            if (!(error instanceof CellError)) throw error;
          }
          return [{ origin: entry.origin, row: without(entry.row, step.changes) }];
        };
        for await (const entries of read()) for (const entry of entries) yield carry(entry);
      },
  );
}
