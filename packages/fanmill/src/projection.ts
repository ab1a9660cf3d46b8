import { parallelLimit } from '#models';
import { type Job, type Result, type Stage, type StageResult, stagesOf, totalUsage } from '#schema';

/** What the full run would take, scaled up from a preview. */
export interface Projection {
  /** The rows that its first stage would request. */
  rows: number;
  requests: number;
  total_tokens: number;
  /** Null when no model has a price. */
  cost_usd: number | null;
  /** Null when no real model was timed. */
  seconds: number | null;
}

export function project(job: Job, result: Result, rows: number | null): Projection | null {
  if (rows === null || result.status === 'stopped') return null;
  const measured = result.stages.length > 0 ? result.stages : [result];
  const previewRequests = totalUsage(result.usage).requests;
  const previewSeconds = (Date.parse(result.ended_at ?? result.started_at) - Date.parse(result.started_at)) / 1000;
  const sum = { requests: 0, total_tokens: 0, cost_usd: null as number | null, seconds: 0 };
  let incoming = rows;
  for (const [index, stage] of stagesOf(job).entries()) {
    const previewed = measured[index];
    const previewRows = previewed ? rowsAskedOf(previewed) : 0;
    if (!previewed || previewRows === 0) break;
    const fullRows = index === 0 ? rows : (stage.num_records ?? incoming);
    const scale = fullRows / previewRows;
    const usage = totalUsage(previewed.usage);
    sum.requests += usage.requests * scale;
    sum.total_tokens += usage.total_tokens * scale;
    if (usage.cost_usd !== null) sum.cost_usd = (sum.cost_usd ?? 0) + usage.cost_usd * scale;
    const stageSeconds = (previewSeconds * usage.requests) / Math.max(1, previewRequests);
    const filled = stage.reshape ? previewed.counts.requested : previewRows;
    sum.seconds += (stageSeconds * waves(stage, filled * scale)) / waves(stage, filled);
    incoming = previewed.counts.produced * scale;
  }
  return {
    rows,
    requests: Math.round(sum.requests),
    total_tokens: Math.round(sum.total_tokens),
    cost_usd: sum.cost_usd,
    seconds: result.simulated || previewRequests === 0 ? null : Math.round(sum.seconds),
  };
}

function rowsAskedOf({ counts, retry, reshape }: Pick<StageResult, 'counts' | 'retry' | 'reshape'>): number {
  return reshape?.[0]?.rows_in ?? retry?.target ?? counts.requested;
}

const DEFAULT_PARALLEL_REQUESTS = 4;

/** A few rows may leave most of the allowed requests idle, so time grows with waves of rows, not with rows. */
function waves({ config }: Stage, rows: number): number {
  const aliases = new Set(config.columns.map((column) => ('model_alias' in column ? column.model_alias : null)));
  const limit = parallelLimit(config.model_configs.filter(({ alias }) => aliases.has(alias)));
  return Math.max(1, rows / (limit || DEFAULT_PARALLEL_REQUESTS));
}
