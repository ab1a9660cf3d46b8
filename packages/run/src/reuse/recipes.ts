/** A stage's column definitions, from what its run stores. */
import type { Plugins } from '#columns';
import { type Bindings, bindingsOf, type Definition, definitionsOf, lastingBindings } from '#reuse';
import { type Config, type Job, type Stage, allStagesOf } from '#schema';
import type { StageOutline } from '../contract.ts';
import type { CompiledStage } from '../job/compile.ts';
import { pathIn } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { State } from '../records/state.ts';

export function bindingsFor(compiled: CompiledStage[], plugins: Plugins, before: State | undefined): Bindings[] {
  return compiled.map(({ index, stage, config }) => {
    const now = bindingsOf(stage.config, config, plugins);
    const hasCells = (before?.stages[index]?.rounds.length ?? 0) > 0;
    return hasCells ? lastingBindings(before?.bindings?.[index] ?? {}, now) : now;
  });
}

export function definitionsIn({ job, state }: RunView, index: number, config = configIn(job, index)): Definition[] {
  const { seed_columns, columns } = state.outline[index] as StageOutline;
  return definitionsOf({
    config,
    seedColumns: seed_columns,
    columns,
    bindings: state.bindings?.[index] ?? {},
    randomSeed: state.random_seed,
  });
}

/** A `--retry-failed` may raise `max_tokens`, and its rows still keep their finished cells, the reused ones too. */
export function definitionsAsBegun(run: RunView, index: number): Definition[] {
  const config = configIn(run.job, index);
  const began = run.state.stages[index]?.rerun_in ?? 0;
  const changes = run.state.retries.filter(({ generation }) => generation > began).flatMap((retry) => retry.changes);
  const model_configs = config.model_configs.map((model) => {
    const path = pathIn(run.job, index, `config.model_configs.${model.alias}.inference_parameters.max_tokens`);
    const first = changes.find((change) => change.path === path);
    return first
      ? { ...model, inference_parameters: { ...model.inference_parameters, max_tokens: first.from } }
      : model;
  });
  return definitionsIn(run, index, { ...config, model_configs });
}

function configIn(job: Job, index: number): Config {
  return (allStagesOf(job)[index] as Stage).config;
}
