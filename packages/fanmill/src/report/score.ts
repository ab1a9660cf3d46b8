/** The run against the user's own labels, as `fanmill score` last measured it. */
import { counted } from '#base';
import type { ColumnScore, Score } from '#schema';
import { grouped, oneLine } from '../text.ts';
import { cautionsOf, confusionGrid, lostAs, rateText } from '../score/wording.ts';
import { type Content, html, type Markup } from './html.ts';
import { bar, Figure, folded, headRow, note, table } from './widgets.ts';

const CLASSES_SHOWN = 50;

export function scoreSection(score: Score | null): Content {
  if (!score) return null;
  const cautions = cautionsOf(score).map((caution) => html`<li>${oneLine(caution)}</li>`);
  const stage = score.stage !== undefined && html`The stage <code>${score.stage}</code> against`;
  return [
    note(html`${stage || 'Against'} <code>${score.against}</code>. A lost row counts as not right.`),
    Object.entries(score.columns).map(([name, column]) => columnScore(name, column)),
    cautions.length > 0 && html`<ul class="warnings">${cautions}</ul>`,
  ];
}

function columnScore(name: string, column: ColumnScore): Content {
  const { truth, right, wrong, lost, accuracy, interval, disagreements, lost_rows } = column;
  const rows = right + wrong + lost;
  const shares = [
    ['produced', right, 'right'],
    ['failed', wrong, 'wrong'],
    ['cancelled', lost, 'lost'],
  ] as const;
  const counts = shares.map(
    ([tone, count, word]) =>
      html`<div class="${tone}${count === 0 && ' none'}"><dt>${word}</dt><dd><b>${grouped(count)}</b></dd></div>`,
  );
  const bounds = `95% interval: ${rateText(interval[0])} to ${rateText(interval[1])}`;
  return [
    html`<h3>${name} <span class="note">against ${truth}, on ${counted(rows, 'row')}</span></h3>`,
    html`<div class="shares">${bar(
      shares.map(([tone, count]) => [tone, count]),
      rows,
    )}
<dl><div class="whole"><dt>accuracy</dt><dd><b>${rateText(accuracy)}</b></dd><dd class="note">${bounds}</dd></div>${counts}</dl></div>`,
    classTable(column),
    confusionTable(column),
    listed(
      'disagreement',
      wrong,
      ['Id', 'Label', 'The run said'],
      disagreements.map(({ id, truth, predicted }) => [id, truth, predicted ?? '(empty)']),
    ),
    listed(
      'lost row',
      lost,
      ['Id', 'Label', 'State'],
      lost_rows.map((row) => [row.id, row.truth, lostAs(row)]),
    ),
  ];
}

function classTable({ classes }: ColumnScore): Content {
  const rows = Object.entries(classes).map(([name, { precision, recall, f1, support, lost }]) => [
    html`<b>${oneLine(name, 60)}</b>`,
    ...[precision, recall, f1].map((rate) => new Figure(rateText(rate))),
    support,
    lost,
  ]);
  return [
    table('Classes', ['Class', 'Precision', 'Recall', 'F1', 'Labelled', 'Lost'], rows.slice(0, CLASSES_SHOWN)),
    rows.length > CLASSES_SHOWN && note(`And ${counted(rows.length - CLASSES_SHOWN, 'more class', 'more classes')}.`),
  ];
}

function confusionTable(column: ColumnScore): Content {
  const grid = confusionGrid(column);
  if (!grid) return null;
  const cellOf = (count: number, isRight: boolean): Markup =>
    html`<td class="n ${count === 0 ? 'note' : isRight ? 'produced' : 'failed'}">${grouped(count)}</td>`;
  const rows = grid.rows.map(
    ({ label, counts }) =>
      html`<tr><th scope="row">${oneLine(label, 30)}</th>${counts.map((count, at) => cellOf(count, grid.said[at] === label))}</tr>`,
  );
  const head = headRow(['Label', ...grid.said.map((name) => oneLine(name, 20))], (index) => index > 0);
  return html`<div class="grid" tabindex="0"><table><caption class="note">What the run said, for each label</caption>${head}<tbody>${rows}</tbody></table></div>`;
}

function listed(noun: string, count: number, heads: string[], rows: string[][]): Content {
  if (count === 0) return null;
  const cells = rows.map((row) => row.map((cell) => oneLine(cell, 200)));
  const rest =
    count > rows.length && note(html`The first ${rows.length}. <code>fanmill score --json</code> lists them all.`);
  return folded(counted(count, noun), [table(`Each ${noun}`, heads, cells), rest]);
}
