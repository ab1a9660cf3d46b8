/** A stage's column definitions, from what its run stores. */
import type { Plugins } from '#columns';
import { type Bindings, bindingsOf, type Definition, definitionsOf, lastingBindings } from '#reuse';
import { type Stage, allStagesOf } from '#schema';
import type { StageOutline } from '../contract.ts';
import type { CompiledStage } from '../job/compile.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { State } from '../records/state.ts';

export function bindingsFor(compiled: CompiledStage[], plugins: Plugins, before: State | undefined): Bindings[] {
  return compiled.map(({ index, stage, config }) => {
    const now = bindingsOf(stage.config, config, plugins);
    const hasCells = (before?.stages[index]?.rounds.length ?? 0) > 0;
    return hasCells ? lastingBindings(before?.bindings?.[index] ?? {}, now) : now;
  });
}

export function definitionsIn({ job, state }: RunView, index: number): Definition[] {
  const { seed_columns, columns } = state.outline[index] as StageOutline;
  return definitionsOf({
    config: (allStagesOf(job)[index] as Stage).config,
    seedColumns: seed_columns,
    columns,
    bindings: state.bindings?.[index] ?? {},
    randomSeed: state.random_seed,
  });
}
