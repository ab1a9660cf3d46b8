/** Cuts the next provider job from a backlog, within the provider's limits and the budget. */
import { hash } from 'node:crypto';
import { sum } from '#base';
import type { BatchApi } from '#models';
import { batchSize } from '../records/state.ts';
import type { Backlog, ProviderJob, Span } from '../records/wave.ts';
import { lineId, type PlacedAsk, readAsks } from './asks.ts';
import type { WaveMove } from './wave-move.ts';

/** If this share of the rows have had two unusable replies, about three quarters will fail on all six tries. */
const HOPELESS_SHARE = 0.9;
/** So many failed lines show that the fault is not the rows' own. It is as many as trip the early shutdown. */
export const TELLING_LINES = 40;

export interface Cut {
  job: Omit<ProviderJob, 'sent_at' | 'file' | 'phase'>;
  api: BatchApi;
  bytes: number;
  /** The lines that are left for later jobs. */
  rest: Backlog | null;
  /** It is the budget that keeps them out. */
  isOverBudget: boolean;
  /** Nearly every row is being asked for the same cell a third time. */
  isHopeless: boolean;
}

/** The job is empty if the budget has no room for its first line. */
export async function cutJob(move: WaveMove, backlog: Backlog): Promise<Cut> {
  const { context, round, wave } = move;
  const key = hash('sha1', [context.invocation.run_id, round.id, wave.generation, wave.number, wave.sent].join(' '));
  const job: Cut['job'] = {
    key: key.slice(0, 20),
    backlog: { ...backlog, spans: [] },
    alias: '',
    route: '',
    lines: 0,
    has_native_schema: false,
    reserved: { tokens: 0, cost: 0 },
  };
  const doubtfulRows = new Set<number>();
  let api: BatchApi | undefined;
  let firstLeft: PlacedAsk | undefined;
  let [bytes, inputs, isOverBudget] = [0, 0, false];

  for await (const ask of readAsks(move.place, backlog)) {
    if (!api) [api, job.alias, job.route] = [await move.gateway.apiOf(ask.alias), ask.alias, ask.route];
    const size = api.bytesOf(lineId(job.key, ask), ask.route, ask.body);
    const reserved = { tokens: job.reserved.tokens + ask.most.tokens, cost: job.reserved.cost + ask.most.cost };
    const isFull =
      job.lines >= Math.min(api.limits.lines, backlog.most_lines ?? Infinity) ||
      bytes + size > api.limits.bytes ||
      inputs + ask.inputs > api.limits.inputs;
    isOverBudget = wave.room !== null && (reserved.tokens > wave.room.tokens || reserved.cost > wave.room.cost);
    // A line that is too large for any job goes alone, and the provider says so.
    if (isOverBudget || (isFull && job.lines > 0)) {
      firstLeft = ask;
      break;
    }
    extend(job.backlog.spans, ask);
    job.lines++;
    job.reserved = reserved;
    job.has_native_schema ||= ask.hasNativeSchema;
    bytes += size;
    inputs += ask.inputs;
    if (ask.earlierCalls >= 2 && !ask.hasTools) doubtfulRows.add(ask.row);
  }

  const rows = sum(job.backlog.spans, ({ batch }) => batchSize(round, batch));
  const isHopeless = doubtfulRows.size >= Math.max(TELLING_LINES, HOPELESS_SHARE * rows);
  const rest = firstLeft ? restOf(backlog, firstLeft) : null;
  return { job, api: api as BatchApi, bytes, rest, isOverBudget, isHopeless };
}

function extend(spans: Span[], { batch, index }: PlacedAsk): void {
  const last = spans.at(-1);
  if (last?.batch === batch) last.to = index + 1;
  else spans.push({ batch, from: index, to: index + 1 });
}

/** A size that was halved doubles again, in case it was somebody else who had filled the queue. */
function restOf(backlog: Backlog, { batch, index }: PlacedAsk): Backlog {
  const spans = backlog.spans
    .filter((span) => span.batch >= batch)
    .map((span) => (span.batch === batch ? { ...span, from: index } : span));
  return { ...backlog, spans, most_lines: backlog.most_lines && 2 * backlog.most_lines, refusals: 0, not_before: 0 };
}
