import type { Field } from '#base';
import { InvalidJobError, placeColumns, type Problem, type ReshapeStep } from '#schema';
import { chunk } from './steps/chunk.ts';
import { dedup } from './steps/dedup.ts';
import { explode } from './steps/explode.ts';
import { filter } from './steps/filter.ts';
import { group } from './steps/group.ts';
import { StepScope } from './steps/scope.ts';
import { split } from './steps/split.ts';
import type { Step } from './steps/step.ts';

export interface Reshape {
  steps: Step[];
  /** Of the rows that it gives. */
  fields: Field[];
}

export interface ReshapeInput {
  fields: readonly Field[];
  /** The seed has not been read, so there may be any other columns. */
  isOpen: boolean;
  /** The steps of the stages before. */
  earlier: readonly ReshapeStep[];
  /** Where the steps stand in the job, for problems. */
  path: string;
}

/** Checks each step against the columns of the one before. Throws with every problem. */
export function compileReshape(given: readonly ReshapeStep[], input: ReshapeInput): Reshape {
  const problems: Problem[] = [];
  const steps: Step[] = [];
  for (const [index, step] of given.entries()) {
    const fields = steps.at(-1)?.fields ?? input.fields;
    const scope = new StepScope({ fields, isOpen: input.isOpen }, `${input.path}[${index}]`, problems);
    steps.push(compileStep(step, scope, [...input.earlier, ...given.slice(0, index)]));
  }
  if (problems.length > 0) throw new InvalidJobError(problems);
  return { steps, fields: [...(steps.at(-1)?.fields ?? input.fields)] };
}

function compileStep(step: ReshapeStep, scope: StepScope, earlier: readonly ReshapeStep[]): Step {
  switch (step.type) {
    case 'explode':
      return explode(step, scope);
    case 'chunk':
      return chunk(step, scope);
    case 'filter':
      return filter(step, scope);
    case 'dedup':
      return dedup(step, scope);
    case 'split':
      return split(step, scope);
    case 'group':
      return group(step, scope, fixedLevels(levelsAfter(earlier), step.by).length);
  }
}

/** For each index of a row's path, the columns that tell it. */
function levelsAfter(steps: readonly ReshapeStep[]): string[][] {
  return steps.reduce<string[][]>((levels, step) => {
    if (step.type === 'group') return [...fixedLevels(levels, step.by), ...(step.max_rows === null ? [] : [[]])];
    if (step.type !== 'explode' && step.type !== 'chunk') return levels;
    return [...levels, placeColumns([{ reshape: [step] }])];
  }, []);
}

/** A group keeps as much of its members' path as its key fixes. */
function fixedLevels(levels: string[][], by: readonly string[]): string[][] {
  const free = levels.findIndex((names) => !names.some((name) => by.includes(name)));
  return free < 0 ? levels : levels.slice(0, free);
}
