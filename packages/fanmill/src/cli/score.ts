/** A score for a person. */
import { counted, getOwn } from '#base';
import type { ColumnScore, Score } from '#schema';
import type { ComparedScore, Comparison } from '../score/options.ts';
import { accuracyText, cautionsOf, confusionGrid, lostAs, rateText } from '../score/wording.ts';
import { headed, section } from './summary.ts';
import type { Look, Paint } from './terminal.ts';
import { grouped, indented, oneLine, safe } from '../text.ts';
import { wrap } from './wrap.ts';

const ROWS_SHOWN = 10;
const CLASSES_SHOWN = 30;

export function scoreLines(score: Score, look: Look): string[] {
  const { paint } = look;
  const columns = Object.entries(score.columns).flatMap(([name, column]) => [
    '',
    `${paint('bold', oneLine(name))} against ${oneLine(column.truth)}: ${accuracyText(column)}`,
    `  ${rightAndWrong(column)}`,
    ...section('Classes', classTable(column, paint), paint),
    ...section(
      'Confusion: a line for each label, a column for what the run said',
      confusionTable(column, paint),
      paint,
    ),
    ...section(
      'Disagreements',
      listed(
        ['id', 'label', 'the run said'],
        column.disagreements.map(({ id, truth, predicted }) => [id, truth, predicted ?? '(empty)']),
        paint,
      ),
      paint,
    ),
    ...section(
      'Lost rows',
      listed(
        ['id', 'label', 'state'],
        column.lost_rows.map((row) => [row.id, row.truth, lostAs(row)]),
        paint,
      ),
      paint,
    ),
  ]);
  return [...columns.slice(1), ...cautionLines(cautionsOf(score), look)];
}

export function comparisonLines(compared: ComparedScore, names: [string, string], look: Look): string[] {
  const { paint, width } = look;
  const runs = [compared, compared.second];
  const columns = Object.entries(compared.comparison).flatMap(([name, comparison]) => {
    const rows = runs.map((run, at) => {
      const column = getOwn(run.columns, name) as ColumnScore;
      return [oneLine(names[at]), column.right, column.wrong, column.lost, accuracyText(column)];
    });
    const table = headed([['run', 'right', 'wrong', 'lost', 'accuracy'], ...rows], paint);
    return [
      '',
      paint('bold', oneLine(name)),
      ...indented([...table, ...wrap(safe(verdict(comparison, names)), width - 2)]),
    ];
  });
  const [first = [], second = []] = runs.map(cautionsOf);
  const only = (own: string[], other: string[], name: string): string[] =>
    own.filter((caution) => !other.includes(caution)).map((caution) => `${name}: ${caution}`);
  const shared = first.filter((caution) => second.includes(caution));
  const cautions = cautionLines([...shared, ...only(first, second, names[0]), ...only(second, first, names[1])], look);
  return [...columns.slice(1), ...cautions];
}

function verdict(
  { rows, only_first_right, only_second_right, p_value, significant }: Comparison,
  [first, second]: string[],
): string {
  const split = `Of ${counted(rows, 'row')} in both, only ${first} is right on ${grouped(only_first_right)}, and only ${second} on ${grouped(only_second_right)}.`;
  const better = only_first_right > only_second_right ? first : second;
  const meaning = significant ? `${better} is better, by more than chance` : 'That could well be chance';
  return `${split} ${meaning} (exact sign test, p ${p_value < 0.001 ? '< 0.001' : `= ${p_value.toFixed(3)}`}).`;
}

function rightAndWrong({ right, wrong, lost }: ColumnScore): string {
  return `${grouped(right)} right, ${grouped(wrong)} wrong and ${grouped(lost)} lost, of ${counted(right + wrong + lost, 'row')}`;
}

function classTable({ classes }: ColumnScore, paint: Paint): string[] {
  const rows = Object.entries(classes).map(([name, { precision, recall, f1, support, lost }]) => [
    oneLine(name, 40),
    rateText(precision).padStart('precision'.length),
    ...[recall, f1].map((rate) => rateText(rate).padStart('recall'.length)),
    support,
    lost,
  ]);
  const lines = headed(
    [['class', 'precision', 'recall', '    F1', 'labelled', 'lost'], ...rows.slice(0, CLASSES_SHOWN)],
    paint,
  );
  return [...lines, ...more(rows.length - CLASSES_SHOWN)];
}

function confusionTable(column: ColumnScore, paint: Paint): string[] {
  const grid = confusionGrid(column);
  if (!grid) return [];
  const rows = grid.rows.map(({ label, counts }) => [oneLine(label, 24), ...counts]);
  return headed([['', ...grid.said.map((name) => oneLine(name, 12))], ...rows], paint);
}

function listed(heads: string[], rows: string[][], paint: Paint): string[] {
  const shown = rows.slice(0, ROWS_SHOWN).map((row) => row.map((cell) => oneLine(cell, 50)));
  return [...headed([heads, ...shown], paint), ...more(rows.length - ROWS_SHOWN)];
}

function more(count: number): string[] {
  return count > 0 ? [`and ${grouped(count)} more, which --json lists`] : [];
}

function cautionLines(cautions: string[], { paint, width }: Look): string[] {
  return section(
    'Take care',
    cautions.flatMap((caution) => wrap(oneLine(caution), width - 2)),
    paint,
  );
}
