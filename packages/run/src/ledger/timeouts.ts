import { counted } from '#base';
import type { Usage, Warning } from '#schema';

/** Money may have gone on calls that gave nothing, and that `usage` has no figures for. */
export function timeoutWarnings(usage: Usage): Warning[] {
  return Object.entries(usage).flatMap(([model, { timed_out }]) => {
    if (!timed_out) return [];
    const cost = timed_out.cost_usd > 0 ? `, or $${Number(timed_out.cost_usd.toPrecision(2))}` : '';
    const message =
      `Calls to "${model}" timed out, and may be billed all the same: at a guess ${counted(timed_out.tokens, 'token')}` +
      `${cost}, which a budget counts. Raise \`timeout\` in the model's inference_parameters.`;
    return [{ code: 'timed_out', column: null, message, count: timed_out.requests }];
  });
}
