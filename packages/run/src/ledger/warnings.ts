import { counted } from '#base';
import type { Usage, Warning } from '#schema';
import { stageKey } from '../job/paths.ts';
import type { StageState } from '../records/state.ts';
import { addWarnings } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { biasWarning } from '../rounds/summary.ts';
import { runUsage } from './counts.ts';
import { type RunView, viewStages } from './run-view.ts';
import { waveWarnings } from './waves.ts';

/** All that a result warns of. */
export function runWarnings(run: RunView): Warning[] {
  const { state } = run;
  const ofStages = viewStages(run).flatMap(stageWarnings);
  return [...state.warnings, ...ofStages, ...timeoutWarnings(runUsage(state)), ...waveWarnings(state)];
}

function stageWarnings(view: StageView): Warning[] {
  const { job, stage, stored } = view;
  const warnings: Warning[] = [];
  for (const round of [...stored.rounds, stored.reshape?.lost]) addWarnings(warnings, round?.tally.warnings ?? []);
  warnings.push(...overrideWarnings(stored));
  const message = biasWarning(view);
  if (message) warnings.push({ code: 'biased_result', column: null, message, count: 1 });
  return warnings.map((warning) => ({ ...warning, ...stageKey(job, stage) }));
}

function overrideWarnings({ override }: StageState): Warning[] {
  if (!override) return [];
  const { rows_in, rows_out, removed, added } = override;
  const detail =
    removed === null ? 'without the id column, they have no record in failures' : `${removed} removed, ${added} added`;
  const message = `It took ${counted(rows_out, 'row')} from an override, in place of ${rows_in}: ${detail}.`;
  return [{ code: 'overridden_input', column: null, message, count: 1 }];
}

/** Money may have gone on calls that gave nothing, and that `usage` has no figures for. */
function timeoutWarnings(usage: Usage): Warning[] {
  return Object.entries(usage).flatMap(([model, { timed_out }]) => {
    if (!timed_out) return [];
    const cost = timed_out.cost_usd > 0 ? `, or $${Number(timed_out.cost_usd.toPrecision(2))}` : '';
    const message =
      `Calls to "${model}" timed out, and may be billed all the same: at a guess ${counted(timed_out.tokens, 'token')}` +
      `${cost}, which a budget counts. Raise \`timeout\` in the model's inference_parameters.`;
    return [{ code: 'timed_out', column: null, message, count: timed_out.requests }];
  });
}
