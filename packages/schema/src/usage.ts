import { getOwn, setOwn } from '#base';
import type { ModelUsage, Usage } from './result.ts';

/** Adds to one model's figures in place. */
export function addModelUsage(total: Usage, model: string, added: Partial<ModelUsage>): void {
  let usage = getOwn(total, model);
  if (!usage) {
    usage = {
      requests: 0,
      failed_requests: 0,
      throttled_requests: 0,
      requests_without_usage: 0,
      input_tokens: 0,
      output_tokens: 0,
      total_tokens: 0,
      cost_usd: null,
    };
    setOwn(total, model, usage);
  }
  usage.requests += added.requests ?? 0;
  usage.failed_requests += added.failed_requests ?? 0;
  usage.throttled_requests += added.throttled_requests ?? 0;
  usage.requests_without_usage += added.requests_without_usage ?? 0;
  usage.input_tokens += added.input_tokens ?? 0;
  usage.output_tokens += added.output_tokens ?? 0;
  usage.total_tokens += added.total_tokens ?? 0;
  for (const part of ['cached_input_tokens', 'reasoning_tokens'] as const) {
    if (added[part]) usage[part] = (usage[part] ?? 0) + added[part];
  }
  // Rounding keeps a sum from depending on the order of its terms.
  if (added.cost_usd != null) usage.cost_usd = Math.round(((usage.cost_usd ?? 0) + added.cost_usd) * 1e10) / 1e10;
  if (added.timed_out) usage.timed_out = addTimedOut(added.timed_out, usage.timed_out);
}

type TimedOut = NonNullable<ModelUsage['timed_out']>;

function addTimedOut(
  added: TimedOut,
  { requests, tokens, cost_usd } = { requests: 0, tokens: 0, cost_usd: 0 },
): TimedOut {
  return {
    requests: requests + added.requests,
    tokens: tokens + added.tokens,
    cost_usd: Math.round((cost_usd + added.cost_usd) * 1e10) / 1e10,
  };
}

export function sumUsage(...parts: Usage[]): Usage {
  const total: Usage = {};
  for (const part of parts) {
    for (const [model, usage] of Object.entries(part)) addModelUsage(total, model, usage);
  }
  return total;
}

/** The figures of all models together. */
export function totalUsage(usage: Usage): ModelUsage {
  const total: Usage = {};
  for (const added of [{}, ...Object.values(usage)]) addModelUsage(total, 'all', added);
  return total.all as ModelUsage;
}
