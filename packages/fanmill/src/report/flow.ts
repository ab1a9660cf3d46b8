/** How the rows of a workflow multiply and thin out, step by step. */
import type { Result, StageResult } from '#schema';
import { type Content, html } from './html.ts';
import { bar, type Cell, Figure, note, table } from './widgets.ts';

/** What one step, or one stage's columns, made of the rows that it was given. */
interface Level {
  stage: string;
  step: string;
  given: number;
  passed: number;
  filtered: number;
  /** Null where the stage's last level has them. */
  lost: number | null;
  unfinished: number;
}

const HEADS = ['Stage', 'Step', 'Rows in', 'Rows out', 'Filtered', 'Lost', 'Flow'];

/** Only for a workflow that reshapes. In any other the ledger says it all. */
export function flowSection({ stages }: Result): Content {
  if (!stages.some(({ reshape }) => reshape)) return null;
  const levels = stages.filter(({ status }) => status !== 'pending').flatMap(levelsOf);
  const widest = Math.max(
    1,
    ...levels.map(({ passed, filtered, lost, unfinished }) => passed + filtered + (lost ?? 0) + unfinished),
  );
  const rows = levels.map(({ stage, step, given, passed, filtered, lost, unfinished }): Cell[] => [
    stage,
    html`<code>${step}</code>`,
    given,
    passed,
    filtered,
    lost ?? new Figure(''),
    html`<div class="flow">${bar(
      [
        ['produced', passed],
        ['filtered', filtered],
        ['failed', lost ?? 0],
        ['cancelled', unfinished],
      ],
      widest,
    )}</div>`,
  ]);
  const lead =
    'All bars have one scale: rows passed on, then those filtered, lost and unfinished. Rows that a step lost are counted with the columns.';
  return [note(lead), table('The flow of rows', HEADS, rows)];
}

function levelsOf({ name, reshape = [], counts }: StageResult): Level[] {
  const { requested, produced, filtered, failed, rejected } = counts;
  const lost = failed + rejected;
  const steps = reshape.map((step) => ({
    step: step.type,
    given: step.rows_in,
    passed: step.rows_out,
    filtered: step.filtered,
    lost: null,
    unfinished: 0,
  }));
  const columns = {
    step: 'columns',
    given: requested,
    passed: produced,
    filtered,
    lost,
    unfinished: requested - produced - filtered - lost,
  };
  return [...steps, columns].map((level) => ({ stage: name, ...level }));
}
