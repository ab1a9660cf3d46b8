import { getOwn, stringifyJson } from '#base';
import { changeOf, type Definition } from '#reuse';
import { stagesOf, type Warning } from '#schema';
import { stageKey } from '../job/paths.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { Manifest } from '../records/reuse.ts';
import type { SourceRun } from './earlier.ts';
import { definitionsIn } from './recipes.ts';

const CUT_OFF = 'reused_truncated_text';

export function reuseWarnings(earlier: SourceRun, run: RunView, manifest: Manifest): Warning[] {
  if (Object.keys(manifest.stages).length > 0) return cutOffReplies(earlier, run, manifest);
  const begun = earlier.state.stages.filter(({ rounds }) => rounds.length > 0).map(({ name }) => name);
  const why = manifest.matching
    ? `stages match by name, and those that it began are ${stringifyJson(begun)}`
    : 'its seed and this one have no column in common';
  const message = `Nothing can be reused from ${earlier.store.location}: ${why}.`;
  return [{ code: 'nothing_to_reuse', column: null, message, count: 1 }];
}

/** A run counts its cut-off replies and does not mark them, so the warning follows the column for as long as it is reused. */
function cutOffReplies(earlier: SourceRun, run: RunView, manifest: Manifest): Warning[] {
  return stagesOf(run.job).flatMap((stage, index) => {
    const columns = cutOffColumns(earlier, stage.name);
    const before = getOwn(manifest.stages, stage.name)?.definitions ?? [];
    const message =
      'an earlier run kept replies that were cut off at the token limit, and they may be among those reused; raise max_tokens';
    const isReused = (now: Definition): boolean => {
      const was = before.find(({ name }) => name === now.name);
      return changeOf(was, now, run.job.refresh.includes(now.name)) === null;
    };
    return definitionsIn(run, index)
      .filter((now) => columns.includes(now.name) && isReused(now))
      .map(({ name }) => ({ code: CUT_OFF, ...stageKey(run.job, stage), column: name, message, count: 1 }));
  });
}

/** The stage's columns that hold cut-off replies, its own or reused. */
export function cutOffColumns({ state }: RunView, stage: string): Warning['column'][] {
  const own = state.stages.find(({ name }) => name === stage)?.rounds.flatMap(({ tally }) => tally.warnings) ?? [];
  const inherited = state.warnings.filter((warning) => (warning.stage ?? stage) === stage);
  return [...own, ...inherited]
    .filter(({ code }) => code === 'truncated_text' || code === CUT_OFF)
    .map(({ column }) => column);
}
