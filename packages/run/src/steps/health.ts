import { range } from '#base';
import { stagesOf } from '#schema';
import type { RunContext } from '../context/context.ts';
import type { State } from '../records/state.ts';
import { aliasesToCheck } from '../reuse/health.ts';
import { waitWithinCall } from './within-call.ts';

/** Every model still to be used answers once before anything is spent, so a bad key in the last stage shows at once. */
export async function checkHealth(context: RunContext, state: State, from: number): Promise<State> {
  const { store, job, generation, runtime, compiler, control } = context;
  if (state.healthy === generation || runtime.env.DATA_DESIGNER_SKIP_MODEL_HEALTH_CHECKS === '1') return state;
  const stages = await Promise.all([...range(from, stagesOf(job).length)].map((index) => compiler.stage(state, index)));
  const calling = stages.filter(({ config }) => config.models.length > 0);
  for (const compiled of calling) {
    const aliases = await aliasesToCheck({ store, job, state }, compiled);
    if (aliases.length === 0) continue;
    await waitWithinCall(context, (stop) => compiler.gateway(compiled).healthCheck(aliases, stop));
    await compiled.config.checkTools(control.stop);
  }
  return { ...state, healthy: generation };
}
