import type { CompiledStage } from '../job/compile.ts';
import type { SourceRun } from './earlier.ts';
import { StageReuse } from './stage-reuse.ts';

/**
 * The aliases that are worth a health check. A run that has no new rows leaves out those whose columns are unchanged,
 * so that an unchanged job calls nothing. If it does need one, the first real call finds any fault.
 */
export async function aliasesToCheck(run: SourceRun, compiled: CompiledStage): Promise<string[]> {
  const { config, stage, outline } = compiled;
  if (!run.state.reuse || run.state.stages.some(({ matches }) => matches?.first_new != null))
    return outline.model_aliases;
  const { rules } = await StageReuse.open(run, compiled);
  const changed = config.columns.filter(({ name }) => rules.get(name)?.change !== null);
  const wanted = [
    ...changed.flatMap(({ modelAliases }) => modelAliases),
    ...stage.config.profilers.map(({ model_alias }) => model_alias),
  ];
  return outline.model_aliases.filter((alias) => wanted.includes(alias));
}
