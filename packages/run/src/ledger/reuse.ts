import { getOwn, mapValues } from '#base';
import { scaled, totalSpending } from '#reuse';
import type { Result } from '#schema';
import { type CellCounts, NO_CELLS, sumCellCounts } from '../records/cell-counts.ts';
import type { StageState } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import type { RunView } from './run-view.ts';

export function cellCountsOf({ rounds }: StageState): CellCounts {
  return sumCellCounts(...rounds.map(({ tally }) => tally.cells));
}

/** What these stages took from the earlier run. A run that reuses none has no such field. */
export function reuseOf(run: RunView | null, views: StageView[]): Pick<Result, 'reuse'> {
  const reuse = run?.state.reuse;
  if (!reuse) return {};
  const stages = views.map(({ index, stored }) => {
    const listed = (run.state.outline[index]?.columns ?? []).map(({ name }) => [name, NO_CELLS] as const);
    return { counts: sumCellCounts(Object.fromEntries(listed), cellCountsOf(stored)), name: stored.name };
  });
  const spared = totalSpending(
    stages.flatMap(({ counts, name }) =>
      Object.entries(getOwn(reuse.costs, name) ?? {}).map(([column, cost]) =>
        scaled(cost, getOwn(counts, column)?.reused ?? 0),
      ),
    ),
  );
  const all = sumCellCounts(...stages.map(({ counts }) => counts));
  return {
    reuse: {
      from: reuse.from,
      columns: mapValues(all, ({ reused, computed }) => ({ reused, computed })),
      saved: {
        requests: Math.round(spared.requests),
        total_tokens: Math.round(spared.input_tokens + spared.output_tokens),
        cost_usd: spared.cost_usd,
      },
    },
  };
}
