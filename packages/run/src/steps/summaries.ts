/** The judge summaries of a stage's profile, which cost a call each. */
import { randomAt, randomKey } from '#base';
import { summariseJudges } from '#columns';
import type { ModelRequest } from '#models';
import { addModelUsage, type ModelUsage, sumUsage } from '#schema';
import type { RunContext } from '../context/context.ts';
import { type State, withStage } from '../records/state.ts';
import { readProfile } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { type Output, outputRevision, rowsIn, tableRound, tablesOf } from '../rounds/output.ts';
import { raises } from '../rounds/summary.ts';

/** Not if the stage fails for having run out of attempts: a resume with a higher bound would change its rows. */
export function needsSummaries(view: StageView): boolean {
  const { stage, stored } = view;
  if (raises(view)) return false;
  const hasRows = rowsIn(tablesOf(stored)[0] as Output) > 0;
  return stage.config.profilers.length > 0 && hasRows && stored.summaries?.revision !== outputRevision(stored);
}

export async function summarise(
  { store, control, compiler }: Pick<RunContext, 'store' | 'control' | 'compiler'>,
  { state, index, stage, stored }: StageView,
): Promise<State> {
  const { stop, abort } = control;
  const gateway = compiler.gateway(await compiler.stage(state, index));
  const usage = sumUsage(stored.summaries?.usage ?? {});
  const onOutcome = (model: string, added: Partial<ModelUsage>): void => addModelUsage(usage, model, added);
  const ask = async (alias: string, text: string): Promise<string> => {
    const request: ModelRequest = { kind: 'chat', messages: [{ role: 'user', content: [{ type: 'text', text }] }] };
    const random = randomAt(randomKey(state.random_seed, text), 0);
    return (await gateway.call(alias, request, { priority: 0, random, stop, abort, onOutcome })).text;
  };
  const profiles = await summariseJudges(await readProfile(store, tableRound(stored)), stage.config.profilers, ask);
  const summaries = { revision: outputRevision(stored), profiles, usage };
  return withStage(state, index, { summaries, published_by: 0 });
}
