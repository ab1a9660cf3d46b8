import type { Workspace } from './workspace.ts';

/** Tasks that may run anywhere, in any order and more than once. Each gives a small result that JSON can hold. */
export interface Phase {
  tasks: number;
  run(task: number, workspace: Workspace): Promise<unknown>;
}

/**
 * Work in phases, written as one function. It does no I/O of its own, so any process finds its place in it by running
 * it again with the results of the phases that have finished.
 */
export type Program<Outcome> = Generator<Phase, Outcome, unknown[]>;

/** One task for each item. */
export function* inParallel<Item, Result>(
  given: Iterable<Item>,
  run: (item: Item, workspace: Workspace, index: number) => Promise<Result>,
): Program<Result[]> {
  const items = [...given];
  if (items.length === 0) return [];
  return (yield { tasks: items.length, run: (task, space) => run(items[task] as Item, space, task) }) as Result[];
}

/** A phase of one task. */
export function* alone<Result>(run: (workspace: Workspace) => Promise<Result>): Program<Result> {
  const [result] = yield { tasks: 1, run: (_, workspace) => run(workspace) };
  return result as Result;
}

/** The phase that is due after those that have finished, or else the outcome. */
export function replay<Outcome>(
  program: Program<Outcome>,
  finished: readonly unknown[][],
): IteratorResult<Phase, Outcome> {
  let next = program.next([]);
  for (const results of finished) next = program.next(results);
  return next;
}
